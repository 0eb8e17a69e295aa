import json
import subprocess
import sys

from tests.support.model_replies import move


def python(program, *arguments):
    command = [sys.executable, "-u", "-c", program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)


def test_the_lines_of_many_accounts_do_not_mix():
    program = """
import structlog, threading
from envoy_daemon.core import logs

def work():
    for _ in range(500):
        structlog.get_logger().info("Filed")

logs.configure()
for _ in range(8):
    threading.Thread(target=work).start()
"""
    lines = python(program).stderr.splitlines()
    assert [json.loads(line)["event"] for line in lines] == ["Filed"] * 4000


def test_a_program_that_embeds_envoy_gets_its_log_and_keeps_its_own(user, envoy, model):
    program = """
import asyncio, logging, sys
from envoy_daemon import load_config, run_once

logging.basicConfig(stream=sys.stdout, format="%(message)s")
assert not asyncio.run(run_once(load_config(sys.argv[1])))
logging.warning("My own")
"""
    user.receives(subject="Invoice 12")
    model.queue(move("Bills"))
    ended = python(program, envoy.config_file)
    assert ended.stdout == "My own\n"
    assert "Filed" in [json.loads(line)["event"] for line in ended.stderr.splitlines()]
