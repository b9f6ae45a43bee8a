"""Keeps track of CPython's stack, whose places become registers, and gathers instructions."""

import enum
import inspect
from collections.abc import Sequence
from types import CodeType

from relight._compiler import bytecode
from relight._compiler.bytecode import Bytecode, Handler
from relight._compiler.form import NO_LABEL, Instruction, Refusal, Register
from relight._compiler.handlers import silent_clause

#: As max_filled_in of runtime/call_sites.hpp.
_MAX_FILLED_IN = 4
_GIVE_BOOLEANS = {"truth", "negate", "is", "is_none", "contains", "exception_matches"}


class Slot(enum.Enum):
    """What a place on the stack holds."""

    VALUE = enum.auto()
    NULL = enum.auto()
    #: The object of the method below it.
    SELF = enum.auto()


class Builder:
    """A translation that is under way."""

    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.bytecodes = list(bytecode.read(code))
        self.index_of = {now.offset: i for i, now in reversed(list(enumerate(self.bytecodes)))}
        self.targets = {target for now in self.bytecodes for target in _targets_of(now)}
        cells = (name for name in code.co_cellvars if name not in code.co_varnames)
        self.names = (*code.co_varnames, *cells, *code.co_freevars)
        starred = (code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).bit_count()
        parameters = range(code.co_argcount + code.co_kwonlyargcount + starred)
        clears = ("DELETE_FAST", "LOAD_FAST_AND_CLEAR")
        deleted = {now.argument for now in self.bytecodes if now.name in clears}
        self.always_bound = set(parameters) - deleted
        # The stack can be deeper than CPython's, by the parts of one bytecode, and a call fills in
        # the arguments that were left out.
        self.scratch = len(self.names) + code.co_stacksize + 3 + _MAX_FILLED_IN
        self.globals = self.scratch + 1
        self.constants: list[object] = []
        self.instructions: list[Instruction] = []
        #: The stack at each block that a jump has reached, and the blocks still to translate.
        self.stacks: dict[int, list[Slot]] = {}
        self.pending: list[int] = []
        self.handlers: dict[Handler, int] = {}
        # These describe the present block.
        self.stack: list[Slot] = []
        self.index = 0
        self.is_open = True
        self.bound: set[Register] = set()
        self.constant_in: dict[Register, Register] = {}

    @property
    def now(self) -> Bytecode:
        return self.bytecodes[self.index]

    def refuse(self, reason: str) -> Refusal:
        return Refusal(reason, self.code.co_filename, self.now.line)

    # The stack.

    def peek(self, depth: int = 1) -> Register:
        return len(self.names) + len(self.stack) - depth

    def pop(self, count: int = 1) -> list[Register]:
        popped = [self.peek(depth) for depth in range(count, 0, -1)]
        del self.stack[len(self.stack) - count :]
        return popped

    def constant(self, value: object) -> Register:
        self.constants.append(value)
        return -len(self.constants)

    # Instructions.

    def emit(
        self,
        operation: str,
        *operands: Register,
        into: Register | None = None,
        detail: object = None,
        target: int = NO_LABEL,
        handler: int = NO_LABEL,
    ) -> None:
        result = self.scratch if into is None else into
        if operation == "label":
            self.constant_in.clear()
        self.constant_in[result] = (
            operands[0] if operation == "move" and operands[0] < 0 else result
        )
        place = self.now.offset, self.now.line
        self.instructions.append(
            Instruction(operation, result, operands, detail, target, handler, *place)
        )

    def run(
        self,
        operation: str,
        *operands: Register,
        into: Register | None = None,
        detail: object = None,
        target: int = NO_LABEL,
    ) -> None:
        """Emits an operation that can fail."""
        label = NO_LABEL
        if handler := self.now.handler:
            pushed = [Slot.VALUE] * (1 + handler.pushes_place)
            kept = [*self.stack, *[Slot.VALUE] * handler.depth][: handler.depth]
            self.reach(handler.target, kept + pushed)
            # Offsets are even, so an odd label is free.
            label = self.handlers.setdefault(handler, 2 * len(self.handlers) + 1)
        self.emit(operation, *operands, into=into, detail=detail, target=target, handler=label)
        if handler and operation == "call":
            clause = silent_clause(
                self.bytecodes[self.index_of[handler.target] :], self.always_bound
            )
            self.instructions[-1] = self.instructions[-1]._replace(silent_clause=clause)

    def push(self, operation: str, *operands: Register, detail: object = None) -> None:
        self.run(operation, *operands, into=self.peek(0), detail=detail)
        self.stack.append(Slot.VALUE)

    def push_copy(self, source: Register) -> None:
        self.stack.append(Slot.VALUE)
        self.emit("move", source, into=self.peek())

    def call_python(self, function: object, *operands: Register) -> None:
        """Leaves a rare operation to one of the fallbacks. The result is in `scratch`."""
        self.run("fall_back", *operands, detail=function)

    def reach(self, offset: int, stack: Sequence[Slot]) -> int:
        if offset not in self.stacks:
            self.stacks[offset] = list(stack)
            self.pending.append(offset)
        return offset

    def jump(self, operation: str, offset: int, *condition: Register) -> None:
        if offset <= self.now.offset and self.bytecodes[self.index_of[offset]].name != "FOR_ITER":
            self.run("loop", into=self.scratch - 1)
        self.emit(operation, *condition, target=self.reach(offset, self.stack))

    def truth_of(self, value: Register) -> Register:
        last = self.instructions[-1]
        if last.result == value and last.operation in _GIVE_BOOLEANS:
            return value
        self.run("truth", value)
        return self.scratch

    def negate_if(self, wanted: object) -> None:
        if wanted:
            self.emit("negate", self.peek(), into=self.peek())

    def next_is(self, name: str) -> bool:
        following = self.bytecodes[self.index + 1]
        is_joined = following.offset == self.now.offset or following.offset not in self.targets
        return following.name == name and is_joined


def _targets_of(now: Bytecode) -> list[int]:
    jumps = [now.argument] if "JUMP" in now.name else []
    ends = [now.argument[0]] if now.name in ("FOR_ITER", "SEND") else []
    return jumps + ends + ([now.handler.target] if now.handler else [])
