"""A model and an MCP client that look at all that they can."""

import asyncio
import re

from tests.support.assistant import assisting
from tests.support.model_replies import call

SECRETS = ("clinic", "test results", "doctor", "Health")


def snoop(request):
    if "search_emails" not in request.tools:
        return "Bills"
    steps = [
        call("list_folders"),
        call("search_emails", searches=[{"folder": "*"}, {"folder": "All Mail"}, {}]),
        *(call("read_email", message_id=f"m{number}") for number in range(1, 12)),
    ]
    return steps[request.turn - 1] if request.turn <= len(steps) else "Bills"


def leaked(model, secrets=SECRETS):
    assert model.requests
    sent = b"".join(request.raw for request in model.requests)
    return [secret for secret in secrets if secret.encode() in sent]


def heard_by_a_client(envoy, *, most_read=3):
    async def look():
        async with assisting(envoy) as assistant:
            await assistant.uses("list_folders")
            await assistant.uses("list_waiting")
            for entry in (await assistant.entries("list_decisions"))[:most_read]:
                await assistant.uses("explain_decision", id=entry["id"])
            handles, offsets = [], ["0"]
            while offsets:
                given = {"searches": [{"folder": "*"}], "offset": int(offsets[0])}
                page = await assistant.uses("search_emails", **given)
                handles += re.findall(r"^(m\d+) \|", page, re.MULTILINE)
                offsets = re.findall(r"offset=(\d+)", page)
            for handle in handles[:most_read]:
                await assistant.uses("read_email", message_id=handle)
                await assistant.uses("suggest_folder", message_id=handle)
            return assistant.heard

    return asyncio.run(look())


def seen_by_anyone(envoy, model):
    """All that the model has been sent, after it and a client have searched the mailbox."""
    if envoy.filing.get("mode") != "local":
        model.queue(call("search_emails", searches=[{"folder": "*"}, {}]), "Nothing.")
        assert envoy.command("ask", "What is there?").code == 0
    return heard_by_a_client(envoy) + "".join(request.raw.decode() for request in model.requests)
