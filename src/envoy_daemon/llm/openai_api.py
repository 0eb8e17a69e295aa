"""OpenAI's two APIs, and the servers that imitate them: find the dialect that a model takes."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

import httpx2

from envoy_daemon.config import LlmConfig
from envoy_daemon.llm import chat_completions, responses
from envoy_daemon.llm.api import Api, http_options
from envoy_daemon.llm.complaints import complaint_in
from envoy_daemon.llm.schemas import FILING_TOOLS, FOLLOW_UP_TOOLS
from envoy_daemon.llm.unwrapping import decoded
from envoy_daemon.llm.wire import Json, Received, Reply, Request

_UNSUPPORTED = re.compile(r"unsupported|not supported|unrecognized|unknown|extra.(input|forbid)")
_WANTS_RESPONSES = re.compile(
    r"/responses|responses (api|endpoint)|reasoning_effort|not a chat model"
    r"|unsupported_api_for_model|operationnotsupported|operation is unsupported"  # Azure, gateways
)


class _Dialect(Received):
    """The defaults suit the most servers."""

    uses_responses: bool = False
    # Ollama ignores the newer name, and OpenAI's reasoning models refuse this one.
    limit_name: str = "max_tokens"
    forbids_reasoning: bool = False
    echoes_reasoning: bool = True


class OpenAiApi(Api):
    def __init__(self, config: LlmConfig, state_dir: Path | None) -> None:
        """The dialect is kept in `state_dir`, or each run under cron would have to find it."""
        super().__init__(config)
        path = self._url.path.rstrip("/")
        self._base_path = path.removesuffix(chat_completions.PATH).removesuffix(responses.PATH)
        self._http = httpx2.AsyncClient(**http_options(self._url))
        for tool in FILING_TOOLS + FOLLOW_UP_TOOLS:
            chat_completions.function_of(tool)
        self._dialect = self._first = _Dialect(uses_responses=path.endswith(responses.PATH))
        digest = hashlib.sha256(f"{config.url} {config.model}".encode()).hexdigest()[:12]
        self._file = state_dir / f"dialect-{digest}.json" if state_dir else None
        if self._file:
            with suppress(OSError, ValueError):
                self._dialect = _Dialect.model_validate_json(self._file.read_bytes())

    async def _post(self, request: Request, key: str) -> httpx2.Response:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # Neither API takes the other's turns, so a conversation stays where it began.
        began = [responses.is_from(turn) for turn in request.turns if isinstance(turn, Reply)]
        dialect, tried = self._dialect, set()
        if began:
            dialect = dialect.model_copy(update={"uses_responses": began[0]})
        while True:
            path, body = self._spelt(request, dialect)
            url = self._url.copy_with(path=self._base_path + path)
            response = await self._http.post(url, json=body, headers=headers)
            if response.is_success:
                self._remember(dialect)
                return response
            tried.add(dialect)
            dialect = self._asked_for(response, dialect)
            if dialect in tried or (began and dialect.uses_responses != began[0]):
                return response

    def _parse(self, body: bytes) -> Reply:
        sent = decoded(body)
        is_response = isinstance(sent, dict) and "output" in sent and "choices" not in sent
        return responses.reply_of(sent) if is_response else chat_completions.reply_of(sent)

    async def close(self) -> None:
        await self._http.aclose()

    def _spelt(self, request: Request, dialect: _Dialect) -> tuple[str, Json]:
        body: Json = {"model": self._config.model}
        # OpenAI keeps a response for 30 days unless it is told not to, and a completion if the
        # project is set up so. Other servers refuse a completion that has this field.
        if dialect.uses_responses or self._config.is_at_vendor:
            body["store"] = False
        if dialect.uses_responses:
            if dialect.echoes_reasoning:
                body["include"] = ["reasoning.encrypted_content"]
            return responses.PATH, body | responses.body_of(request)
        body[dialect.limit_name] = request.max_tokens
        if dialect.forbids_reasoning:
            body["reasoning_effort"] = "none"
        turns = chat_completions.body_of(request, with_extras=dialect.echoes_reasoning)
        return chat_completions.PATH, body | turns

    def _asked_for(self, rejection: httpx2.Response, dialect: _Dialect) -> _Dialect:
        """The dialect that the server's complaint points to, or else the same one."""
        status, words = rejection.status_code, complaint_in(rejection).words
        is_unsupported = bool(_UNSUPPORTED.search(words))
        change: Json = {}
        if status not in (400, 404, 405, 422):
            return dialect
        if dialect.uses_responses:
            if status in (404, 405):
                return self._first
            if is_unsupported and "encrypted" in words:
                change = {"echoes_reasoning": False}
        elif is_unsupported and dialect.limit_name in words:
            is_old = dialect.limit_name == "max_tokens"
            change = {"limit_name": "max_completion_tokens" if is_old else "max_tokens"}
        elif "reasoning_effort" in words and not dialect.forbids_reasoning:
            change = {"forbids_reasoning": True}
        elif _WANTS_RESPONSES.search(words):
            return _Dialect(uses_responses=True)
        elif is_unsupported and "messages" in words:  # a field that the server itself had sent
            change = {"echoes_reasoning": False}
        return dialect.model_copy(update=change)

    def _remember(self, dialect: _Dialect) -> None:
        if dialect != self._dialect and self._file:
            with suppress(OSError):
                self._file.touch(0o600)
                self._file.write_text(dialect.model_dump_json())
        self._dialect = dialect
