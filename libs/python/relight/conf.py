"""Settings, under Spark's names."""

import os
from collections.abc import Iterable
from typing import Any, Self, overload

EXECUTOR_ENV = "spark.executorEnv."


def _submitted() -> dict[str, str]:
    """What `relight submit` was told: a line of KEY=VALUE for each setting."""
    lines = os.environ.get("RELIGHT_SPARK_CONF", "").split("\n")
    return {key: value for key, _, value in (line.partition("=") for line in lines if line)}


#: Stands for the JVM's system properties, which every new SparkConf starts from.
system_properties = _submitted()


class SparkConf:
    """Keys and values, all strings. A context takes a copy when it starts."""

    def __init__(self, loadDefaults: bool = True, _jvm: Any = None, _jconf: Any = None) -> None:
        defaults = system_properties if loadDefaults else {}
        self._values = {key: value for key, value in defaults.items() if key.startswith("spark.")}

    def set(self, key: str, value: object) -> Self:
        self._values[key] = str(value)
        return self

    def setIfMissing(self, key: str, value: object) -> Self:
        return self if self.contains(key) else self.set(key, value)

    def setMaster(self, value: str) -> Self:
        """`local`, `local[N]` or `local[*]` for an embedded cluster, or `relight://HOST:PORT`."""
        return self.set("spark.master", value)

    def setAppName(self, value: str) -> Self:
        return self.set("spark.app.name", value)

    def setSparkHome(self, value: str) -> Self:
        return self.set("spark.home", value)

    def setExecutorEnv(
        self,
        key: str | None = None,
        value: str | None = None,
        pairs: Iterable[tuple[str, str]] | None = None,
    ) -> Self:
        """Sets one environment variable of the workers, or with `pairs` several."""
        if key is not None and pairs is None:
            return self.set(EXECUTOR_ENV + key, value)
        if key is None and pairs is not None:
            return self.setAll((EXECUTOR_ENV + name, text) for name, text in pairs)
        raise RuntimeError("setExecutorEnv takes either a key and a value, or a list of pairs")

    def setAll(self, pairs: Iterable[tuple[str, object]]) -> Self:
        for key, value in pairs:
            self.set(key, value)
        return self

    @overload
    def get(self, key: str, defaultValue: None = None) -> str | None: ...
    @overload
    def get(self, key: str, defaultValue: str) -> str: ...
    def get(self, key: str, defaultValue: str | None = None) -> str | None:
        return self._values.get(key, defaultValue)

    def getAll(self) -> list[tuple[str, str]]:
        return list(self._values.items())

    def contains(self, key: str) -> bool:
        return key in self._values

    def toDebugString(self) -> str:
        return "\n".join(f"{key}={value}" for key, value in sorted(self._values.items()))
