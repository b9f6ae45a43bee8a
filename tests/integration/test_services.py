"""What every service has: help, a version, probes, metrics and logs."""

import ctypes
import json
import os
import re
import socket
from contextlib import contextmanager

import pytest

from harness import finish, http_get, metrics, run, start, wait_until

ROLES = ["planner", "dispatcher", "executor"]
pytestmark = pytest.mark.parametrize("role", ROLES)


def test_help_and_version(role):
    assert "--http" in run(f"relight-{role}", "--help").stdout
    assert re.fullmatch(rf"relight-{role} [\d.]+\n", run(f"relight-{role}", "--version").stdout)


def test_probes_and_metrics(cluster, role):
    address = cluster.services(role)[0]["http"]
    assert http_get(address, "/healthz")[0] == 200
    assert http_get(address, "/readyz")[0] == 200
    assert http_get(address, "/nothing")[0] == 404
    series = metrics(address)
    assert series["process_resident_memory_bytes"] > 0
    assert any(name.startswith(f"relight_{role}_") for name in series)


@contextmanager
def alone(tmp_path, role):
    """A service with no peers, and its HTTP address. It must stop on request."""
    nothing = f"unix:{tmp_path}/nothing"
    log = tmp_path / "log"
    with socket.socket() as reserved, log.open("w") as stderr:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        env = {
            "RELIGHT_LISTEN": f"unix:{tmp_path}/socket",
            "RELIGHT_HTTP": f"127.0.0.1:{port}",
            "RELIGHT_REDIS": nothing,
            "RELIGHT_DISPATCHER": nothing,
            "RELIGHT_DIR": str(tmp_path / "blocks"),
            "RELIGHT_LOG_FORMAT": "json",
            "RELIGHT_STALL_TIME": "2s",
        }
        service = start(f"relight-{role}", env=env, stderr=stderr)
        try:
            wait_until(lambda: nothing.removeprefix("unix:") in log.read_text(), "its complaint")
            yield service, env["RELIGHT_HTTP"]
        finally:
            service.terminate()
            finish(service)


def test_a_main_loop_that_hangs_fails_the_health_check(tmp_path, role):
    seize, interrupt, detach = 0x4206, 0x4207, 17  # Unlike SIGSTOP, ptrace can stop one thread.
    ptrace = ctypes.CDLL(None).ptrace
    with alone(tmp_path, role) as (service, address):
        assert ptrace(seize, service.pid, None, None) == 0
        ptrace(interrupt, service.pid, None, None)
        os.waitpid(service.pid, 0)
        wait_until(lambda: http_get(address, "/healthz")[0] == 503, "the stall to show")
        ptrace(detach, service.pid, None, None)
        wait_until(lambda: http_get(address, "/healthz")[0] == 200, "the loop to run again")


def test_alone_it_is_healthy_but_not_ready_and_stops_on_request(tmp_path, role):
    with alone(tmp_path, role) as (_, address):
        wait_until(lambda: http_get(address, "/healthz")[0] == 200, "it to be healthy")
        assert http_get(address, "/readyz")[0] == 503
    lines = (tmp_path / "log").read_text().splitlines()
    assert {json.loads(line)["service"] for line in lines} == {role}
