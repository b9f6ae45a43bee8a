"""rediss://, which needs a hiredis with TLS. A build without it must say so."""

import socket
import subprocess
from contextlib import ExitStack

import pytest

from harness import BIN, need, run, start, wait_until

HAS_TLS = "libhiredis_ssl" in subprocess.getoutput(f"ldd {BIN}/relight-dispatcher")


def certificate(folder, name):
    """A self-signed one for 127.0.0.1, and its key."""
    paths = folder / f"{name}.pem", folder / f"{name}.key"
    request = ["req", "-x509", "-nodes", "-newkey", "ed25519", "-subj", f"/CN={name}"]
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    run(need("openssl"), *request, *names, "-out", paths[0], "-keyout", paths[1])
    return paths


@pytest.mark.skipif(HAS_TLS, reason="this build has TLS")
def test_a_build_without_tls_refuses_the_url(tmp_path):
    flags = [f"--listen=unix:{tmp_path}/socket", "--redis=rediss://127.0.0.1"]
    result = run("relight-dispatcher", *flags, check=False)
    assert result.returncode == 1
    assert "rediss:// needs a build against hiredis" in result.stderr


@pytest.mark.skipif(not HAS_TLS, reason="this build's hiredis has no TLS")
@pytest.mark.parametrize(
    ("host", "trusted", "expected"),
    [
        ("127.0.0.1", "server", "leading, in epoch"),
        ("localhost", "server", "its certificate is refused: hostname mismatch"),
        ("127.0.0.1", "other", "its certificate is refused: self-signed"),
    ],
)
def test_only_a_trusted_certificate_for_that_host_will_do(tmp_path, host, trusted, expected):
    pem, key = certificate(tmp_path, "server")
    certificate(tmp_path, "other")
    log = tmp_path / "log"
    with ExitStack() as stack:
        reserved = stack.enter_context(socket.socket())
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        tls = ["--tls-port", port, "--tls-cert-file", pem, "--tls-key-file", key]
        plain = ["--port", 0, "--bind", "127.0.0.1", "--save", "", "--requirepass", "secret"]
        flags = [
            f"--listen=unix:{tmp_path}/socket",
            f"--redis=rediss://:secret@{host}:{port}",
            f"--redis-ca-file={tmp_path}/{trusted}.pem",
        ]
        for process in (
            start(need("redis-server"), *plain, *tls, "--tls-auth-clients", "no"),
            start("relight-dispatcher", *flags, stderr=stack.enter_context(log.open("w"))),
        ):
            stack.enter_context(process)
            stack.callback(process.kill)
        wait_until(lambda: expected in log.read_text(), expected)
