"""Type variables and aliases that the package's annotations share."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")
K = TypeVar("K")
V = TypeVar("V")
W = TypeVar("W")

PathName = str | os.PathLike[str]
PartitionFunc = Callable[[Any], int]

#: One link of a pipeline, `(function, arguments, indexed)`. A task calls
#: `function(*arguments, records)`, with the partition's index before `records` if `indexed`.
Step = tuple[Callable[..., Any], tuple[Any, ...], bool]

#: A function, and the arguments that follow those that its caller supplies.
Call = tuple[Callable[..., Any], tuple[Any, ...]]
