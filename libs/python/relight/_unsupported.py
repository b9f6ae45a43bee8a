"""Stand-ins for what Relight leaves out. They can be imported and named, but not used."""

from typing import Any, NoReturn

from relight.errors import NotSupportedError


def refuse(call: str) -> NoReturn:
    raise NotSupportedError(
        f"{call} is not supported: Relight runs PySpark's RDD API, without a SQL engine, MLlib, "
        "streaming or Hadoop formats other than text. For a DataFrame, go on with .rdd or "
        "mapInArrow"
    )


class _StandIn(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        refuse(cls.__qualname__)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return stand_in(f"{cls.__qualname__}.{name}")


def stand_in(name: str) -> Any:
    """Takes the place of a class, function or method; calling it or a member of it is refused."""
    # Only a subclass of Exception may be named in an `except` clause.
    bases = (Exception,) if name.endswith(("Exception", "Error")) else ()
    return _StandIn(name.rpartition(".")[2], bases, {"__qualname__": name})


class RefusesTheRest:
    """Base of a class that has only a few of the members of PySpark's, and refuses the others."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"{type(self).__name__}.{name}")
