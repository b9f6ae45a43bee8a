"""Rare cases of bytecodes, as functions. The interpreter runs them, so errors are in its words.

Compiled code takes the frame of such a function out of a traceback.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

#: The constant that stands for an unbound variable.
ABSENT = object()


def _define(source: str) -> Any:
    namespace: dict[str, Any] = {}
    exec(compile(source, __file__, "exec"), globals(), namespace)
    return namespace.popitem()[1]


@functools.cache
def unpacker(before: int, after: int | None = None) -> Callable[[Any], tuple[Any, ...]]:
    """Unpacks into so many names. With `after`, there is a starred one between them."""
    names = [f"a{i}," for i in range(before + (0 if after is None else after + 1))]
    targets = [f"*{name}" if i == before else name for i, name in enumerate(names)]
    return _define(f"def f(x):\n ({''.join(targets)}) = x\n return ({''.join(names)})")  # type: ignore[no-any-return]


@functools.cache
def importer(name: str) -> Callable[[ModuleType], Any]:
    """`from module import name`, for a module that lacks the attribute."""
    statement = _define(f"def f():\n from module import {name} as found\n return found").__code__

    def import_from(module: ModuleType) -> Any:
        builtins = {"__import__": lambda *_: module}
        try:
            return FunctionType(statement, {"__builtins__": builtins})()
        except ImportError as error:
            error.__traceback__ = None
            raise

    return import_from


def list_extend(items: list[Any], more: Iterable[Any]) -> None:
    items += [*more]


def set_add(members: set[Any], member: Any) -> None:
    members.add(member)


def update(container: Any, more: Iterable[Any]) -> None:
    container.update(more)


def dict_update(items: dict[Any, Any], more: Any) -> None:
    items.update({**more})


def merge_keywords(function: Any, keywords: dict[str, Any], more: Any) -> None:
    if hasattr(more, "keys") and keywords.keys().isdisjoint(more := {**more}):
        keywords.update(more)
    else:
        function(**keywords, **more)  # This raises before it calls.


def call_starred(function: Any, arguments: Any, keywords: Any = None) -> Any:
    return function(*arguments) if keywords is None else function(*arguments, **keywords)


def raise_exception(exception: Any, cause: Any = ABSENT) -> NoReturn:
    if cause is ABSENT:
        raise exception
    raise exception from cause


def raise_again() -> NoReturn:
    raise


def exception_matches(classes: Any) -> bool:
    """Of the exception that is being handled, for `classes` that the runtime does not take."""
    try:
        raise
    except classes:
        return True
    except BaseException:
        return False


def unbound_local(name: str) -> NoReturn:
    raise UnboundLocalError(
        f"cannot access local variable '{name}' where it is not associated with a value"
    )


def unbound_free(name: str) -> NoReturn:
    raise NameError(
        f"cannot access free variable '{name}' where it is not associated with a value"
        " in enclosing scope",
        name=name,
    )


def unbound_global(name: str) -> NoReturn:
    raise NameError(f"name '{name}' is not defined", name=name)


_CALLERS = (
    lambda f: f(),
    lambda f, a: f(a),
    lambda f, a, b: f(a, b),
    lambda f, a, b, c: f(a, b, c),
    lambda f, /, *a, **k: f(*a, **k),
)


def caller(code: CodeType, namespace: dict[str, Any], line: int, arity: int) -> FunctionType:
    """A function that calls its first argument with the others, and looks like that line of `code`.

    Compiled code has no frames, so `logging` and `warnings` find this one.
    """
    disguised = _CALLERS[arity].__code__.replace(
        co_filename=code.co_filename,
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_firstlineno=line,
    )
    return FunctionType(disguised, namespace)


def without_cells(code: CodeType) -> CodeType:
    """For a frame that never runs: looking at its variables would expect each cell to exist."""
    return code.replace(co_cellvars=(), co_freevars=())


def without_slices(constant: Any) -> Any:
    """From Python 3.14 on a slice can be a constant, which marshal's old formats cannot write."""
    if type(constant) is CodeType:
        return constant.replace(co_consts=without_slices(constant.co_consts))
    if type(constant) is slice:  # No real constant is a list.
        return [constant.start, constant.stop, constant.step]
    return tuple(map(without_slices, constant)) if type(constant) is tuple else constant


def generator(items: Iterable[Any], code: CodeType) -> Any:
    """A real generator in place of a compiled one that Python code has got hold of."""

    def forward() -> Any:
        yield None  # Once it has started, it takes `send` too.
        try:
            for item in items:  # noqa: UP028
                yield item
        except BaseException as error:
            error.__traceback__ = error.__traceback__.tb_next  # type: ignore[union-attr]
            raise  # This adds no line.

    next(made := forward())
    made.__name__, made.__qualname__ = code.co_name, code.co_qualname
    return made


def advanced(iterator: Iterator[Any], taken: int) -> Iterator[Any]:
    next(itertools.islice(iterator, taken, taken), None)
    return iterator


def order_of(keys: tuple[Any, ...], descending: bool) -> list[int]:
    """The places of the keys, as `sorted` would order them."""
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)


def sort_with_keys(items: list[Any], keys: tuple[Any, ...], reverse: bool, changed: bool) -> None:
    """`changed` says that the function which gave the keys has added to the list."""
    rest = iter(keys)

    def key(_: Any) -> Any:
        items.extend([None] * changed)
        return next(rest)

    items.sort(key=key, reverse=reverse)


def checked_length(size: Any) -> int:
    """What `len` makes of the result of a `__len__`."""
    return len(type("Sized", (), {"__len__": lambda _: size})())


def csv_reader(lines: Iterator[str], taken: int, delimiter: str, quote: str) -> Iterator[list[str]]:
    """A reader that has read `taken` lines, and goes on with `lines`."""
    import csv

    padded = itertools.chain(itertools.repeat("", taken), lines)
    return advanced(csv.reader(padded, delimiter=delimiter, quotechar=quote), taken)


def csv_dict_reader(rows: Any, names: Any, line: int) -> Iterator[dict[Any, Any]]:
    """A DictReader that goes on with the reader `rows`."""
    import csv

    made = csv.DictReader((), names)
    made.reader, made.line_num = rows, line
    return made


def resumed_groups(rest: Any, key: Any, read: list[tuple[Any, Any]], has_begun: bool) -> Any:
    """A `groupby` and its present group, which go on with the keys and items in `read`, and then
    with `rest`. If it has begun, the first of those only gives that group its key."""
    keys = []

    def first_items() -> Iterator[Any]:
        for known, item in read:
            keys.append(known)
            yield item

    def key_of(item: Any) -> Any:
        try:
            return keys.pop() if keys else item if key is None else key(item)
        except BaseException as error:
            error.__traceback__ = error.__traceback__.tb_next  # type: ignore[union-attr]
            raise  # This adds no line.

    groups = itertools.groupby(itertools.chain(first_items(), rest), key_of)
    group = next(groups)[1] if has_begun else None
    if group is not None:
        next(group)
    return groups, group


def ended_group() -> Iterator[Any]:
    return list(itertools.groupby([None]))[0][1]  # noqa: RUF015
