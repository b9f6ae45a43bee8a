"""What `relight submit` runs for a Python program: `python -m relight._submit SCRIPT [ARG...]`."""

import os
import sys
from types import ModuleType

from relight import _alias
from relight.conf import system_properties


def main() -> None:
    del sys.argv[0]
    script = os.path.abspath(sys.argv[0])
    shipped = system_properties.get("spark.submit.pyFiles", "").split(",")
    roots = [os.path.dirname(path) if path.endswith(".py") else path for path in shipped if path]
    sys.path[:0] = map(os.path.abspath, [os.path.dirname(script), *roots])
    system_properties.setdefault("spark.app.name", os.path.basename(script))
    _alias.install()

    # Unlike runpy, this leaves the script as __main__ for its threads and exit handlers.
    module = ModuleType("__main__")
    module.__file__ = script
    sys.modules[__spec__.name], sys.modules["__main__"] = sys.modules["__main__"], module
    with open(script, "rb") as file:
        code = compile(file.read(), script, "exec")
    exec(code, vars(module))


if __name__ == "__main__":
    main()
