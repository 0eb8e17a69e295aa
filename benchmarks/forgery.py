"""How often honest mail is called forged, and how often a forged copy of it is."""

import tarfile
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks import corpus, modern_mail
from envoy_daemon import message
from envoy_daemon.core.values import INBOX, Mail, RawMail, Ref, Stub
from envoy_daemon.filing.forgery import Forgeries
from envoy_daemon.store import Store
from envoy_daemon.store.sightings import Lesson

STEP = 100


def parsed(data: bytes, arrived: float) -> Mail:
    return message.parse(RawMail(Stub(Ref(INBOX, 1, 1), "", "", arrived, len(data)), data))


def placed(mail: Mail, folder: str, number: int) -> Mail:
    stub = replace(mail.stub, ref=Ref(folder, 1, number), fingerprint=str(number))
    return replace(mail, stub=stub)


def file(store: Store, mails: list[Mail]) -> None:
    with store.transaction():
        store.sightings.add((mail, b"") for mail in mails)
        found = store.sightings.of(mail.stub.fingerprint for mail in mails).values()
        store.sightings.settle({seen.id: Lesson(seen.ref.folder) for (seen,) in found})


def replay(store: Store, filed: list[tuple[str, Mail]], step: int = STEP) -> tuple[str, ...]:
    """Judge the next mails, file them as their owner did, and go on."""
    mails = [placed(mail, folder, number) for number, (folder, mail) in enumerate(filed)]
    forged, seconds = 0, 0.0
    for start in range(0, len(mails), step):
        began = time.process_time()
        forged += sum(map(bool, Forgeries(store).judge(mails[start : start + step])))
        seconds += time.process_time() - began
        file(store, mails[start : start + step])
    return f"{forged:,}", f"{len(mails):,}", f"{1000 * seconds / len(mails):.2f}"


def disguises(mail: Mail) -> dict[str, Mail]:
    local, _, host = mail.sender.partition("@")
    *below, name, suffix = host.split(".")
    misspelt = ".".join([*below, name[:2] + name[1:], suffix])
    return {
        "its name on a stranger's address": replace(mail, sender="x9@evil3.test"),
        "a letter doubled in its domain": replace(mail, sender=f"{local}@{misspelt}"),
    }


def real_mail() -> list[tuple[str, Mail]]:
    with tarfile.open(corpus.archive(corpus.MAILBOXES[0]).with_name("real-mail.tar.xz")) as tar:
        files = [tar.extractfile(member) for member in tar if member.name.endswith(".eml")]
        return [("Filed", parsed(file.read(), 0)) for file in files]


def table(scratch: Path) -> Table:
    result = Table("mail", "called forged", "of", "ms a mail")
    for name in corpus.MAILBOXES:
        with Store.open(scratch, name) as store:
            result.add_row(name, *replay(store, corpus.load(name)))
    with Store.open(scratch, "real") as store:
        result.add_row("public test suites", *replay(store, real_mail(), step=1))

    parts = list(map(modern_mail.load, modern_mail.PARTS))
    samples = [sample for part in parts for sample in part.history + part.judged]
    samples.sort(key=lambda sample: sample.arrived)
    modern = [(sample.folder, parsed(sample.data, sample.arrived)) for sample in samples]
    firms = {sample.sender for sample in samples if sample.kind != "person"}
    latest = {mail.sender: mail for _, mail in modern if mail.sender in firms}
    caught: Counter[str] = Counter()
    with Store.open(scratch, "modern") as store:
        result.add_row("modern mail", *replay(store, modern))
        for mail in latest.values():
            for how, forged in disguises(mail).items():
                caught[how] += any(Forgeries(store).judge([placed(forged, INBOX, len(modern))]))
    for how, count in caught.items():
        result.add_row(f"a firm's last mail, with {how}", str(count), str(len(latest)))
    return result


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        Console(width=100).print(table(Path(directory)))
