"""The shell, modules, notebooks, and an embedded cluster on a hardened machine."""

import os
import pty
import subprocess
import sys

import pytest

from harness import BIN, BUILD, need, run

NOTEBOOK = """
import os
os.environ["PYSPARK_SUBMIT_ARGS"] = "--packages a:b:1 --name mine -c spark.x=y pyspark-shell"
import findspark
findspark.init("/opt/spark")
from pyspark import SparkContext
sc = SparkContext()
squares = sc.range(5).map(lambda n: n * n)
print(sc.appName, sc.getConf().get("spark.x"), sc.master[:7], squares.sum())
"""


def shell_with_input(cluster, text, *flags, **options):
    shell = cluster.start("relight", "shell", *flags, stdin=subprocess.PIPE, **options)
    stdout, stderr = shell.communicate(text, timeout=120)
    return shell.returncode, stdout, stderr


def test_the_shell_runs_its_input(cluster):
    text = """if True:
        from pyspark import StorageLevel

        def square(n):
            return n * n

        print(sc.appName, spark.sparkContext is sc, sc.range(5).map(square).sum())
        1 / 0
    """
    status, stdout, stderr = shell_with_input(cluster, text, "--name", "mine")
    assert (status, stdout) == (1, "mine True 30\n")
    assert "ZeroDivisionError" in stderr


def test_the_shell_on_a_terminal_outlives_an_error(cluster, script):
    own = script("LIMIT = sc.range(5).count()", "startup.py")
    keyboard, terminal = pty.openpty()
    shell = cluster.start("relight", "shell", stdin=terminal, env={"PYTHONSTARTUP": str(own)})
    os.write(keyboard, b"1 / 0\nsc.range(LIMIT).map(lambda n: n * n).sum()\nexit()\n")
    stdout, stderr = shell.communicate(timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert "`sc` is the SparkContext" in stdout
    assert "30\n" in stdout
    assert "ZeroDivisionError" in stderr


def test_the_shell_starts_the_front_end_that_pyspark_would(cluster, tmp_path):
    pytest.importorskip("IPython")
    (ipython := tmp_path / "ipython").write_text(
        f'#!/bin/sh\nexec {sys.executable} -m IPython "$@"'
    )
    ipython.chmod(0o700)
    env = {
        "PYSPARK_DRIVER_PYTHON": str(ipython),
        "PYSPARK_DRIVER_PYTHON_OPTS": "--no-banner --simple-prompt",
        "IPYTHONDIR": str(tmp_path),
    }
    text = "print(get_ipython() is not None, sc.range(5).map(lambda n: n * n).sum())\n"
    assert "True 30\n" in shell_with_input(cluster, text, env=env)[1]


def test_a_module_runs_with_its_arguments_and_status(cluster, script, tmp_path):
    tests = """
        import pytest
        from pyspark.sql import SparkSession

        @pytest.fixture(scope="session")
        def sc():
            return SparkSession.builder.getOrCreate().sparkContext

        def square(n):
            assert n >= 0
            return n * n

        def test_right(sc):
            assert (sc.appName, sc.range(5).map(square).sum()) == ("pytest", 30)

        def test_wrong(sc):
            assert sc.range(5).count() == 4
    """
    script(tests, "test_job.py")
    command = ["relight", "submit", "--queue", "q", "-m", "pytest", "-v", "-c", os.devnull]
    ended = cluster.run(
        *command, "-p", "no:cacheprovider", "test_job.py", cwd=tmp_path, check=False
    )
    assert ended.returncode == 1
    assert "test_right PASSED" in ended.stdout
    assert "test_wrong FAILED" in ended.stdout


def test_a_notebook_runs_unedited_in_the_kernel(cluster, tmp_path, monkeypatch):
    pytest.importorskip("ipykernel")
    from jupyter_client.manager import run_kernel

    for name in ("JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    cluster.run("relight", "kernel")
    printed = []
    with run_kernel(kernel_name="relight") as kernel:
        for cell in (NOTEBOOK, "sc.range(1).foreach(lambda _: print('from a task'))"):
            reply = kernel.execute_interactive(cell, output_hook=printed.append, timeout=120)
            assert reply["content"]["status"] == "ok", reply
    text = "".join(message["content"].get("text", "") for message in printed)
    assert "mine y relight 30\n" in text
    assert "from a task" in text


def test_a_kernel_for_all_users_warns_of_a_key_that_they_cannot_read(cluster, tmp_path):
    pytest.importorskip("ipykernel")
    command = ("relight", "kernel", "--jupyter-prefix", tmp_path)
    assert "Only its owner can read" in cluster.run(*command).stderr
    (tmp_path / "key").touch()
    (tmp_path / "key").chmod(0o640)
    assert "Only its owner" not in cluster.run(*command, "--key-file", tmp_path / "key").stderr


def test_any_python_can_ask_for_relight_as_pyspark(cluster):
    code = NOTEBOOK.replace("import findspark", "from relight import findspark")
    env = {"PYTHONPATH": str(BUILD / "python")}
    assert cluster.run(sys.executable, "-c", code, env=env).stdout == "mine y relight 30\n"


@pytest.mark.parametrize("language", ["python", "cpp"])
def test_an_embedded_cluster_works_where_tmpdir_is_noexec(script, tmp_path, language):
    namespace = (need("unshare"), "--map-root-user", "--mount", "sh", "-c")
    if run(*namespace, "true", check=False).returncode != 0:
        pytest.skip("unprivileged namespaces are not allowed")
    program = script("from pyspark import SparkContext\nprint(1, SparkContext().range(5).sum())")
    text = script("10", "text")
    command = {
        "python": [BIN / "relight", "submit", program],
        "cpp": [BIN / "relight-example-wordcount", text],
    }[language]
    (tmp_path / "tmp").mkdir()
    hardened = """
        set -e; mount -t tmpfs -o noexec none "$TMPDIR"; mount -t tmpfs none /var/tmp
        "$0" "$@"; find "$TMPDIR" /var/tmp -mindepth 1
    """
    printed = run(*namespace, hardened, *command, env={"TMPDIR": str(tmp_path / "tmp")}).stdout
    assert printed.split() == ["1", "10"]
