"""The script that an executor starts: `python _boot.py VERSION COMPILE`.

It lies beside the rest that _program.py ships.
Any Python must get as far as the version check, so this file uses no recent syntax.
"""

import gc
import marshal
import mmap
import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType


class Bundle:
    """Imports the driver's own copies of relight and cloudpickle, which come compiled.

    Most workers need few of the modules, so each is read only when it is imported.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        # Mapped, so that imports still work if something cleans the folder.
        with open(os.path.join(folder, "modules"), "rb") as file:
            self._data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        self._modules = marshal.loads(self._data[int.from_bytes(self._data[-8:], "little") :])

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec|None":
        if name not in self._modules:
            return None
        spec = ModuleSpec(name, self)  # type: ignore[arg-type]
        if self._modules[name][0]:
            spec.submodule_search_locations = [os.path.join(self._folder, *name.split("."))]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        _, offset, size = self._modules[module.__name__]
        code = marshal.loads(self._data[offset : offset + size])
        module.__file__ = code.co_filename
        if module.__name__ == "relight":  # Before any module can use None as a key.
            import_module("relight._native").fix_hash_of_none()
        exec(code, vars(module))


def main() -> int:
    version = ".".join(map(str, sys.version_info[:2]))
    if version != sys.argv[1]:
        sys.exit(
            f"the driver runs Python {sys.argv[1]}, but this executor has Python {version} "
            f"({sys.executable}): install the same version, or name it in PYSPARK_PYTHON"
        )
    gc.disable()  # Imports leave no garbage, and looking for it slows the start.
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.meta_path.insert(0, Bundle(folder))
    sys.path[:] = [entry for entry in sys.path if entry != folder]

    from relight import _alias, _forks, _native, _worker, files

    if "--as-pyspark" in sys.argv:
        _alias.install()
    _forks.leave_server(folder)
    # Where executors share the driver's files, they find its modules too, after their own.
    driver_path = os.environ.pop(_native.driver_path_variable).split(os.pathsep)
    sys.path += [entry for entry in driver_path if entry not in sys.path]
    if shipped := os.environ.get(files.SHIPPED_FOLDER):
        sys.path.insert(1, shipped)
    return _worker.main(sys.argv[2])


if __name__ == "__main__":
    sys.exit(main())
