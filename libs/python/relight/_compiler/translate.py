"""Translates a function from CPython's stack machine to instructions on registers."""

import inspect
from collections.abc import Sequence
from types import CodeType
from typing import Any

from relight._compiler import bytecode, fallbacks
from relight._compiler.builder import Builder, Slot
from relight._compiler.form import Function, Refusal, Register
from relight._compiler.handlers import notices_closing

_MAX_BYTECODES = 4000
#: A native dict of up to this size has no hash table.
_FEW_KEYS = 16

_FRAME = "may look into the function's frame"
_FILE = "gives a file that must close as soon as it is dropped"
#: Names that keep a function with the interpreter, by the bytecode that loads them.
_REFUSED_NAMES = {
    "LOAD_GLOBAL": {
        **dict.fromkeys(("locals", "vars", "dir", "eval", "exec", "super", "breakpoint"), _FRAME),
        "globals": _FRAME,
        "open": _FILE,
    },
    "LOAD_METHOD": {"query": _FRAME, "eval": _FRAME, "open": _FILE},
    "LOAD_ATTR": {"open": _FILE},
}
_CONSTRUCTS = {
    "BEFORE_WITH": "`with`",
    "LOAD_SPECIAL": "`with`",
    "LOAD_BUILD_CLASS": "a class definition",
    "MATCH_CLASS": "a class pattern",
    "MATCH_MAPPING": "a mapping pattern",
    "MATCH_SEQUENCE": "a sequence pattern",
}

#: For a bytecode that is one operation: its name, how many values it pops, and if it pushes one.
_SIMPLE: dict[str, tuple[str, int, bool]] = {
    "UNARY_NEGATIVE": ("negative", 1, True),
    "UNARY_POSITIVE": ("positive", 1, True),
    "UNARY_INVERT": ("invert", 1, True),
    "STORE_SUBSCR": ("store_item", 3, False),
    "DELETE_SUBSCR": ("delete_item", 2, False),
    "LOAD_ATTR": ("load_attribute", 1, True),
    "STORE_ATTR": ("store_attribute", 2, False),
    "GET_ITER": ("iterate", 1, True),
    "LIST_TO_TUPLE": ("list_to_tuple", 1, True),
    "POP_EXCEPT": ("leave_except", 1, False),
}
#: These pop as many values as their argument says.
_BUILDERS = {
    "BUILD_TUPLE": "build_tuple",
    "BUILD_LIST": "build_list",
    "BUILD_SET": "build_set",
    "BUILD_STRING": "build_string",
}
#: These pop so many values, and add them to a container further down the stack.
_ADDERS = {
    "LIST_APPEND": ("list_append", 1),
    "LIST_EXTEND": ("list_extend", 1),
    "SET_ADD": ("set_add", 1),
    "SET_UPDATE": ("set_update", 1),
    "DICT_UPDATE": ("dict_update", 1),
    "MAP_ADD": ("dict_add", 2),
}


class _Translator(Builder):
    """Each method that is named as a bytecode translates that, given its argument."""

    def translate(self) -> Function:
        code = self.code
        if len(self.bytecodes) > _MAX_BYTECODES:
            raise self.refuse(f"the function has more than {_MAX_BYTECODES} instructions")
        if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            raise self.refuse("the function is async")
        self.emit("jump", target=self.reach(0, []))
        while self.pending:
            self.bound = self.always_bound.copy()
            self.translate_block(self.pending.pop())
        for handler, label in self.handlers.items():
            self.emit("label", target=label)
            if handler.pushes_place:
                self.emit("move", self.constant(None), into=len(self.names) + handler.depth)
            self.emit("catch", into=len(self.names) + handler.depth + handler.pushes_place)
            self.emit("jump", target=handler.target)
        return Function(
            self.globals + 1, len(self.names), self.globals, self.constants, self.instructions
        )

    def translate_block(self, offset: int) -> None:
        self.stack, self.index, self.is_open = self.stacks[offset][:], self.index_of[offset], True
        self.emit("label", target=offset)
        while True:
            self.translate_bytecode(self.now.name, self.now.argument)
            if not self.is_open:
                return
            self.index += 1
            if self.now.offset in self.targets and self.index_of[self.now.offset] == self.index:
                self.emit("jump", target=self.reach(self.now.offset, self.stack))
                return

    def translate_bytecode(self, name: str, argument: Any) -> None:
        if name in _REFUSED_NAMES and argument in _REFUSED_NAMES[name]:
            raise self.refuse(f"`{argument}` {_REFUSED_NAMES[name][argument]}")
        if name in _SIMPLE:
            operation, popped, pushes = _SIMPLE[name]
            (self.push if pushes else self.run)(operation, *self.pop(popped), detail=argument)
        elif name in _BUILDERS:
            self.push(_BUILDERS[name], *self.pop(argument))
        elif name in _ADDERS:
            added = self.pop(_ADDERS[name][1])
            self.run(_ADDERS[name][0], self.peek(argument), *added)
        elif method := getattr(self, name, None):
            method(argument)
        else:
            raise self.refuse(f"{_CONSTRUCTS.get(name, f'the bytecode {name}')} is not compiled")

    # The stack and variables.

    def NOP(self, _: None) -> None:
        pass

    def POP_TOP(self, _: None) -> None:
        self.pop()

    def PUSH_NULL(self, _: None) -> None:
        self.push_copy(self.constant(None))
        self.stack[-1] = Slot.NULL

    def COPY(self, depth: int) -> None:
        self.push_copy(self.peek(depth))

    def SWAP(self, depth: int) -> None:
        self.emit("move", self.peek())
        self.emit("move", self.peek(depth), into=self.peek())
        self.emit("move", self.scratch, into=self.peek(depth))
        self.stack[-1], self.stack[-depth] = self.stack[-depth], self.stack[-1]

    def LOAD_CONST(self, value: object) -> None:
        if type(value) is slice and self.next_is("BINARY_SUBSCR"):
            self.get_slice(*map(self.constant, (value.start, value.stop, value.step)))
        else:
            self.push_copy(self.constant(value))

    def LOAD_FAST(self, variable: Register) -> None:
        self.push_copy(variable)

    def require_bound(self, variable: Register) -> None:
        if variable not in self.bound:
            self.run("require_bound", variable, detail=self.names[variable])
            self.bound.add(variable)

    def LOAD_FAST_CHECK(self, variable: Register) -> None:
        self.require_bound(variable)
        self.push_copy(variable)

    def clear(self, variable: Register) -> None:
        self.emit("move", self.constant(fallbacks.ABSENT), into=variable)
        self.bound.discard(variable)

    def LOAD_FAST_AND_CLEAR(self, variable: Register) -> None:
        self.push_copy(variable)
        self.clear(variable)

    def STORE_FAST(self, variable: Register) -> None:
        self.emit("move", *self.pop(), into=variable)
        if bytecode.VERSION == (3, 11):  # Later ones also store the lack of a value.
            self.bound.add(variable)
        else:
            self.bound.discard(variable)

    def DELETE_FAST(self, variable: Register) -> None:
        self.require_bound(variable)
        self.clear(variable)

    def MAKE_CELL(self, variable: Register) -> None:
        self.run("make_cell", variable, into=variable)

    def LOAD_DEREF(self, cell: Register) -> None:
        is_free = cell >= len(self.names) - len(self.code.co_freevars)
        self.push("load_free" if is_free else "load_cell", cell, detail=self.names[cell])

    def STORE_DEREF(self, cell: Register) -> None:
        self.run("store_cell", cell, *self.pop())

    def LOAD_GLOBAL(self, name: str) -> None:
        self.push("load_global", self.globals, detail=name)

    def STORE_GLOBAL(self, name: str) -> None:
        self.run("store_item", *self.pop(), self.globals, self.constant(name))

    def DELETE_ATTR(self, name: str) -> None:
        self.call_python(delattr, *self.pop(), self.constant(name))

    def IMPORT_NAME(self, name: str) -> None:
        self.push("import_module", self.globals, *self.pop(2), detail=name)

    def IMPORT_FROM(self, name: str) -> None:
        self.push("import_from", self.peek(), detail=name)

    # Operators and containers.

    def BINARY_OP(self, symbol: str) -> None:
        self.push(symbol, *self.pop(2))

    COMPARE_OP = BINARY_OP

    def TO_BOOL(self, _: None) -> None:
        if self.truth_of(self.peek()) == self.scratch:
            self.instructions[-1] = self.instructions[-1]._replace(result=self.peek())

    def UNARY_NOT(self, _: None) -> None:
        self.emit("negate", self.truth_of(self.peek()), into=self.peek())

    def IS_OP(self, inverted: int) -> None:
        self.push("is", *self.pop(2))
        self.negate_if(inverted)

    def CONTAINS_OP(self, inverted: int) -> None:
        self.push("contains", *reversed(self.pop(2)))
        self.negate_if(inverted)

    def BINARY_SUBSCR(self, _: None) -> None:
        self.push("get_item", *self.pop(2))

    def get_slice(self, *bounds: Register) -> None:
        self.index += 1
        self.push("get_slice", *self.pop(), *bounds)

    def BUILD_SLICE(self, count: int) -> None:
        bounds = [*self.pop(count), *[self.constant(None)] * (3 - count)]
        if self.next_is("BINARY_SUBSCR"):
            self.get_slice(*bounds)
        else:
            self.call_python(slice, *bounds)
            self.push_copy(self.scratch)

    def build_dict(self, keys: Sequence[Register], values: Sequence[Register]) -> None:
        known = (self.constant_in.get(key, key) for key in keys)
        texts = {text for key in known if key < 0 and _is_ascii(text := self.constants[-1 - key])}
        operands = (register for item in zip(keys, values, strict=True) for register in item)
        self.push("build_dict", *operands, detail=len(texts) == len(keys) <= _FEW_KEYS)

    def BUILD_MAP(self, count: int) -> None:
        operands = self.pop(2 * count)
        self.build_dict(operands[::2], operands[1::2])

    def BUILD_CONST_KEY_MAP(self, count: int) -> None:
        self.pop()
        keys = self.bytecodes[self.index - 1].argument
        self.build_dict([self.constant(key) for key in keys], self.pop(count))

    def DICT_MERGE(self, function_depth: int) -> None:
        more = self.pop()
        self.run("merge_keywords", self.peek(function_depth), self.peek(), *more)

    def UNPACK_SEQUENCE(self, count: int) -> None:
        self.run("unpack", *self.pop(), detail=count)
        for index in reversed(range(count)):
            self.stack.append(Slot.VALUE)
            self.emit("item", self.scratch, into=self.peek(), detail=index)

    def UNPACK_EX(self, counts: int) -> None:
        self.push("unpack_starred", *self.pop(), detail=counts)
        self.UNPACK_SEQUENCE(sum(divmod(counts, 256)) + 1)

    def FORMAT(self, how: tuple[str | None, bool]) -> None:
        conversion, has_spec = how
        spec = self.pop() if has_spec else [self.constant("")]
        if conversion:
            self.push(f"convert_{conversion}", *self.pop())
        if has_spec or not conversion:
            self.push("format", *self.pop(), *spec)

    # Functions.

    def LOAD_METHOD(self, name: str) -> None:
        self.push_copy(self.peek())
        self.stack[-1] = Slot.SELF
        self.run("load_method", self.peek(), into=self.peek(2), detail=name)

    def pop_all_but_null(self, count: int) -> list[Register]:
        slots = self.stack[-count:]
        return [r for r, slot in zip(self.pop(count), slots, strict=True) if slot != Slot.NULL]

    def CALL(self, arguments: tuple[int, tuple[str, ...]]) -> None:
        count, keywords = arguments
        is_method = self.stack[-count - 1] == Slot.SELF
        end = self.peek(0)
        function, *given = self.pop_all_but_null(count + 2)
        # The register before the arguments has a method's object, or is free for one.
        first = end - len(given) - (not is_method)
        self.push("call", function, *range(first, end), detail=keywords)

    def CALL_FUNCTION_EX(self, _: None) -> None:
        self.push("call_starred", *self.pop_all_but_null(4))

    def MAKE_FUNCTION(self, _: None) -> None:
        self.push("make_function", *self.pop(), self.globals)

    def SET_FUNCTION_ATTRIBUTE(self, flag: int) -> None:
        if flag not in (1, 8):
            raise self.refuse("an inner function has annotations or defaults for keywords only")
        self.push("set_defaults" if flag == 1 else "set_cells", *reversed(self.pop(2)))

    def RETURN_VALUE(self, _: None) -> None:
        is_joined = self.now.offset in self.targets and self.index_of[self.now.offset] == self.index
        gives_none = self.bytecodes[self.index - 1][:2] == ("LOAD_CONST", None) and not is_joined
        if self.code.co_flags & inspect.CO_GENERATOR and not gives_none:
            raise self.refuse("a generator returns a value")
        self.emit("return", *self.pop())
        self.is_open = False

    def require_unused(self, index: int) -> None:
        following = (
            now.name for now in self.bytecodes[index:] if now.name not in ("NOP", "END_SEND")
        )
        if next(following) != "POP_TOP":
            raise self.refuse("the value of a `yield` is used")

    def SEND(self, ending: tuple[int, int]) -> None:
        """Nothing is ever sent to a compiled generator, so `yield from` is a loop."""
        self.require_unused(self.index_of[ending[0]])
        self.pop()
        self.FOR_ITER(ending)

    END_SEND = POP_TOP

    def YIELD_VALUE(self, _: None) -> None:
        if self.bytecodes[self.index - 1].name != "SEND":
            self.require_unused(self.index + 1)
        if notices_closing(self.bytecodes, self.index_of, self.now.handler):
            raise self.refuse("a `yield` is in an `except`, or under `finally` or a bare `except`")
        self.emit("yield", *self.pop())
        self.PUSH_NULL(None)

    # Jumps.

    def JUMP(self, target: int) -> None:
        self.jump("jump", target)
        self.is_open = False

    def POP_JUMP_IF_TRUE(self, target: int) -> None:
        self.jump("jump_if", target, self.truth_of(*self.pop()))

    def POP_JUMP_IF_FALSE(self, target: int) -> None:
        self.jump("jump_unless", target, self.truth_of(*self.pop()))

    def POP_JUMP_IF_NONE(self, target: int) -> None:
        self.emit("is_none", *self.pop())
        self.jump("jump_if", target, self.scratch)

    def POP_JUMP_IF_NOT_NONE(self, target: int) -> None:
        self.emit("is_none", *self.pop())
        self.jump("jump_unless", target, self.scratch)

    def JUMP_IF_TRUE_OR_POP(self, target: int) -> None:
        self.jump("jump_if", target, self.truth_of(self.peek()))
        self.pop()

    def JUMP_IF_FALSE_OR_POP(self, target: int) -> None:
        self.jump("jump_unless", target, self.truth_of(self.peek()))
        self.pop()

    def FOR_ITER(self, ending: tuple[int, int]) -> None:
        target, left_on_stack = ending
        at_end = self.stack[:-1] + [Slot.VALUE] * left_on_stack
        count = self.bytecodes[self.index + 1].argument if self.next_is("UNPACK_SEQUENCE") else 0
        ended = self.reach(target, at_end)
        self.run("next", self.peek(), into=self.peek(0), detail=count, target=ended)
        self.stack.append(Slot.VALUE)

    # Exceptions.

    def fail(self, operation: str, *operands: Register) -> None:
        self.run(operation, *operands)
        self.emit("return", self.scratch)
        self.is_open = False

    def RAISE_VARARGS(self, count: int) -> None:
        self.fail("raise" if count else "raise_again", *self.pop(count))

    def RERAISE(self, _: int) -> None:
        self.fail("reraise", *self.pop())

    def PUSH_EXC_INFO(self, _: None) -> None:
        self.push_copy(self.peek())
        self.emit("enter_except", self.peek(), into=self.peek(2))

    def CHECK_EXC_MATCH(self, _: None) -> None:
        classes = self.pop()
        self.push("exception_matches", self.peek(), *classes)


def _is_ascii(constant: object) -> bool:
    return type(constant) is str and constant.isascii()


def translate(code: CodeType) -> Function | str:
    """The function, or else the place and the reason why it is not compiled."""
    try:
        return _Translator(code).translate()
    except Refusal as refusal:
        return str(refusal)
