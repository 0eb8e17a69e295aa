"""Fixtures: real servers with a fresh account for each test, the user, a relay and public mail."""

import gc
import os
import tarfile
import tempfile
import zlib
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from envoy_daemon.cli import startup
from envoy_daemon.store.database import Database
from tests.support import dovecot, quick_schema
from tests.support.lookups import Lookups
from tests.support.relay import Relay
from tests.support.servers import ServerMissing, server_for
from tests.support.sweeps import sweep_further_cases, swept
from tests.support.web_user import user_of

pytest_plugins = ["tests.support.model", "tests.support.envoy", "tests.support.time_zone"]

DOVECOTS = ["dovecot", "no-move", "no-uidplus", "prefix"]
OTHER_PROGRAMS = ["courier", "cyrus", "pymap"]
MAIN_VARIANTS = DOVECOTS + OTHER_PROGRAMS


@pytest.fixture(scope="session", autouse=True)
def nothing_to_look_up():
    """Wherever `init` runs, it looks a domain up on loopback, and finds nothing."""
    with pytest.MonkeyPatch.context() as patch, Lookups(patch):
        yield


@pytest.fixture(autouse=True)
def new_states_skip_the_migrations(request):
    """An older state is still migrated, and so is any state of the real program."""
    with pytest.MonkeyPatch.context() as patch:
        if not request.node.get_closest_marker("real_migrations"):
            patch.setattr(Database, "_convert", quick_schema.convert)
        yield


@pytest.fixture(scope="session")
def account_on():
    """`account_on("quota")` is a fresh account on that variant, which is started once."""
    required = os.environ.get("ENVOYD_REQUIRE_SERVERS") == "1"
    with ExitStack() as running:

        @cache
        def started(variant):
            return running.enter_context(server_for(variant))

        def account_on(variant=None):
            try:
                return started(variant or "dovecot").account()
            except ServerMissing as missing:
                if required:
                    pytest.fail(str(missing))
                if variant is None:
                    return account_on("pymap")
                pytest.skip(str(missing))

        yield account_on


@pytest.fixture
def any_server(request, account_on):
    """Runs the test on each main variant. `server`, `user` and `relay` follow it."""
    return account_on(request.param)


@pytest.fixture
def server(request, account_on):
    """An account on Dovecot, else on pymap; or on the variant that the test asks for:

    @pytest.mark.variant("no-move", "prefix")
    """
    if "any_server" in request.fixturenames:
        return request.getfixturevalue("any_server")
    return account_on(getattr(request, "param", None))


def _keep_scratch_files_in_memory():
    """Syncing states and mailboxes to a disk is slow. A container's /dev/shm is too small."""
    if "TMPDIR" not in os.environ and os.access("/dev/shm", os.W_OK):
        memory = os.statvfs("/dev/shm")
        if memory.f_bavail * memory.f_frsize > 2**31 and not memory.f_flag & os.ST_NOEXEC:
            os.environ["TMPDIR"] = tempfile.tempdir = "/dev/shm"


def pytest_configure(config):
    _keep_scratch_files_in_memory()
    config.addinivalue_line("markers", "variant(*names): run with `server` on each of these")
    config.addinivalue_line("markers", "on_gmail_too: run on the imitation of Gmail as well")
    config.addinivalue_line("markers", "api(*names): run with `stage` through each of these APIs")
    config.addinivalue_line("markers", "real_migrations: a new state goes through each of them")
    config.addinivalue_line("markers", "sweep: left to `make sweeps`")


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    whole_runs = (item for item in items if {"account_on", "model"} <= set(item.fixturenames))
    sweep_further_cases(whole_runs)


def pytest_collection_finish():
    """All that has been imported stays, so the garbage collector need not go through it."""
    gc.freeze()
    startup.collect_less_often()


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker
    gmail = ["gmail"] if marker("on_gmail_too") else []
    if "any_server" in metafunc.fixturenames:
        quick = [*_quick_variants(metafunc), *gmail]
        metafunc.parametrize("any_server", swept(MAIN_VARIANTS + gmail, but=quick), indirect=True)
    elif marker("variant") or gmail:
        variants = marker("variant").args if marker("variant") else [None]
        quick = [name for name in variants if name not in OTHER_PROGRAMS] or variants[:1]
        cases = swept([*variants, *gmail], but=[*quick, *gmail])
        metafunc.parametrize("server", cases, indirect=True)


def _quick_variants(test):
    """Where `make test` runs an `any_server` test. For whole runs of Envoy, they take turns."""
    if not dovecot.program():
        return ["pymap"]
    if "envoy" not in test.fixturenames:
        return DOVECOTS
    return [DOVECOTS[zlib.crc32(test.function.__name__.encode()) % len(DOVECOTS)]]


@pytest.fixture
def user(server):
    user = user_of(server)
    yield user
    user.close()


@pytest.fixture
def relay(server):
    """A link to `server` that can be made to fail. Connect to `relay.account`."""
    with Relay(server) as relay:
        yield relay


@pytest.fixture(scope="session")
def test_data(tmp_path_factory):
    """`test_data("real-mail")` is the folder into which that archive is unpacked."""

    @cache
    def unpacked(name):
        folder = os.environ.get("ENVOYD_TEST_DATA")
        archive = Path(folder or "", name.removesuffix(".tar.xz") + ".tar.xz")
        if not (folder and archive.exists()):
            pytest.skip(f"ENVOYD_TEST_DATA does not name a folder that holds {archive.name}")
        target = tmp_path_factory.mktemp("data")
        with tarfile.open(archive) as contents:
            # Debian 12 has Python 3.11.2, and filters came with 3.11.4.
            contents.extraction_filter = getattr(tarfile, "data_filter", None)
            contents.extractall(target)
        return target

    return unpacked
