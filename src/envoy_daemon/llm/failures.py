"""Sort either API's errors by what they put out of action, and word them for the user."""

import math
import re
import ssl

import httpx2

from envoy_daemon.config import LlmConfig
from envoy_daemon.core import text
from envoy_daemon.core.errors import EnvoyError, MailFailed, ModelBusy, ModelDown
from envoy_daemon.core.secrets import masked
from envoy_daemon.llm.wire import Json, decoded

_LONGEST_WAIT = 3600.0
# The 400s for an empty account have no error code, so their wording is all there is to go by.
_NO_MONEY = re.compile(
    r"credit balance|usage limit|spend(ing)?[ _]limit|insufficient_quota", re.IGNORECASE
)
_MODEL = re.compile(r"(?<![\w/])model(?![a-z/])", re.IGNORECASE)  # the word, but not in a path


class Transient(ModelDown):
    """Asking again in a moment may work."""


class Overloaded(Transient, ModelBusy):
    """The server is overloaded, or limits the rate of requests."""


class KeyRefused(ModelDown):
    """The key is to be fetched afresh."""


def error_in(response: httpx2.Response) -> Json:
    """The error's fields, from any of the wrappings that servers give them."""
    try:
        error = decoded(response.content)
    except (ValueError, RecursionError):
        return {}
    if isinstance(error, list) and error:  # Gemini
        error = error[0]
    if isinstance(error, dict):
        error = error.get("error", error)
    return error if isinstance(error, dict) else {"message": error}


def of_response(response: httpx2.Response, config: LlmConfig, *, host: str, key: str) -> EnvoyError:
    """For any response that holds no message of the model's."""
    status, model, error = response.status_code, config.model, error_in(response)
    if response.is_success and error.get("code") in range(400, 600):
        status = int(error["code"])  # OpenRouter has sent its 200 by the time that a model fails
    is_anthropic = config.api == "anthropic"
    said = error["message"] if isinstance(error.get("message"), str) else ""
    said = text.line(said.replace(key, "[key]") if key else said)[:300].rstrip(". ")
    detail = f"HTTP {status}: {said}" if said else f"HTTP {status}"
    wait = _seconds(response.headers.get("retry-after", ""))

    if status == 402 or (status in (400, 429) and _NO_MONEY.search(str(error))):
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
    if status in (401, 403) and not key:
        return KeyRefused(
            f"The model's server {host} wants an API key (HTTP {status}); {config.key_remedy}."
        )
    if status in (401, 403):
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
    if status == 404 and (
        (is_anthropic and config.is_at_vendor) or _is_about_model(response.text, model)
    ):
        return ModelDown(f"{host} does not know the model {model} ({detail}); check llm.model.")
    if status in (404, 405):
        api, remedy = (
            ("Messages API", 'and whether the server needs llm.api = "openai"')
            if is_anthropic
            else ("Chat Completions API", "which for most servers ends in /v1")
        )
        return ModelDown(
            f"{host} has no {api} at {response.request.url.path} ({detail}); check "
            f"llm.base_url, {remedy}."
        )
    if status in (400, 413, 422):
        # The server may quote the mail.
        return MailFailed(f"The model's server rejected the request ({masked(detail)}).")
    if status in (408, 409, 429) or status >= 500:
        cause = "is limiting the rate of requests" if status == 429 else "is unavailable"
        kind = Overloaded if status in (429, 529) else Transient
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


def _seconds(retry_after: str) -> float:
    try:
        seconds = float(retry_after)
    except ValueError:
        return 0.0
    return 0.0 if math.isnan(seconds) else min(max(seconds, 0.0), _LONGEST_WAIT)
