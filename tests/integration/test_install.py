"""An installed Relight, used from outside the checkout with no variable set."""

import shutil
from pathlib import Path
from subprocess import DEVNULL

import pytest

from harness import BUILD, ROOT, need, run

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after it was installed, to a path with a space."""
    folder = tmp_path_factory.mktemp("install")
    run(need("cmake"), "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "the prefix")


def test_an_outside_project_finds_the_library_and_the_services(prefix, tmp_path):
    project = shutil.copytree(HERE / "outside", tmp_path / "project")
    shutil.copy(ROOT / "examples/wordcount.cpp", project)
    run(need("cmake"), "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run(need("cmake"), "--build", project / "build", timeout=600)
    (tmp_path / "text").write_text("b a b\n")
    for program in (project / "build/wordcount", prefix / "bin/relight-example-wordcount"):
        assert run(program, tmp_path / "text").stdout == "2\tb\n1\ta\n"


def test_the_installed_command_runs_a_python_driver(prefix):
    assert (
        run(prefix / "bin/relight", "submit", HERE / "drivers/linger.py", stdin=DEVNULL).stdout
        == "42\n"
    )


def test_nothing_installed_points_back_at_the_checkout(prefix):
    configuration = list(prefix.rglob("*.cmake"))
    assert configuration
    assert [path for path in configuration if str(ROOT) in path.read_text()] == []
