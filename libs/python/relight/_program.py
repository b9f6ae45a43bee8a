"""Ships this package with the application, so that an executor needs only a Python."""

import marshal
import os
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from itertools import chain
from typing import IO

import cloudpickle

from relight import _alias, _native
from relight._settings import compile_mode
from relight.conf import SparkConf
from relight.files import Shipped

PYTHON_VERSION = ".".join(map(str, sys.version_info[:2]))

_PACKAGE = os.path.dirname(__file__)
#: The library that makes machine code. It travels with the application.
COMPILER = os.path.join(os.path.dirname(_native.__file__), "librelight-compiler.so")


def _compiled(package: str, folder: str) -> Iterator[tuple[str, bool, bytes]]:
    """Each module's name, whether it is a package, and its code."""
    for file in sorted(os.listdir(folder)):
        path = os.path.join(folder, file)
        if file.endswith(".py"):
            is_package = file == "__init__.py"
            name = package if is_package else f"{package}.{file.removesuffix('.py')}"
            # Freshly compiled code marshals to other bytes than code from a .pyc file. The round
            # trip evens that out, or named checkpoints would take a second run for another program.
            code = marshal.loads(marshal.dumps(SourceFileLoader(name, path).get_code(name)))
            yield name, is_package, marshal.dumps(code)
        elif os.path.exists(os.path.join(path, "__init__.py")):
            yield from _compiled(f"{package}.{file}", path)


def _write_bundle(file: IO[bytes]) -> None:
    """For _boot.Bundle: the code of each module, then an index, and last where that begins."""
    modules = chain(
        _compiled("relight", _PACKAGE),
        _compiled("cloudpickle", os.path.dirname(cloudpickle.__file__)),
    )
    index = {
        name: (is_package, file.tell(), file.write(code)) for name, is_package, code in modules
    }
    file.write(marshal.dumps(index) + file.tell().to_bytes(8, "little"))
    file.flush()


def worker_variables(chosen: dict[str, str]) -> dict[str, str]:
    """The `chosen` environment variables of workers, with a seed for hashing strings."""
    seed = os.environ.get("PYTHONHASHSEED", "")
    variables = {"PYTHONHASHSEED": seed if seed.isdigit() else "0", **chosen}
    if not variables["PYTHONHASHSEED"].isdigit():
        raise ValueError("the workers' PYTHONHASHSEED must be a number, or equal keys cannot meet")
    return variables


def _environment(variables: dict[str, str]) -> list[str]:
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    variables = {_native.driver_path_variable: path, **variables}
    return [f"{name}={value}" for name, value in variables.items()]


def _chosen_python(conf: SparkConf, shipped: list[Shipped]) -> str | None:
    """The workers' interpreter, if the user has named one. It may lie in one of --archives."""
    chosen = conf.get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON")
    if not chosen or "/" not in chosen:
        return chosen
    relative = os.path.normpath(chosen)
    is_shipped = any(relative.partition("/")[0] == file.name for file in shipped)
    return "{app}/files/" + relative if is_shipped else chosen


def open_session(
    conf: SparkConf, settings: _native.Settings, variables: dict[str, str], shipped: list[Shipped]
) -> _native.Session:
    import tempfile  # Not above, since workers import this module too.

    chosen = _chosen_python(conf, shipped)
    # Where an embedded cluster's programs are in a build tree, and in an installation or a venv.
    settings.program_directories = [
        os.path.normpath(os.path.join(_PACKAGE, folder))
        for folder in ("../../bin", "../../../../bin")
    ]
    libraries = filter(os.path.exists, (_native.__file__, COMPILER))
    with tempfile.TemporaryFile() as bundle:
        _write_bundle(bundle)
        return _native.Session(
            settings,
            files=[
                ("_boot.py", os.path.join(_PACKAGE, "_boot.py")),
                ("modules", f"/proc/self/fd/{bundle.fileno()}"),
                *((f"relight/{os.path.basename(path)}", path) for path in libraries),
                *((file.program_name, file.path) for file in shipped),
            ],
            extension=_native.__file__,
            launchers=[chosen]
            if chosen
            else [sys.executable, f"python{PYTHON_VERSION}", "python3"],
            arguments=[
                "{app}/_boot.py",
                PYTHON_VERSION,
                compile_mode(conf),
                *(["--as-pyspark"] * _alias.is_installed()),
            ],
            environment=_environment(variables),
            interactive=bool(sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules,
        )
