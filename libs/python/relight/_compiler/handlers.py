"""Looks ahead at what the handler of an exception will do."""

import itertools

from relight._compiler.bytecode import Bytecode, Handler

#: What an exception passes on its way through `except` clauses that are for other classes.
_EXCEPT_CLAUSES = {
    *("PUSH_EXC_INFO", "LOAD_GLOBAL", "LOAD_ATTR", "LOAD_DEREF", "BUILD_TUPLE", "CHECK_EXC_MATCH"),
    *("COPY", "POP_EXCEPT", "NOP"),
}
#: These can neither fail nor run other code.
_HARMLESS = {"NOP", "POP_TOP", "SWAP", "LOAD_CONST", "STORE_FAST", "BUILD_LIST", "BUILD_TUPLE"}


def notices_closing(
    bytecodes: list[Bytecode], index_of: dict[int, int], handler: Handler | None
) -> bool:
    """Whether a GeneratorExit would run code. Compiled generators are dropped, not closed."""
    index = index_of[handler.target] if handler else None
    while index is not None:
        now = bytecodes[index]
        if now.name == "RERAISE":
            return notices_closing(bytecodes, index_of, now.handler)
        if now.name == "POP_JUMP_IF_FALSE" and bytecodes[index - 1].name == "CHECK_EXC_MATCH":
            index = index_of[now.argument]
        elif now.name in _EXCEPT_CLAUSES and now.argument not in ("BaseException", "GeneratorExit"):
            index += 1
        else:
            return True
    return False


def silent_clause(handler: list[Bytecode], always_bound: set[int]) -> tuple[str, ...] | None:
    """The globals that the handler's first clause names, if nothing in that clause can see the
    exception, as in `except ValueError: return None`. A bare `except` names none."""
    rest = (now for now in handler[1:] if now.name != "NOP")
    names, now = [], next(rest)
    if now.name != "POP_TOP":
        while now.name == "LOAD_GLOBAL":
            names.append(now.argument)
            now = next(rest)
        if (now.name, now.argument) == ("BUILD_TUPLE", len(names)):
            now = next(rest)
        if not names or now.name != "CHECK_EXC_MATCH":
            return None
        _jump, now = next(rest), next(rest)
    if handler[0].name != "PUSH_EXC_INFO" or now.name not in ("POP_TOP", "STORE_FAST"):
        return None
    for each in itertools.takewhile(lambda each: each.name != "POP_EXCEPT", rest):
        is_load = each.name in ("LOAD_FAST", "LOAD_FAST_CHECK") and each.argument in always_bound
        if each.name not in _HARMLESS and not is_load:
            return None
    return tuple(names)
