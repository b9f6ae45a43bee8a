"""Awkward numbers and texts. Each function takes a random.Random."""

import json
import math
import re
import struct
import warnings

_EDGES = [
    sign * 2**bits + step
    for sign in (1, -1)
    for bits in (31, 32, 53, 61, 62, 63, 64)
    for step in (-1, 0, 1)
]
_FLOATS = [
    *(
        0.0,
        -0.0,
        math.inf,
        -math.inf,
        math.nan,
        5e-324,
        2.2250738585072014e-308,
        1.7976931348623157e308,
    ),
    *(0.5, 1.5, 2.5, -0.5, 0.125, 2.675, 1.005, 0.1, 1 / 3, 1e15, 1e16, 1e-4, 9.999e-5, 1e22, 1e23),
    *(1.0, -1.0, 2.0, 2.0**53, 2.0**63, -(2.0**63), 0.49999999999999994, 999999.5, 709.8, -745.2),
]
_PLAIN = [*"aabbcABz019 ,.-_", "ab", "the ", "  ", ", "]
_ASCII = [*_PLAIN, *"\t\n\r\v\f\x1c\x1f\0\x7f'\"\\+%{}:"]
_WIDE = [*_ASCII, *"éßİǅΣ²٣½中😀\x85\xa0\xad\u2003\u2028\u200b\ufeff"]


def count(r):
    return r.randint(-2, 6) if r.random() < 0.9 else r.choice([-9, 15, 16, 17, 40, 70])


def integer(r):
    choice = r.random()
    if choice < 0.6:
        return r.randint(-4, 12)
    return r.choice(_EDGES) if choice < 0.8 else r.getrandbits(r.randint(1, 66)) * r.choice((1, -1))


def real(r):
    choice = r.random()
    if choice < 0.3:
        return r.choice(_FLOATS)
    if choice < 0.6:
        return r.randint(-20000, 20000) / r.choice((2, 8, 10, 100, 1000, 10000))
    if choice < 0.9:
        return r.uniform(-1, 1) * 10.0 ** r.randint(-6, 18)
    return struct.unpack("d", r.randbytes(8))[0]


def number(r):
    return r.choice((integer, integer, real, real, real, boolean))(r)


def boolean(r):
    return r.random() < 0.5


def text(r):
    alphabet = r.choice(
        (_PLAIN, _PLAIN, _PLAIN, _ASCII, _WIDE, _WIDE, [*_WIDE, "\ud800", "\udc80"])
    )
    made = "".join(
        r.choices(r.sample(alphabet, r.choice((1, 3, 8))), k=r.choice((0, 1, 1, 2, 3, 8, 20)))
    )
    return made * r.choice((9, 70, 300)) if r.random() < 0.02 else made


def binary(r):
    return text(r).encode(r.choice(("utf-8", "utf-8", "latin-1")), "ignore") + r.choice(
        (b"", b"", b"", b"\xed\xa0\x80")
    )


def damaged(r, made, characters):
    """Now and then with a character added, replaced or left out."""
    while r.random() < 0.2:
        place = r.randint(0, len(made))
        made = made[:place] + r.choice(["", *characters]) + made[place + r.randint(0, 1) :]
    return made


def numeral(r):
    words = [
        "inf",
        "-inf",
        "nan",
        "1e400",
        "1e-400",
        "0x1f",
        "00",
        "-0",
        "1.",
        ".5",
        "+1",
        "infinity",
    ]
    made = r.choice(
        (repr(integer(r)), repr(real(r)), f"{real(r):.{r.randint(0, 30)}e}", r.choice(words))
    )
    return damaged(r, made, " _+-.e0\t\n\v\x1c\xa0٣\0/")


def _some(r, *choices):
    """One of each list of choices, or more often nothing."""
    return "".join(r.choice(each) for each in choices if r.random() < 0.3)


def spec(r):
    aligns = ["<", ">", "^", "=", "*<", "0>", " ^", "é>", "<<"]
    return (
        _some(r, aligns, "++- ", ["", "", "z", "#"], "0", ["1", "7", "12", "25"], ",,_")
        + _some(r, [".0", ".1", ".2", ".3", ".17", ".45", "."])
        + r.choice(["", "", *"dddfffeg%sxXbnEGc"])
    )


def template(r):
    names = r.choice(
        ([""], [""], ["0", "1", "0"], ["", "0", "key", "other", "0[0]", "00", " ", "0.real"])
    )
    fields = (
        f"{{{r.choice(names)}{r.choice(['', '', '', '!r', ':', ':' + spec(r)])}}}"
        for _ in range(r.randint(0, 2))
    )
    return damaged(r, r.choice(("", " ", "{{", "}}", "é")).join(fields), "{}:!é")


def percent_field(r):
    return damaged(
        r,
        "%"
        + _some(r, "--0+ #", "0", ["1", "8", "12"], [".", ".0", ".2", ".20"])
        + r.choice("ssrddiffegx"),
        "%(*lé",
    )


def _pattern(r, depth):
    atoms = [
        *"aabbc01 ,.",
        r"\d",
        r"\w",
        r"\s",
        r"\W",
        r"\S",
        "[ab]",
        "[^a]",
        "[a-z0-9]",
        r"\.",
        "A",
        "é",
        r"\n",
    ]
    places = ["^", "$", r"\b", r"\B", r"\A", r"\Z", "(?<=a)", "(?<![b ])", r"\1"]
    groups = [
        "({})",
        "({})",
        "(?:{})",
        "(?:{})",
        "(?P<name>{})",
        "(?={})",
        "(?!{})",
        "(?i:{})",
        "(?>{})",
    ]
    repeats = [
        "",
        "",
        "",
        "",
        "",
        "*",
        "+",
        "+",
        "?",
        "*?",
        "+?",
        "??",
        "{2}",
        "{1,2}",
        "{,2}?",
        "{0}",
        "*+",
    ]
    parts = []
    for _ in range(r.randint(0, 3) or r.randint(0, 1)):
        choice = r.random()
        if choice < 0.1:
            parts.append(r.choice(places))
        else:
            is_group = choice < 0.45 and depth < 2
            atom = r.choice(groups).format(_pattern(r, depth + 1)) if is_group else r.choice(atoms)
            parts.append(atom + r.choice(repeats))
    return "".join(parts) + (f"|{_pattern(r, depth + 1)}" if r.random() < 0.2 else "")


def regex(r):
    while True:
        made = r.choice(("", "", "", "", "", "(?i)", "(?m)", "(?s)", "(?x)", "(?a)")) + _pattern(
            r, 0
        )
        try:
            with warnings.catch_warnings(action="error"):
                return re.compile(made).pattern
        except (re.error, Warning):
            continue


def subject(r):
    """A text for a regex. It is short, since some of those take exponential time."""
    return "".join(
        r.choices("aaabbbc01  ,.A\n\x1c" + "éÜ²५\u2003—😀" * (r.random() < 0.3), k=r.randint(0, 9))
    )


def _document(r, depth):
    choice = r.random()
    if choice < 0.25 and depth < 3:
        return {text(r): _document(r, depth + 1) for _ in range(r.randint(0, 4))}
    if choice < 0.4 and depth < 3:
        return [_document(r, depth + 1) for _ in range(r.randint(0, 4))]
    return r.choice((number, number, text, text, lambda _: None))(r)


def json_text(r):
    odd = [
        *(
            "-0",
            "-0.0",
            "1E5",
            "1e400",
            "1e-400",
            "01",
            "1.",
            "-",
            "0.1e+1",
            "1" * 30 + ".5",
            "0." + "0" * 30 + "7",
        ),
        *(
            r'"\ud800"',
            r'"\udc00"',
            r'"\ud800\u0041"',
            r'"\ud83d\ude00"',
            r'"\ud800\ud800"',
            r'"\u00e9\/"',
        ),
        *(
            '{"a":1,"a":2.0}',
            "nul",
            "truex",
            "null\0",
            "1\0",
            "[" * 120 + "]" * 120,
            "\ufeff1",
            "1 2",
            "9" * 19,
        ),
    ]
    if r.random() < 0.25:
        return r.choice(("{}", "[{}]", " {}\n", '{{"k": {}}}')).format(r.choice([*odd, numeral(r)]))
    made = json.dumps(_document(r, 0), ensure_ascii=boolean(r), indent=r.choice((None, None, 1)))
    return damaged(r, made, ',:"\\[]{} \t\f\0e.-0u')


def csv_line(r):
    fields = (
        r.choice(("{}", "{}", '"{}"', '"{},""x"', '""')).format(text(r)[:9])
        for _ in range(r.randint(0, 4))
    )
    return damaged(r, r.choice(",,,,;\t").join(fields), ',"\n ') + r.choice(
        ("", "", "", "\n", "\r\n")
    )


def time_format(r):
    fields = r.sample("mdHMS" if boolean(r) else "mdHMSfzbBaAyjIp%", r.randint(0, 5))
    fields.insert(r.randint(0, len(fields)), r.choice("YYYy"))
    return damaged(
        r, "".join(f"%{field}" + r.choice(["", *"--/: T.]"]) for field in fields)[:-1], "% é"
    )


def timestamp(r, form):
    def field(found):
        limit = {"m": 13, "d": 32, "H": 24, "M": 60, "S": 62, "y": 99}.get(found[1], 12)
        choices = {
            "Y": ["2024", "2023", "1900", "0001", "0000", "9999", "987"],
            "f": ["0", "5", "123", "000001", "1234567"],
            "z": ["Z", "+0000", "-0000", "-0730", "+05:30", "+2359", "+2400", "+053015", "z"],
            "b": ["Jan", "Feb", "May", "Dec", "feb", "Sept"],
        }.get(found[1])
        return r.choice(choices) if choices else f"{r.randint(0, limit):0{r.choice((1, 2, 2))}}"

    return damaged(r, re.sub("%(.)", field, form), "0 1:t٣")
