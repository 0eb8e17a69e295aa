import os
import re
import tarfile
from pathlib import Path

import pytest

from envoy_daemon.core.errors import BudgetSpent, MailFailed
from envoy_daemon.core.values import RawMail
from envoy_daemon.llm import limits
from envoy_daemon.message import parse
from tests.llm.stage import NOW, mail
from tests.support.model_replies import call, stop

pytestmark = pytest.mark.api("anthropic", "openai", "responses")

SUMMARIZE = call("summarize_emails", searches=[{"folder": "Done"}], focus="what got done")
LARGEST_REQUEST = 48_000  # bytes on the wire


def handles(material):
    return re.findall(r"^(m\d+) \|", material, re.MULTILINE) or re.findall(r"\[(m\d+)\]", material)


def wordy_model(request):
    """Cites the first and the last mail of whatever it is given, at great length."""
    if request.tools and not request.results:
        return SUMMARIZE
    cited = handles(request.results[0]["content"] if request.results else request.opening)
    return f"From [{cited[0]}] to [{cited[-1]}]. " + "And so on. " * 1_000


def fill(stage, count):
    stage.lookup.mails += [
        mail(f"Job {n}", folder="Done", arrived=NOW - n, text="Finished. " * 500)
        for n in range(count)
    ]


def batches(model, kind):
    return [request for request in model.requests if request.opening.startswith(kind)]


async def check_progressive_summary(stage, model):
    model.says(wordy_model)
    answer = await stage.ask()
    newest, *_, oldest = mails = stage.lookup.mails
    shown = [handle for it in batches(model, "Mails") for handle in handles(it.opening)]
    assert sorted(shown) == sorted(f"m{n + 1}" for n in range(len(mails)))
    assert len(batches(model, "Summaries")) > 1
    assert [source.stub for source in answer.sources] == [newest.stub, oldest.stub]
    assert f"Summary of {len(mails):,} mails" in model.requests[-1].results[0]["content"]
    assert max(len(request.raw) for request in model.requests) < LARGEST_REQUEST
    assert len(stage.budget.charges) == len(model.requests)
    assert answer.effort.cost_usd == pytest.approx(sum(stage.budget.charges))


async def test_summaries_of_summaries_still_lead_to_the_mails(stage, model):
    fill(stage, 400)
    await check_progressive_summary(stage, model)
    assert all(it.opening.endswith("what got done") for it in model.requests[1:-1])


@pytest.mark.skipif("ENVOYD_TEST_DATA" not in os.environ, reason="needs ENVOYD_TEST_DATA")
@pytest.mark.api("anthropic")
async def test_a_real_folder_of_a_thousand_mails_is_summarised_in_small_requests(stage, model):
    with tarfile.open(Path(os.environ["ENVOYD_TEST_DATA"], "enron-williams-w3.tar.xz")) as archive:
        for member in archive:
            if member.isfile() and "/.bill_williams_iii/cur/" in member.name:
                stub = mail(folder="Done", arrived=member.mtime).stub
                stage.lookup.mails.append(parse(RawMail(stub, archive.extractfile(member).read())))
    stage.lookup.mails.sort(key=lambda it: -it.stub.arrived)
    assert len(stage.lookup.mails) >= 1_000
    await check_progressive_summary(stage, model)


async def test_what_could_not_be_summarised_is_counted(stage, model):
    fill(stage, 100)
    stage.lookup.vanished.add(stage.lookup.mails[-1].stub.ref)
    model.says(lambda it: stop("refusal") if "| Job 0\n" in it.opening else wordy_model(it))
    await stage.ask()
    refused = next(it for it in model.requests if "| Job 0\n" in it.opening)
    missed = len(handles(refused.opening)) + 1
    result = model.requests[-1].results[0]["content"]
    assert f"Summary of {100 - missed} mails" in result
    assert f"{missed} more could not be summarised" in result


async def test_one_mail_cannot_have_the_whole_mailbox_summarised(stage, model):
    fill(stage, 300)
    model.says(lambda request: SUMMARIZE if request.tools else "Done.")
    with pytest.raises(MailFailed, match="no decision"):
        await stage.advise()
    shown = sum(len(handles(request.opening)) for request in batches(model, "Mails"))
    assert shown == limits.SUMMARIZED_PER_MAIL
    assert b"200 older ones are left out" in model.requests[-1].raw


async def test_a_summary_stops_when_the_budget_is_spent(stage, model):
    fill(stage, 400)
    stage.budget.requests_allowed = 5
    model.says(wordy_model)
    with pytest.raises(BudgetSpent):
        await stage.ask()
    assert len(model.requests) == len(stage.budget.charges) == 5
