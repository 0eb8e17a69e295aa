"""A loopback stand-in for the model APIs: strict about requests, and scripted in its replies.

    model.says("Bills")                       # every mail; "INBOX" keeps, which is the default
    model.says(lambda request: "Bills" if "Invoice" in request.subject else keep())
    model.says(move("Bills", when="read"))    # or "answered", or a date
    model.queue(OVERLOADED, call("list_folders"))   # these first, one a request

The replies are in `model_replies`. For a question or an instruction, a string is the answer's
text, and a sent mail expects a reply if its subject has a question mark.
Outside pytest, use `with ModelServer() as model`.
"""

import itertools
import json
import re
import socket
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import model_chat, model_responses, model_rules
from tests.support.http import Served
from tests.support.model_replies import (
    BAD_KEY,
    NO_WORKSPACE,
    Http,
    error,
    expects_reply,
    keep,
    move,
    text,
)
from tests.support.model_rules import blocks_of

CHAT_PATH = "/v1/chat/completions"
RESPONSES_PATH = "/v1/responses"
MODELS = ("claude-haiku-5-5", "claude-haiku-4-5", "claude-sonnet-5-6", "claude-opus-5-6")
BYTES_PER_TOKEN = 3.5
TOOL_USE_TOKENS = 300  # the API's own instructions for using tools
LEAST_CACHED = 512


@dataclass
class Request:
    raw: bytes
    headers: dict
    body: dict  # in the shape of the Messages API, whichever was used
    path: str

    @property
    def system(self):
        return "\n".join(block["text"] for block in blocks_of(self.body.get("system", [])))

    @property
    def opening(self):
        """The first user message."""
        return "\n".join(it["text"] for it in blocks_of(self.body["messages"][0]["content"]))

    @property
    def subject(self):
        """Of the mail under decision, or ""."""
        return self._header("Subject")

    @property
    def sender(self):
        return self._header("From").rpartition("<")[2].rstrip(">")

    @property
    def waiting(self):
        """The subjects of the mail that this one may settle, by handle."""
        listed = self.opening.partition("Waiting mail that m1 may settle:")[2].partition("</data")[
            0
        ]
        return dict(re.findall(r"^(m\d+) \|.*?\|.*?\| (.*)", listed, re.MULTILINE))

    @property
    def folders(self):
        return self.system.rpartition("<folders>\n")[2].partition("</folders>")[0].splitlines()

    @property
    def tools(self):
        return [tool["name"] for tool in self.body.get("tools", [])]

    @property
    def turn(self):
        """1 for a conversation's first request."""
        return sum(message["role"] == "user" for message in self.body["messages"])

    @property
    def results(self):
        """The tool results in the last message, as blocks."""
        last = blocks_of(self.body["messages"][-1]["content"])
        return [block for block in last if block["type"] == "tool_result"]

    def _header(self, name):
        found = re.search(f"^{name}: (.*)", self.opening.partition("\n\n")[0], re.MULTILINE)
        return found[1] if found else ""


class ModelServer(Served):
    def __init__(self):
        self.requests = []
        self.faults = []  # invalid requests and errors in scripts; the fixture fails on any
        self.latency = 0.0
        self.key = None  # if set, no other is accepted
        self.workspace = None  # if set, requests must name it
        self.models = {*MODELS, *model_chat.EFFORTS, model_chat.RESPONSES_ONLY}
        self.window = None  # if set, a longer prompt is cut to this many tokens, as Ollama does
        self.most_in_flight = 0
        self._in_flight = 0
        self._standing = "INBOX"
        self._queue = deque()
        self._cached = set()
        self._thinking_before = {}
        self._extras_before = {}
        self._reasoning_before = {}
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        super().__init__(_Server(self))

    def says(self, reply):
        """A folder, a reply, or a function from the request to either. It runs in a thread."""
        self._standing = reply

    def queue(self, *replies):
        self._queue.extend(replies)

    def respond(self, path, headers, raw):
        request = Request(raw, headers, json.loads(raw), path)
        with self._lock:
            self.requests.append(request)
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            if path == CHAT_PATH:
                model_chat.check(request.body, self._extras_before)
                request.body = model_chat.as_messages_request(request.body)
            elif path == RESPONSES_PATH:
                model_responses.check(request.body, self._reasoning_before)
                as_chat = model_responses.as_chat_request(request.body)
                request.body = model_chat.as_messages_request(as_chat)
            self._closing.wait(self.latency)
            return self._refusal(path, request) or self._scripted(request)
        except Exception as fault:
            self.faults.append(repr(fault))
            return error(400 if isinstance(fault, model_rules.Invalid) else 500, str(fault))
        finally:
            with self._lock:
                self._in_flight -= 1

    def _refusal(self, path, request):
        if path not in ("/v1/messages", CHAT_PATH, RESPONSES_PATH):
            return error(404, "Not found")
        if self.key and request.headers.get("authorization") != f"Bearer {self.key}":
            return BAD_KEY
        named = request.headers.get("anthropic-workspace-id")
        if self.workspace and named != self.workspace:
            return error(404, f"Workspace `{named}` not found.") if named else NO_WORKSPACE
        if request.body.get("model") not in self.models:
            return error(404, f"model: {request.body.get('model')}")
        if path == CHAT_PATH:
            return model_chat.objection(json.loads(request.raw))
        if path != RESPONSES_PATH:
            versioned = "anthropic-version" in request.headers
            model_rules.require(versioned, "anthropic-version: required")
            model_rules.check(request.body, self._thinking_before)
        return None

    def _scripted(self, request):
        with self._lock:
            reply = self._queue.popleft() if self._queue else self._standing
        if callable(reply):
            reply = reply(request)
        if isinstance(reply, str):
            if "judge_reply" in request.tools:
                reply = expects_reply("?" in request.subject)
            elif "move_emails" not in request.tools or "save_wish" in request.tools:
                reply = text(reply)
            else:
                reply = keep() if reply == "INBOX" else move(reply)
        if isinstance(reply, Http):
            return reply
        thinking = [block for block in reply.blocks if block["type"] == "thinking"]
        content = [dict(block) for block in reply.blocks]
        for block in content:
            if block["type"] == "tool_use":
                block["id"] = f"toolu_{next(self._ids):08}"
                self._thinking_before[block["id"]] = thinking
        message = {
            "id": f"msg_{next(self._ids):08}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": content,
            "stop_reason": reply.stop_reason,
            "stop_sequence": None,
            "usage": reply.usage or self._usage(request.body, content),
        }
        if request.path == CHAT_PATH:
            message = model_chat.completion(message, self._extras_before)
        elif request.path == RESPONSES_PATH:
            asked = json.loads(request.raw)
            message = model_responses.response(message, asked, self._reasoning_before)
        return Http(200, json.dumps(message).encode())

    def _usage(self, body, content):
        """A prefix that ends in a `cache_control` mark is written once, and read from then on."""
        blocks = [block for message in body["messages"] for block in blocks_of(message["content"])]
        total = TOOL_USE_TOKENS if body.get("tools") else 0
        prefix, read, marked = body["model"], 0, 0
        with self._lock:
            for part in (*body.get("tools", []), *blocks_of(body.get("system", [])), *blocks):
                plain = _compact({key: it for key, it in part.items() if key != "cache_control"})
                total += _tokens(plain)
                prefix = hash((prefix, plain))
                if prefix in self._cached:
                    read = total
                if "cache_control" in part and total >= LEAST_CACHED:
                    self._cached.add(prefix)
                    marked = total
        if self.window and total > self.window:
            total, marked = self.window, 0
        read = min(read, marked)
        return {
            "input_tokens": total - marked,
            "cache_creation_input_tokens": marked - read,
            "cache_read_input_tokens": read,
            "output_tokens": 20 + _tokens(_compact(content)),
        }


def _compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _tokens(data):
    return round(len(data) / BYTES_PER_TOKEN)


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, model):
        self.model = model
        self.connections = set()
        super().__init__(("127.0.0.1", 0), _Handler)

    def server_close(self):
        super().server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request, client_address):
        # Tests kill clients in the middle of a request.
        if not isinstance(sys.exception(), OSError):
            self.model.faults.append(repr(sys.exception()))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self):
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def do_POST(self):
        length = int(self.headers["content-length"])
        raw = self.rfile.read(length)
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.model.respond(self.path, headers, raw) if len(raw) == length else None
        if not reply or not reply.status:
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in {"content-type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server
    assert not server.faults
