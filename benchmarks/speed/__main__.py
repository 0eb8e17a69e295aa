"""`python -m benchmarks.speed [NAME ...]` prints the measurements as a Markdown table."""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context

from benchmarks.speed import crowded, filing, learner, network, scale
from benchmarks.speed.rig import print_rows, print_table

# These mostly wait, or measure no time, so the lists are taken side by side. Those that time a
# wait come last in theirs, when the machine has become quiet.
SIDE_BY_SIDE = [
    [scale.idle_with_features],
    [scale.idle_accounts, network.far_survey],
    [network.far_idle, network.far_delivery],
    [network.dropping_link, filing.latency, filing.workers],
    [scale.long_run, learner.large_learners, filing.tokens],
]
ALONE = [
    filing.batch,
    filing.nothing_new,
    scale.large_inbox,
    crowded.crowded,
    scale.first_survey,
    scale.ageing,
    learner.large_learner_once,
]
HEAD = "| work | Envoy | beside | ratio |\n|---|---|---|---|"

if names := sys.argv[1:]:
    print_table([*ALONE, *chain(*SIDE_BY_SIDE)], names, HEAD)
else:
    print_table(ALONE, [], HEAD)
    with ProcessPoolExecutor(len(SIDE_BY_SIDE), get_context("fork")) as pool:
        list(pool.map(print_rows, SIDE_BY_SIDE))
