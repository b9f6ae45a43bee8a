"""The one form that the functions of every Python version are translated to."""

from typing import NamedTuple

#: From 0, a variable: the function's locals, and then its stack. Below 0, a constant.
Register = int
NO_LABEL = -1


class Refusal(Exception):
    """Says why a function stays with the interpreter."""

    def __init__(self, reason: str, file: str = "", line: int | None = None) -> None:
        super().__init__(f"{file}:{line}: {reason}" if file else reason)


class Instruction(NamedTuple):
    """`operation` names a row of the table in runtime/operations.cpp."""

    operation: str
    result: Register
    operands: tuple[Register, ...]
    #: What else the operation needs: a number, a name, or the names of keyword arguments.
    detail: object
    target: int
    handler: int
    #: The place in the bytecode and in the source, for tracebacks.
    offset: int
    line: int
    #: Of a call: see handlers.silent_clause.
    silent_clause: tuple[str, ...] | None = None


class Function(NamedTuple):
    """As compiler::Function in libs/compiler."""

    variables: int
    locals: int
    globals: Register
    constants: list[object]
    instructions: list[Instruction]
