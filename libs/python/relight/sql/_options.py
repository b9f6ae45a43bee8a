"""The options of a reader or a writer."""

from collections.abc import Callable, Collection
from typing import Any, Self

from relight._jvm import setting_text
from relight._settings import parse_switch
from relight._types import T
from relight._unsupported import RefusesTheRest
from relight.errors import NotSupportedError


class Options:
    """As in Spark, names are in any case, and one that nothing asks for is ignored."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def update(self, values: dict[str, Any]) -> None:
        """None leaves an option as it is."""
        for name, value in values.items():
            if value is None:
                continue
            if name.lower().startswith("fs."):
                raise NotSupportedError(
                    f"the option {name} is not supported: give it to the session, "
                    f"as spark.hadoop.{name}"
                )
            if name.lower().startswith(("parquet.crypto.", "parquet.encryption.")):
                raise NotSupportedError(
                    f"the option {name} is not supported: Parquet files are not encrypted"
                )
            self._values[name.lower()] = setting_text(value)

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._values

    def text(self, name: str, default: str = "") -> str:
        return self._values.get(name.lower(), default)

    def parsed(self, name: str, parse: Callable[[str], T], default: str) -> T:
        try:
            return parse(self.text(name, default))
        except (ValueError, LookupError) as error:
            raise ValueError(f"{name} cannot be {self.text(name, default)!r}: {error}") from None

    def is_on(self, name: str, default: bool = False) -> bool:
        return self.parsed(name, lambda text: parse_switch(text.strip()), setting_text(default))

    def choice(self, name: str, choices: Collection[str], default: str) -> str:
        """One of `choices`, which are in lower case."""
        if (value := self.text(name, default)).lower() not in choices:
            raise ValueError(f"{name} cannot be {value!r}: it must be one of {', '.join(choices)}")
        return value.lower()

    def refuse(self, name: str, *harmless_values: str) -> None:
        """For an option that would change the result."""
        if name in self and self.text(name).lower() not in map(str.lower, harmless_values):
            raise NotSupportedError(f"the option {name}={self.text(name)} is not supported")


class HasOptions(RefusesTheRest):
    """What a reader and a writer have in common."""

    def __init__(self, default_format: str) -> None:
        self._format = default_format
        self._options = Options()

    def format(self, source: str) -> Self:
        self._format = source
        return self

    def option(self, key: str, value: Any) -> Self:
        return self.options(**{key: value})

    def options(self, **options: Any) -> Self:
        self._options.update(options)
        return self


def format_named(source: str, owner: str) -> str:
    """One of the four formats, which may go by the name of a Java package."""
    name = (
        source.lower().removeprefix("org.apache.spark.sql.").removeprefix("com.databricks.spark.")
    )
    if name not in ("parquet", "csv", "json", "text"):
        raise NotSupportedError(
            f"{owner}.format({source!r}) is not supported: Relight has parquet, csv, json and text"
        )
    return name


def listed(arguments: tuple[Any, ...]) -> list[Any]:
    """PySpark takes several columns as arguments of their own, or as one list."""
    is_list = len(arguments) == 1 and isinstance(arguments[0], list | tuple)
    return list(arguments[0] if is_list else arguments)
