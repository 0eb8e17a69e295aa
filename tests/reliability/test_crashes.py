"""Kill the real process before and after every IMAP command and every commit, and restart it."""

import itertools
from collections import Counter

import pytest

from tests.reliability.launcher import KILLED
from tests.reliability.scenes import SCENES
from tests.reliability.stage import DOVECOTS
from tests.support.envoy import eventually
from tests.support.sweeps import SOAK, sample, swept

# By its name, a request after the restart is told from one that the victim had on its way.
LATER_MODEL = "claude-sonnet-5-6"
CHANGES = {"CREATE", "MOVE", "COPY", "STORE", "EXPUNGE", "APPEND"}
CASES = [*itertools.product(SCENES, DOVECOTS), ("filing", "cyrus")]
if not SOAK:  # all share the mover with `filing`, which is tried on every server
    CASES = [it for it in CASES if it[0] == "filing" or it[1] == "neither"]
DEPTHS = ["every"] if SOAK else swept(["one", "some"], but=["one"])  # of the points to kill at


def rehearse(stage_on, launcher, name, server):
    """The names of the commands, and the number of commits, of an undisturbed run."""
    if SOAK:
        with stage_on(server) as stage:
            launcher.warm_up(stage.envoy, *SCENES[name](stage).arguments)
    with stage_on(server) as stage:
        scene = SCENES[name](stage)
        stage.relay.commands.clear()
        ending = launcher.run(stage.envoy, *scene.arguments)
        assert ending.code == 0, ending.output
        stage.holds(*scene.ending)
        scene.check()
        return stage.relay.names, ending.commits


def restart_and_check(stage, scene):
    envoy = stage.envoy
    eventually(lambda: not stage.relay.open)
    stage.heal()
    undecided = Counter(scene.decisions) - stage.stored_decisions()
    envoy.llm["model"] = LATER_MODEL
    envoy.run_once()
    if scene.arguments != ("--once",):
        # What the command had stored is carried out unasked; the rest needs it again.
        assert stage.census().total() == sum("\\Deleted" not in it for it in scene.ending)
        assert envoy.command(*scene.arguments).code == 0
    stage.holds(*scene.ending)
    assert stage.asked(LATER_MODEL).total() == undecided.total()
    states = Counter(it["state"] for it in envoy.journal())
    entries = len(scene.decisions) if scene.filed is None else scene.filed
    assert states == Counter({"undone" if "undo" in scene.arguments else "filed": entries})
    scene.check()


def kill_at_command(stage, launcher, when, name, nth):
    seen = itertools.count(1)
    getattr(stage.relay, when)(name, lambda it: next(seen) == nth and launcher.kill(it))


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize(("name", "server"), CASES)
def test_a_kill_at_any_step_loses_and_doubles_nothing(
    stage_on, launcher, record_property, name, server, depth
):
    commands, commits = rehearse(stage_on, launcher, name, server)
    # Nothing follows LOGOUT but the exit, which a kill would race with.
    steps = [(it, n + 1) for it, total in Counter(commands).items() for n in range(total)]
    steps = [it for it in steps if it[0] != "LOGOUT"] + [("commit", n + 1) for n in range(commits)]
    points = [(when, *step) for step in steps for when in ("before", "after")]
    risky = [it for it in points if it[1] in CHANGES and it[0] == "after"]
    chosen = {
        "one": sample(risky, 1, name),
        "some": sample(risky, 2, name + server) + sample(points, 2, name + server),
        "every": points,
    }[depth]

    kills = 0
    for when, step, nth in chosen:
        print("killing", when, step, nth)
        with stage_on(server) as stage:
            scene = SCENES[name](stage)
            if step != "commit":
                kill_at_command(stage, launcher, when, step, nth)
            kill_at = (when, nth) if step == "commit" else None
            ending = launcher.run(stage.envoy, *scene.arguments, kill_at=kill_at)
            # Deciding and moving overlap, so a run may take a few steps fewer than another.
            assert ending.code in (KILLED, 0), ending.output
            kills += ending.code == KILLED
            restart_and_check(stage, scene)
    record_property("the process is killed", kills)
    assert kills >= (len(chosen) / 2 if SOAK else 1)


@pytest.mark.parametrize("server", ["move+uidplus", "neither"])
def test_a_disk_that_fills_at_any_commit_harms_no_mail(stage_on, launcher, record_property, server):
    _, commits = rehearse(stage_on, launcher, "filing", server)
    failures = 0
    for nth in sample(range(1, commits + 1), 3, server):
        print("filling the disk at commit", nth)
        with stage_on(server) as stage:
            scene = SCENES["filing"](stage)
            ending = launcher.run(stage.envoy, "--once", fill_disk_at=nth)
            if ending.code:
                failures += 1
                assert (ending.code, "its disk has space" in ending.output) == (1, True), ending
            assert "Traceback" not in ending.output
            restart_and_check(stage, scene)
    record_property("the disk fills at a commit", failures)
    assert failures


def test_a_kill_at_any_commit_loses_no_call_for_mail_that_needs_the_user(stage_on, launcher):
    def run(kill_at):
        with stage_on("move+uidplus") as stage:
            stage.envoy.top["on_needs_you"] = ["sh", "-c", "cat >> told"]
            stage.user.receives("INBOX question"), stage.user.receives("Bills invoice")
            ending = launcher.run(stage.envoy, "--once", kill_at=kill_at)
            stage.envoy.run_once()
            told = (stage.envoy.home / "told").read_text()
            assert "INBOX question" in told and "Bills invoice" not in told, kill_at
            return ending

    points = itertools.product(("before", "after"), range(1, run(None).commits + 1))
    assert KILLED in [run(point).code for point in sample(points, 4, "on_needs_you")]
