"""Sort either API's errors by what they put out of action, and word them for the user."""

import re
import ssl

import httpx2

from envoy_daemon.config import LlmConfig
from envoy_daemon.core import text
from envoy_daemon.core.errors import EnvoyError, MailFailed, MailRefused, ModelBusy, ModelDown
from envoy_daemon.core.secrets import masked
from envoy_daemon.llm import limits
from envoy_daemon.llm.complaints import complaint_in
from envoy_daemon.llm.wire import KeyRefused, Overloaded, Reply, Stop, Transient

# Servers give these causes no status or code of their own, so the wording is all there is to go by.
_MALFORMED_CALL = re.compile(
    r"tool_use_failed|output_parse_failed"  # Groq
    r"|error parsing tool call|tool call parsing failed|xml syntax error"  # Ollama
    r"|failed to parse (input at pos|tool call)"  # llama.cpp
)
_FILTERED = re.compile(
    r"moderation|was flagged|prompt injection|content[ _](filter|policy|management|exists risk)"
    r"|invalid_prompt|prohibited_content|(bio|cyber)_policy|policy_violation"
)
_NO_MONEY = re.compile(
    r"credit balance|usage limit|spend(ing)?[ _]limit|insufficient[ _](quota|balance|credit)"
    r"|key limit exceeded|billing_(hard_limit|not_active)|credits are depleted"
)
_BAD_KEY = re.compile(
    r"api[ _]key[ _](not valid|not found|invalid|expired)|(valid|incorrect)[ _]api[ _]key"
    r"|invalid auth(orization header| key)"
)
_BAD_PLACE = re.compile(r"location is not supported|unsupported_country|in your (region|country)")
_NO_TOOLS = re.compile(
    r"(not|that) support (tool|function call)|(tool|function).(calling|use).? is not (supp|enab)"
    r"|--jinja|--enable-auto-tool-choice|unsupported param: tools"
)
_NO_MODEL = re.compile(
    r"(invalid|not a valid|unknown)[ _]model|model[ _](not[ _](found|exist)|decommissioned)"
    r"|no models loaded|deploymentnotfound|no endpoints (found|available)"
)
_TOO_LONG = re.compile(r"context[ _](length|size|window)")
_MODEL = re.compile(r"(?<![\w/])model(?![a-z/])", re.IGNORECASE)  # the word, but not in a path


def malformed_call(response: httpx2.Response) -> Reply | None:
    """Some servers answer with an error if they cannot read a call. That is the model's slip."""
    complaint = complaint_in(response)
    if complaint.status not in (400, 500) or not _MALFORMED_CALL.search(complaint.words):
        return None
    written = complaint.failed_generation
    return Reply(written, [], Stop.MALFORMED, None, {"role": "assistant", "content": written})


def of_response(response: httpx2.Response, config: LlmConfig, *, host: str, key: str) -> EnvoyError:
    """For any response that holds no message of the model's."""
    complaint, model, is_anthropic = complaint_in(response), config.model, config.api == "anthropic"
    status, said, words, wait = complaint.status, complaint.message, complaint.words, complaint.wait
    said = text.line(said.replace(key, "[key]") if key else said)[:300].rstrip(". ")
    # The server may quote the mail.
    detail = f"HTTP {status}: {masked(said)}" if said else f"HTTP {status}"

    if status in (400, 403, 422) and _FILTERED.search(words):
        return MailRefused(f"The content filter of the model's provider refused it ({detail}).")
    if status == 402 or (status in (400, 403, 429) and _NO_MONEY.search(words)):
        where = "in the Claude Console" if is_anthropic else "with its provider"
        return ModelBusy(
            f"The model's account is out of credit or at its spend limit ({detail}); "
            f"add credit or raise the limit {where}.",
            wait,
        )
    about_workspace = "workspace" if config.workspace_id else "anthropic-workspace-id"
    if is_anthropic and status in (400, 404) and about_workspace in said.lower():
        return ModelBusy(
            f"The model's server wants a workspace that the API key may use ({detail}); "
            "set llm.workspace_id to its id from the Claude Console."
        )
    if status in (400, 403) and _BAD_PLACE.search(words):
        return ModelDown(
            f"{host} does not serve this part of the world ({detail}); choose another provider "
            "or llm.model."
        )
    is_about_key = status in (401, 403) or (status == 400 and _BAD_KEY.search(words))
    if is_about_key and not key:
        return KeyRefused(
            f"The model's server {host} wants an API key (HTTP {status}); {config.key_remedy}."
        )
    if is_about_key:
        # Some servers quote a part of the key that they refuse.
        in_config = config.api_key_file or config.api_key_command
        origin = "llm.api_key_file or llm.api_key_command" if in_config else config.key_variable
        place = (
            " in the workspace of llm.workspace_id" if is_anthropic and config.workspace_id else ""
        )
        return KeyRefused(
            f"The model's server {host} refused the API key (HTTP {status}); check {origin}, "
            f"and that the key may use {model}{place}."
        )
    if status in (400, 404, 500) and _NO_TOOLS.search(words):
        return ModelDown(
            f"{host} cannot run {model} with tools ({detail}); check that llm.model can use "
            "tools, and that the server has them switched on."
        )
    is_unknown = (is_anthropic and config.is_at_vendor) or _is_about_model(response.text, model)
    if (status == 404 and is_unknown) or (status in (400, 404) and _NO_MODEL.search(words)):
        return ModelDown(f"{host} does not know the model {model} ({detail}); check llm.model.")
    if status in (404, 405):
        path = response.request.url.path
        api, remedy = "Chat Completions API", "which for most servers ends in /v1"
        if is_anthropic:
            api, remedy = "Messages API", 'and whether the server needs llm.api = "openai"'
        elif path.endswith("/responses"):
            api, remedy = "Responses API", "or choose an llm.model that does not need that API"
        return ModelDown(f"{host} has no {api} at {path} ({detail}); check llm.base_url, {remedy}.")
    rejected = f"The model's server rejected the request ({detail})"
    if _TOO_LONG.search(words) and (status in (400, 413) or (status == 500 and "exceed" in words)):
        return MailFailed(f"{rejected}; {limits.WIDEN_CONTEXT}.")
    # A request that is larger than a whole minute's allowance would wait in vain.
    if status in (400, 413, 422) or (status == 429 and "request too large" in words):
        return MailFailed(f"{rejected}.")
    if status in (408, 409, 429, 498) or status >= 500:
        cause = "is limiting the rate of requests" if status == 429 else "is unavailable"
        kind = Overloaded if status in (429, 498, 529) else Transient
        return kind(f"The model at {host} {cause} ({detail}); try again later.", wait)
    return ModelDown(
        f"{host} answered with something other than a model's message ({detail}); "
        "check llm.base_url, llm.api and any proxy."
    )


def of_connection(error: BaseException, *, host: str) -> ModelDown:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ModelDown(
                f"The certificate of the model's server {host} was refused "
                f"({cause.verify_message}); check llm.base_url, or name its CA in SSL_CERT_FILE."
            )
        cause = cause.__cause__ or cause.__context__
    return Transient(f"The model at {host} cannot be reached; check the network and llm.base_url.")


def _is_about_model(said: str, model: str) -> bool:
    """Servers give a missing path and a missing model the same status and type of error."""
    return not said.startswith("<") and (model in said or bool(_MODEL.search(said)))
