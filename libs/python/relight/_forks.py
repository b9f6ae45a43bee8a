"""Leaves a copy of a worker that has just started, from which the executor forks the next ones."""

import os
import site
import sys
from collections.abc import Iterator
from contextlib import suppress

from relight import _native
from relight._module_versions import is_site_path, is_standard_path

#: The worker's own modules, and those with which packaging tools adjust imports at every start.
_ORDINARY = ("__main__", "relight", "cloudpickle", "_distutils_hack", "_virtualenv", "__editable__")


def _startup_modules() -> dict[str, str]:
    """The file of each module that .pth files or sitecustomize have loaded."""
    files = {name: getattr(it, "__file__", None) for name, it in sys.modules.copy().items()}
    return {
        name: path
        for name, path in files.items()
        if isinstance(path, str) and not name.startswith(_ORDINARY) and not is_standard_path(path)
    }


def _entries(folder: str) -> list[str]:
    with suppress(OSError):
        return [os.path.join(folder, name) for name in os.listdir(folder)]
    return []


def _sources(program_folder: str) -> Iterator[str]:
    """What a new interpreter would read again: its program, and what makes up its import path."""
    yield sys.executable
    yield getattr(sys.modules.get("sitecustomize"), "__file__", None) or ""
    if loaded := _startup_modules():
        yield from loaded.values()
        # Such modules commonly read their settings from files like .env and .coveragerc.
        yield from filter(os.path.isfile, (it for it in _entries(".") if it.startswith("./.")))
    for entry in _entries(program_folder):
        yield from _entries(entry) if os.path.isdir(entry) else [entry]
    for folder in {*sys.path, *site.getsitepackages(), site.getusersitepackages()}:
        yield folder
        if is_site_path(folder):
            yield from (path for path in _entries(folder) if path.endswith(".pth"))


def leave_server(program_folder: str) -> None:
    """Does so if the executor has asked for it. This returns in every worker that is forked."""
    executor = os.environ.pop(_native.fork_variable, None)
    if executor is None:
        return
    loaded = _startup_modules().values()
    sys.stdout.flush()
    sys.stderr.flush()
    driver_path = _native.leave_fork_server(
        int(executor),
        can_fork=not any(path.endswith(".so") for path in loaded),
        any_directory=not loaded,
        sources=lambda: [os.fsencode(path) for path in _sources(program_folder)],
    )
    if driver_path is not None:
        os.environ[_native.driver_path_variable] = os.fsdecode(driver_path)
