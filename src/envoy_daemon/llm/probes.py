"""The requests by which `doctor` tries a model. They are outside the budget."""

import secrets

from envoy_daemon.core.errors import MailFailed, ModelDown
from envoy_daemon.llm.gateway import Gateway
from envoy_daemon.llm.limits import WIDEN_CONTEXT
from envoy_daemon.llm.schemas import FILING_TOOLS
from envoy_daemon.llm.wire import Prompt, Request

# With the tools, as much as a conversation in which the model reads a note and a page of the mail.
_WORDS = 6_500
_ASK = "Reply with OK."


async def ping(gateway: Gateway) -> None:
    """One small request with the real tools. Raises `ModelDown`."""
    try:
        await gateway.send(Request("This is a connection test.", (Prompt(_ASK),), FILING_TOOLS))
    except MailFailed as rejection:
        cause = str(rejection).rstrip(".")
        raise ModelDown(f"{cause}; check llm.model, and that it can use tools.") from None


async def context_shortfall(gateway: Gateway) -> str | None:
    """Says if the server does not read all of a long prompt.

    Ollama cuts one silently, but counts what is left.
    """
    # A word is at least one token. The random start keeps a cache from shortening the count.
    filler = secrets.token_hex(4) + " mail note time work" * (_WORDS // 4)
    prompt = Prompt(f"{filler}\n\n{_ASK}")
    try:
        reply = await gateway.send(Request("This is a test of length.", (prompt,), FILING_TOOLS))
    except (MailFailed, ModelDown) as error:
        lacks_remedy = isinstance(error, MailFailed) and WIDEN_CONTEXT not in str(error)
        remedy = f" To mend that, {WIDEN_CONTEXT}." if lacks_remedy else ""
        return f"A prompt of over {_WORDS:,} tokens failed. {error}{remedy}"
    read = reply.usage.all_input_tokens if reply.usage else 0
    if not read:
        return f"The server counts no tokens, so a cut prompt would not show; {WIDEN_CONTEXT}."
    if read < _WORDS:
        return (
            f"The server cut a prompt of over {_WORDS:,} tokens to {read:,}, so the model can "
            f"miss your notes or the mail; {WIDEN_CONTEXT}."
        )
    return None
