"""`python -m benchmarks.speed [NAME ...]` prints the measurements as a Markdown table."""

import sys

from benchmarks.speed import filing, learner, network, scale, waiting
from benchmarks.speed.rig import print_table

MEASUREMENTS = [
    filing.latency,
    filing.batch,
    filing.workers,
    filing.nothing_new,
    scale.large_inbox,
    waiting.many_waiting,
    waiting.many_snoozed,
    scale.first_survey,
    scale.ageing,
    scale.idle_accounts,
    scale.long_run,
    learner.large_learner_once,
    learner.large_learners,
    filing.tokens,
    network.far_delivery,
    network.far_survey,
    network.far_idle,
    network.dropping_link,
]


def _line(row):
    verdict = {True: "met", False: "missed", None: ""}[row.met]
    cells = (row.work, row.measured, row.beside, row.ratio, row.target, verdict)
    return f"| {' | '.join(cells)} |"


HEAD = "| work | Envoy | beside | ratio | target | |\n|---|---|---|---|---|---|"
print_table(MEASUREMENTS, sys.argv[1:], HEAD, _line)
