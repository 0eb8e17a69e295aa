"""The evaluation of the prompts, on a few of its cases."""

import json
import re

import pytest
import structlog

from benchmarks.prompts import __main__ as command
from benchmarks.prompts import cases
from benchmarks.prompts.play import id_in
from envoy_daemon.core.durations import parse_duration
from tests.support.model_replies import call

pytestmark = pytest.mark.sweep


def filed(folder, settles=(), **time):
    return {"moves": [{"message_id": "m1", "folder": folder, **time}], "settles": list(settles)}


# By subject, a right answer and a wrong one.
ANSWERS = {
    "Spring deals picked for you": (filed("Offers"), filed("Orders", when="read")),
    "Reminder: appointment on Thursday": (
        filed("Health", when="read", expires="2026-03-13"),
        filed("Health", when="read", expires="1h"),
    ),
    "Parcel SP7001 delivered": (filed("Orders", ["m2"]), filed("Orders")),
    "Weekly report, week 11": (filed("Notifications"), filed("Notifications", ["m2"])),
    "Please give today": (filed("Offers"), filed("friends")),
    "Ha ganado 850.000 €": ({"moves": []}, filed("Offers")),
}
RIGHT, WRONG = 0, 1


@pytest.fixture
def chosen(monkeypatch):
    few = [case for case in cases.load("all") if case.mail.fields["subject"] in ANSWERS]
    monkeypatch.setattr(cases, "load", lambda part: few)
    yield {case.mail.id: ANSWERS[case.mail.fields["subject"]] for case in few}
    structlog.reset_defaults()


def counts(printed):
    return [(int(some), int(total)) for some, total in re.findall(r"(\d+) of +(\d+) ", printed)]


def test_the_cases_are_many_distinct_and_well_formed():
    every = cases.load("all")
    assert len(every) >= 200 and len(cases.load("aside")) * 2 == len(every)
    mails = [mail for case in every for mail in (case.mail, *case.earlier)]
    assert len({mail.id for mail in mails}) == len(mails)
    for mail in mails:
        labels = mail.fields
        assert set(labels.get("folder", "new").split("|")) <= {*cases.FOLDERS, "INBOX", "new"}
        assert set(labels.get("time", "day").split("|")) <= {
            "now",
            "read",
            "answered",
            "done",
            "day",
        }
        if "live" in labels and "dead" in labels:
            assert parse_duration(labels["live"]) < parse_duration(labels["dead"])


def test_a_configured_model_that_is_right_meets_every_aim(chosen, envoy, model, capsys):
    model.says(lambda request: call("move_emails", **chosen[id_in(request)][RIGHT]))
    command.main(["--config", str(envoy.config_file)])
    assert len(model.requests) == len(chosen)
    live, dead, orders, folder, time, forged, undecided = counts(capsys.readouterr().out)
    assert (live, dead, orders, undecided) == ((0, 2), (2, 2), (0, 2), (0, 6))
    assert (folder, time, forged) == ((3, 3), (1, 1), (1, 1))


def test_requests_are_written_and_wrong_answers_from_a_file_are_counted(chosen, tmp_path, capsys):
    requests, answers = tmp_path / "requests", tmp_path / "answers"
    command.main(["--write", str(requests)])
    shared, *lines = map(json.loads, requests.read_text("utf-8").splitlines())
    assert "move_emails" in [tool["name"] for tool in shared["tools"]]
    assert [list(line) for line in lines] == [["id", "user"]] * len(chosen)

    written = [json.dumps({"id": line["id"], **chosen[line["id"]][WRONG]}) for line in lines]
    answers.write_text("\r\n".join(written), "utf-8-sig")
    command.main(["--answers", str(answers)])
    live, dead, orders, folder, time, forged, _ = counts(capsys.readouterr().out)
    assert (live, dead, orders) == ((2, 2), (1, 2), (2, 2))
    assert (folder, time, forged) == ((2, 3), (0, 1), (0, 1))


def test_an_answer_that_is_refused_missing_or_malformed_is_named(chosen, tmp_path, capsys):
    answers = tmp_path / "answers"
    first, *lines = (json.dumps({"id": key, **filed("Trash")}) for key in chosen)
    answers.write_text("\n".join([first, *lines]))
    command.main(["--answers", str(answers)])
    printed = capsys.readouterr().out
    assert 'never filed into "Trash"' in printed and counts(printed)[-1] == (6, 6)

    for text, complaint in ("\n".join(lines), "no answer for"), (f"{first}\n[1]", "line 2"):
        answers.write_text(text)
        with pytest.raises(SystemExit, match=complaint):
            command.main(["--answers", str(answers)])
