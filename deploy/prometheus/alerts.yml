# Alerting rules for Prometheus. They assume that the scrape job is called "envoyd".
groups:
  - name: envoyd
    rules:
      - alert: EnvoyIsNotFiling
        expr: envoyd_healthy == 0 or up{job="envoyd"} == 0
        for: 15m
        annotations:
          summary: Envoy is down or in trouble. Run `envoyd status`.
      - alert: EnvoyMailIsHeldUp
        expr: min_over_time(envoyd_queue[1h]) > 0 unless on (instance, account) increase(envoyd_decisions_total[1h]) > 0
        for: 15m
        annotations:
          summary: "{{ $labels.account }} has queued mail and decides none. The budget may be used up."
      - alert: EnvoyHasParkedMail
        expr: envoyd_parked > 0
        annotations:
          summary: "Envoy has given up on mail of {{ $labels.account }}. `envoyd status` says why."
