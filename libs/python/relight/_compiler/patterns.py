"""Rewrites a regular expression for PCRE2, so that it matches exactly as `re` does.

Python's own parser reads the pattern, and Python's own matcher says which characters each of its
sets takes. What the two libraries might treat differently is refused, and stays with `re`.
"""

import re
import warnings
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

#: Beyond ASCII, most patterns tell only these apart: digits, other word characters, spaces, and
#: the rest. The runtime gives PCRE2 a byte from 128 on for each, in this order.
_STAND_INS = "\u0663\u00e9\u00a0\u20ac"
_ALPHABET = "".join(map(chr, range(128))) + _STAND_INS
_MAX_REPEAT = 1000
_ANCHORS = {
    ("AT_BEGINNING", False): r"\A",
    ("AT_BEGINNING", True): r"(?<![^\n])",
    ("AT_END", False): r"(?=\n?\z)",
    ("AT_END", True): r"(?=\n|\z)",
    **{("AT_BEGINNING_STRING", multiline): r"\A" for multiline in (False, True)},
    **{("AT_END_STRING", multiline): r"\z" for multiline in (False, True)},
    **{("AT_BOUNDARY", multiline): r"\b" for multiline in (False, True)},
}


class _Differs(Exception):
    pass


def _character(item: Any, flags: int) -> str:
    if item[0] is _parser.LITERAL and item[1] < 128 and not flags & re.IGNORECASE:
        return f"\\x{item[1]:02x}"
    state = _parser.State()
    state.flags = flags
    taken = _compiler.compile(_parser.SubPattern(state, [item])).findall(_ALPHABET)
    members = "".join(f"\\x{_ALPHABET.index(c):02x}" for c in taken)
    return f"[{members}]" if taken else r"[\xff]"


def _repeat(low: int, high: int, body: Any, flags: int, may_capture: bool) -> str:
    unbounded = high is _parser.MAXREPEAT
    if body.getwidth()[0] == 0 or low > _MAX_REPEAT or (high > _MAX_REPEAT and not unbounded):
        raise _Differs
    inner = _sequence(body, flags, may_capture and high == 1)
    is_one_character = len(body) == 1 and inner[0] in "[\\"
    return f"{inner if is_one_character else f'(?:{inner})'}{{{low},{'' if unbounded else high}}}"


def _item(item: Any, flags: int, may_capture: bool) -> str:
    """Groups that backtracking may enter several times are where the two libraries differ."""
    match str(item[0]), item[1]:
        case "LITERAL" | "NOT_LITERAL" | "IN" | "ANY", _:
            return _character(item, flags)
        case "AT", place if anchor := _ANCHORS.get((str(place), bool(flags & re.MULTILINE))):
            return f"(?:{anchor})"
        case "BRANCH", (_, choices):
            return "(?:" + "|".join(_sequence(each, flags, may_capture) for each in choices) + ")"
        case "SUBPATTERN", (group, 0, 0, body) if group is None or may_capture:
            return f"({'' if group else '?:'}{_sequence(body, flags, may_capture)})"
        case "MAX_REPEAT" | "MIN_REPEAT" as kind, (low, high, body):
            return _repeat(low, high, body, flags, may_capture) + "?" * (kind == "MIN_REPEAT")
        case "ASSERT" | "ASSERT_NOT" as kind, (direction, body):
            opening = "(?" + "<" * (direction < 0) + ("=" if kind == "ASSERT" else "!")
            return f"{opening}{_sequence(body, flags, False)})"
    raise _Differs


def _sequence(items: Any, flags: int, may_capture: bool) -> str:
    return "".join(_item(item, flags, may_capture) for item in items)


def _names_only_ascii(part: Any) -> bool:
    if not isinstance(part, tuple | list | _parser.SubPattern):
        return True
    kind = part[0] if type(part) is tuple else None
    if kind is _parser.LITERAL or kind is _parser.NOT_LITERAL or kind is _parser.RANGE:
        return bool((part[1][1] if kind is _parser.RANGE else part[1]) < 128)
    return all(map(_names_only_ascii, part))


def _for_stand_ins(parsed: Any, rewritten: str, flags: int) -> str:
    """Empty if the pattern could tell a character from its stand-in."""
    if flags & re.IGNORECASE or not _names_only_ascii(parsed):
        return ""
    word = _character(_parser.parse(r"\w")[0], flags)
    return rewritten.replace(r"\b", f"(?<={word})(?!{word})|(?<!{word})(?={word})")


def rewrite(source: str, flags: int) -> tuple[re.Pattern[str], str, str] | None:
    """The compiled pattern, and PCRE2's for ASCII and for other text; unless it stays with `re`."""
    if flags & (re.LOCALE | re.DEBUG):
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # `re` is to give any warning, where the user calls it.
            parsed = _parser.parse(source, flags)
            compiled = re.compile(source, flags)
        rewritten = _sequence(parsed, compiled.flags, True)
        return compiled, rewritten, _for_stand_ins(parsed, rewritten, compiled.flags)
    except (_Differs, re.error, Warning, OverflowError, RecursionError, ValueError):
        return None
