"""What every service has: help, a version, probes, metrics and logs."""

import json
import re
import socket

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


def test_alone_it_is_healthy_but_not_ready_and_stops_on_request(tmp_path, role):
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
        }
        service = start(f"relight-{role}", env=env, stderr=stderr)
        try:
            wait_until(lambda: nothing.removeprefix("unix:") in log.read_text(), "its complaint")
            assert http_get(env["RELIGHT_HTTP"], "/healthz")[0] == 200
            assert http_get(env["RELIGHT_HTTP"], "/readyz")[0] == 503
        finally:
            service.terminate()
            finish(service)
    assert {json.loads(line)["service"] for line in log.read_text().splitlines()} == {role}
