import re
from dataclasses import replace

import pytest

from envoy_daemon.core.values import Evidence
from envoy_daemon.llm.prompts import prompt
from tests.llm.stage import DAY, NOW, mail

BILLS = Evidence("Bills", 0.7, 2, (("bob@gas.example", "Gas"),), (NOW - 9 * DAY,), 1_234, NOW - DAY)
BACKGROUND = {"evidence": (BILLS,), "owner": ("Jo <jo@home.example>",), "conversation": ("Done",)}
DETAILS = [
    "jo@home.example", "already read", "lies in Done", "1,234 in all", "last used 2026-03-05",
    "Gas | 2026-02-25",
]  # fmt: skip


def with_state(**state):
    new = mail()
    return replace(new, stub=replace(new.stub, **state))


@pytest.mark.parametrize("can_wait", [False, True])
async def test_the_background_is_told_whether_or_not_mail_can_wait(stage, model, can_wait):
    await stage.advise(with_state(seen=True), can_wait=can_wait, **BACKGROUND)
    [request] = model.requests
    assert [it for it in DETAILS if it.encode() in request.raw] == DETAILS
    assert (prompt("no-waiting") in request.opening) is not can_wait
    assert "Bills: 70%" in request.opening


@pytest.mark.parametrize(
    ("brief", "told"),
    [
        ({}, []),
        ({"written_to": True}, ["has written to"]),
        ({"written_to": False}, ["No mail from the owner"]),
        ({"put_back": 2}, ["2 mails like this back"]),
        ({"new": with_state(seen=True, flags=(b"\\answered",))}, ["already answered"]),
    ],
)
async def test_what_the_user_did_is_told_if_it_is_known(stage, model, brief, told):
    await stage.advise(**brief)
    known = r"has written to|No mail from the owner|\d mails? like this back|already \w+"
    assert re.findall(known, model.requests[0].opening) == told


async def test_a_candidate_without_a_chance_is_left_out(stage, model):
    await stage.advise(evidence=(BILLS, Evidence("Done", 0.004)))
    assert "Done" not in model.requests[0].opening


async def test_no_brief_changes_the_cached_prefix(stage, model):
    await stage.advise()
    await stage.advise(written_to=True, put_back=1, **BACKGROUND)
    await stage.advise(can_wait=False)
    assert len({str((it.body["tools"], it.body["system"])) for it in model.requests}) == 1
