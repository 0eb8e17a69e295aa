# Runs the config that `envoyd init` wrote. docs/running.md has the steps.
services:
  envoyd:
    build: .
    restart: unless-stopped
    init: true
    stop_grace_period: 20s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      TZ: ${TZ:-UTC} # the daily budget starts again at local midnight
    volumes:
      - state:/var/lib/envoyd
      # The whole directory, since a file that is mounted alone misses an edit saved by renaming.
      - ${HOME}/.config/envoyd:/etc/envoyd:ro
    secrets: [password, api-key, client-secret]

secrets:
  password:
    file: ${HOME}/.config/envoyd/password
  api-key:
    file: ${HOME}/.config/envoyd/api-key
  client-secret: # only Google's OAuth2 has one, and Compose refuses a file that is missing
    file: ${CLIENT_SECRET_FILE:-/dev/null}

volumes:
  state:
