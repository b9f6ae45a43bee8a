"""Makes `import pyspark` give Relight. Only the `relight` command and findspark ask for this."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from relight._unsupported import stand_in
from relight.errors import Error

#: The release of PySpark whose behaviour Relight follows.
SPARK_VERSION = "4.1.2"

_SAME_NAME = (
    "accumulators broadcast conf context errors files profiler rdd resultiterable serializers sql "
    "sql.column sql.conf sql.dataframe sql.functions sql.types statcounter status storagelevel "
    "resource taskcontext util"
)
_COUNTERPARTS = {
    "findspark": "relight.findspark",
    "pyspark": "relight",
    "pyspark.cloudpickle": "cloudpickle",
    "pyspark.errors.exceptions.base": "relight.errors",
    "pyspark.errors.exceptions.captured": "relight.errors",
    "pyspark.resource.information": "relight.resource",
    "pyspark.resource.profile": "relight.resource",
    "pyspark.resource.requests": "relight.resource",
    "pyspark.sql.context": "relight.sql",
    "pyspark.sql.readwriter": "relight.sql",
    "pyspark.sql.session": "relight.sql",
    "pyspark.sql.utils": "relight.errors",
    **{f"pyspark.{name}": f"relight.{name}" for name in _SAME_NAME.split()},
    **{f"pyspark.core.{name}": f"relight.{name}" for name in _SAME_NAME.split()},
}
_EXTRAS: dict[str, dict[str, Any]] = {
    "pyspark": {"__version__": SPARK_VERSION},
    "pyspark.version": {"__version__": SPARK_VERSION},
    "py4j.protocol": {"Py4JError": Error, "Py4JJavaError": Error},
}


class _Alias:
    """A finder and loader. Whatever Relight lacks can be imported, and is refused when used."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] in ("pyspark", "py4j", "findspark"):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        def missing(name: str) -> Any:
            full_name = f"{module.__name__}.{name}"
            if name.startswith("_"):
                raise AttributeError(f"{full_name} is not part of Relight")
            if full_name in _COUNTERPARTS or full_name in (*_EXTRAS, "pyspark.core"):
                return importlib.import_module(full_name)
            if full_name in ("pyspark.SQLContext", "pyspark.HiveContext"):
                return getattr(importlib.import_module("relight.sql"), name)
            return stand_in(full_name)

        members = vars(module)
        if counterpart := _COUNTERPARTS.get(module.__name__):
            for name, value in vars(importlib.import_module(counterpart)).items():
                is_hidden = name.startswith("__") or type(value) is ModuleType
                if name in ("__all__", "__file__") or not is_hidden:
                    members[name] = value
        members.update(_EXTRAS.get(module.__name__, {}), __getattr__=missing)


def is_installed() -> bool:
    return any(isinstance(finder, _Alias) for finder in sys.meta_path)


def install() -> None:
    sys.meta_path.insert(0, _Alias())
