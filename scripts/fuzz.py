"""Fuzz Envoy's own parsers with atheris.

    python scripts/fuzz.py TARGET [libFuzzer's options and folders of samples]

A target's corpus and findings are kept in .cache/fuzz/TARGET. To try a finding again, give its
file in place of the options.
"""

import dataclasses
import math
import sys
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["envoy_daemon", "email"]):
    from envoy_daemon import message
    from envoy_daemon.core.fingerprints import fields_in
    from envoy_daemon.core.values import RawMail, Ref, Stub
    from envoy_daemon.imap import names, paths, reading, responses, structure, syntax
    from envoy_daemon.message import assemble, body, html, limits, parts  # noqa: F401

STUB = Stub(Ref("INBOX", 1, 1), "print", "", 0.0, 0)
HEAD = b"From: Ann <a@b.example>\r\nMessage-ID: <1@b>\r\nSubject: =?utf-8?q?a=C3=A9?=\r\n\tb\r\n"
TEXT = b'("text" "plain" ("charset" "utf-8") NIL NIL "base64" 99 2 NIL ("inline" NIL))'
FILE = b"""("image" "png" ("name*0*" "utf-8''%41" "name*1" "=?gbk?b?t6I=?=") NIL NIL "7bit" 9)"""
FORWARDED = b'("message" "rfc822" NIL NIL NIL "7bit" 9 NIL %b 1 NIL "a; filename=b")' % TEXT
MULTIPART = (
    b"To: x:(y)'z'@c;\r\nContent-Type: multipart/alternative; boundary=b\r\n\r\n"
    b"--b\r\nContent-Type: text/html; charset=utf-7\r\n\r\n<p>a<img alt='b'><!--c--><pre>&#1;\r\n"
    b"--b\r\nContent-Disposition: inline; filename*=gbk''%41\r\n"
    b"Content-Transfer-Encoding: quoted-printable\r\n\r\n\xff=41 https://a.example/\r\n"
    b"--b\r\nContent-Type: message/rfc822\r\n\r\n" + HEAD + b"Content-Transfer-Encoding: base64"
    b"\r\n\r\nSGk=\r\n--b--\r\n"
)

TARGETS: dict[str, tuple[Callable[[bytes], None], tuple[bytes, ...]]] = {}


def target(*seeds: bytes) -> Callable[[Callable[[bytes], None]], None]:
    def register(check: Callable[[bytes], None]) -> None:
        TARGETS[check.__name__.removeprefix("fuzz_")] = (check, seeds)

    return register


def framed(*pieces: bytes) -> list[responses.Response]:
    framer = responses.Framer()
    with suppress(responses.TooLong):
        return [response for piece in pieces for response in framer.feed(piece)]
    return []


@target(b'* 1 FETCH (UID 2 BODY[1]<0> {2}\r\nab X ("a\\"" NIL))\r\nA1 OK [UIDNEXT 4] {1}\r\n+\r\n')
def fuzz_responses(data: bytes) -> None:
    whole = framed(data)
    assert whole == framed(*(data[at : at + 3] for at in range(0, len(data), 3)))
    for response in whole:
        assert all(responses.number(it) >= 0 for it in response.code[1])
        found, waiting = [], response.values()
        while waiting:
            value = waiting.pop()
            responses.pairs(value)
            waiting += responses.members(value)
            found.append(value)
        # A literal that is skipped puts each later one in the wrong place.
        assert all(literal in found for literal in response.literals)


@target(TEXT, b'(%b %b %b "mixed")' % (TEXT, FILE, FORWARDED))
def fuzz_structure(data: bytes) -> None:
    for response in framed(b"* 1 FETCH %b\r\n" % data):
        with suppress(structure.Unusable):
            outline = structure.Outline.of(next(iter(response.values()), None))
            sections = outline.sections(50)
            assert all(0 < size <= structure.MAX_HEADERS for size in sections.values())
            fetched = {name: data[:size] for name, size in sections.items()}
            joined, _ = outline.join(HEAD + b"\r\n", fetched, 50)
            assert joined.startswith(HEAD)
            "".join(outline.attachments).encode()


@target(
    b'* NAMESPACE (("INBOX." ".")) NIL (("#a." "."))\r\n* LIST (\\Trash) "." INBOX.&APw-.b\r\n',
    b'* LIST (\\Noselect) "/" Folders\r\n* LIST (\\Noselect) "/" Labels\r\n* LIST () NIL a b\r\n',
)
def fuzz_names(data: bytes) -> None:
    replies = framed(data)
    entries = paths.entries_in(it for it in replies if it.kind == "LIST")
    known = names.Names(entries, paths.namespaces_in(it for it in replies if it.kind != "LIST"))
    listed = [folder.name for folder in known.folders()]
    sent = [known.path(name) for name in listed]
    assert len(set(sent)) == len(sent)
    assert set(sent) <= {b"INBOX", *(entry.path for entry in entries)}
    for name in listed:
        name.encode()
        known.problem(f"{name}/new")
        known.parents(f"{name}/new")
    for reply in replies:
        responses.pairs(paths.counted(reply)[1])


@target(b"17-Jul-1996 02:44:25 -0700", b"1:3,9,7:5", b'a "b" \\')
def fuzz_syntax(data: bytes) -> None:
    assert math.isfinite(syntax.moment(data))
    if isinstance(quoted := syntax.text(data), str):
        assert [it.values() for it in framed(b"* X %b\r\n" % quoted.encode())] == [[data]]
    try:
        uids = syntax.uids_in(data)
    except ValueError:
        return
    if len(uids) < 1000:
        assert syntax.uids_in(syntax.uid_set(uids).encode()) == sorted(set(uids))


@target(HEAD + b"Content-Type: a/b\r\n\r\n")
def fuzz_headers(data: bytes) -> None:
    reading.written_at(data)
    message_id = reading.message_id_in(data)
    assert not message_id or message_id[0] + message_id[-1] == "<>"
    kept = fields_in(structure.without_content_fields(data))
    assert kept == [it for it in fields_in(data) if not it[0].startswith(b"content-")]
    for _, value in kept:
        message.decode_header(value).encode()


@target(HEAD + b"\r\nHi", HEAD + MULTIPART)
def fuzz_mail(data: bytes) -> None:
    body.Body(parts.tree(data))  # `parse` would hide its failure
    mail = message.parse(RawMail(STUB, data))
    assert len(mail.text) <= limits.TEXT
    for value in dataclasses.astuple(dataclasses.replace(mail, text=mail.text.replace("\n", ""))):
        for field in value if isinstance(value, tuple) else [value]:
            if isinstance(field, str) and not field.isprintable():
                assert not {"Cc", "Cs", "Zl", "Zp"} & set(map(unicodedata.category, field))


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"Name a target: {', '.join(TARGETS)}.")
    program, name, *options = sys.argv
    check, seeds = TARGETS[name]
    folder = Path(__file__).parents[1] / ".cache" / "fuzz" / name
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    if not any(Path(option).is_file() for option in options):
        options.insert(0, str(corpus))
    settings = [f"-artifact_prefix={folder}/", "-timeout=10", "-max_len=8192"]
    atheris.Setup([program, *settings, *options], atheris.instrument_func(check))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
