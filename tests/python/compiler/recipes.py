"""Values for each type name in the table of built-ins.

Lists, dicts and iterators are native only if compiled code has made them. So an input is a recipe,
a pair of a kind and its parts, from which the function under test builds the value.
"""

import datetime
import random
import re

import awkward

BUILD = """
FUNCTIONS = (
    len, abs, str, int, list, operator.neg, operator.itemgetter(0), str.lower, lambda x: x,
    lambda x: LOG.append(x) or 1, lambda x: (x, 0), lambda *xs: xs, lambda: [],
    lambda x: next(iter(x)),
    operator.add, max, lambda a, b: (a, b), lambda a, b: a * 0 + b,
    lambda a, b: LOG.append(a) or b,
)

def noisy(items):
    for item in items:
        LOG.append("next")
        if item == "fail": raise ValueError("in the iterator")
        yield item

def build(recipe):
    kind, parts = recipe
    if kind == "is": return parts
    if kind == "function": return FUNCTIONS[parts]
    if kind == "closure": return lambda *xs: xs[parts] if xs else parts
    if kind == "range": return range(*parts)
    if kind == "match": return re.search(*parts)
    if kind == "translation": return str.maketrans(*parts)
    if kind == "escaped": return escape(build(parts))
    items = [build(part) for part in parts]
    if kind == "list": return items
    if kind == "tuple": return tuple(items)
    if kind == "set": return set(items)
    if kind == "dict": return dict(items)
    if kind == "keys": return dict(items).keys()
    if kind == "values": return dict(items).values()
    if kind == "items": return dict(items).items()
    if kind == "Counter": return collections.Counter(items)
    if kind == "iter": return iter(items)
    if kind == "generator": return noisy(items)
    if kind == "map": return map(FUNCTIONS[8], items)
    if kind == "reversed": return reversed(items)
    if kind == "chain": return itertools.chain(items[:1], items[1:])
    if kind == "Bag": return Bag(items)
    if kind == "Point": return Point(*items)
    if kind == "Row": return Row(**dict(zip(("a", "count", "é"), items)))
    if kind == "Frozen": return Frozen(*items)
    if kind == "twice": return items[0], items[0]
    if kind == "pickled": return collections.OrderedDict(enumerate(items))
    made = collections.defaultdict(list if len(items) != 2 else tuple)
    made.update(dict(items))
    return made
"""
_UNARY, _BINARY = range(14), range(14, 19)


def _given(make):
    return lambda r: ("is", make(r))


def _one_of(*values):
    return lambda r: ("is", r.choice(values))


_small = _given(
    lambda r: r.choice((r.randint(0, 3), r.randint(0, 40), r.randint(0, 3) * 1.0, r.random() < 0.5))
)
_word = _one_of("a", "b", "ab", "", "é", "B", "the")
_number, _text, _bytes, _real = map(
    _given, (awkward.number, awkward.text, awkward.binary, awkward.real)
)


def _key(r):
    if r.random() < 0.15:
        return r.choice(("tuple", "tuple", "Point", "Frozen", "Row")), (_key(r), _key(r))
    return r.choice(
        (_small, _small, _word, _word, _number, _text, _one_of(None, b"a", (), "fail"))
    )(r)


def _pair(r):
    return r.choice(("tuple", "tuple", "list", "Point")), (r.choice((_word, _small))(r), _small(r))


def _several(r, make):
    return tuple(make(r) for _ in range(r.choice((0, 1, 2, 2, 3, 3, 5, 5, 20))))


def _items(r):
    return _several(
        r,
        r.choice(
            (_small, _small, _word, _word, _number, _text, _bytes, _key, _pair, _pair, _nested)
        ),
    )


def _nested(r):
    return anything(r) if r.random() < 0.1 else _key(r)


def _maybe_escaped(r, recipe):
    return ("escaped", recipe) if r.random() < 0.25 else recipe


def _container(*kinds, items=_items):
    return lambda r: _maybe_escaped(r, (r.choice(kinds), items(r)))


def _keys(r):
    return _several(r, r.choice((_small, _word, _key)))


def _entries(r):
    key, value = r.choice((_small, _word, _word, _text, _key)), r.choice((_small, _nested))
    return _several(r, lambda r: ("tuple", (key(r), value(r))))


_ITERATORS = "iter", "generator", "map", "reversed", "chain"
_SEQUENCES = "list", "list", "list", "tuple", "tuple", "Bag", *_ITERATORS


def _iterable(r):
    others = _container("dict", "keys", "values", "items", "defaultdict", items=_entries)
    ranges = _container(
        "range", items=lambda r: (r.randint(-3, 3), r.randint(-3, 9), r.choice((1, 2, -1)))
    )
    sequences = _container(*_SEQUENCES)
    return r.choice(
        (
            *[sequences] * 5,
            others,
            ranges,
            _container("set", "Counter", items=_keys),
            _word,
            _one_of(b"ab"),
        )
    )(r)


def anything(r):
    """Without iterators, whose hashes are addresses."""
    lists = _container("list", "tuple", "Bag")
    return r.choice((_key, _key, _key, _number, _text, _bytes, lists, TYPES["dict"], TYPES["set"]))(
        r
    )


def _date(r):
    day = r.choice((1, 999, 1970, 2024, 9999)), r.randint(1, 12), r.randint(1, 28)
    return (
        datetime.date(*day)
        if r.random() < 0.3
        else datetime.datetime(*day, r.randrange(24), r.randrange(60), 7)
    )


def _numbers(r):
    size, make = (
        r.choice((0, 2, 2, 2, 2, 9)),
        r.choice((_real, _real, _small, _number, _given(awkward.integer))),
    )
    return _maybe_escaped(r, (r.choice(_SEQUENCES), tuple(make(r) for _ in range(size))))


def _translation(r):
    size = r.randint(0, 3)
    return "translation", tuple(
        "".join(r.choices("abc ,.1é"[: r.choice((7, 8))], k=size)) for _ in "abc"
    )


def _match(r):
    pattern = r.choice((r"(?P<a>\w)(b)?( |$)", "(a*)|(?P<the>b)", "", r"(?P<b>\S+) (?P<a>\S*)"))
    return "match", (pattern, awkward.subject(r))


#: A worker compiles only so many patterns, so inputs share them. A run sets these.
PATTERNS = []
#: Each run seeds it anew.
GENERATOR = random.Random()

TYPES = {
    "None": _one_of(None),
    "bool": _one_of(True, False),
    "int": _given(awkward.integer),
    "count": _given(awkward.count),
    "flags": _one_of(0, 0, 0, 0, re.IGNORECASE, int(re.MULTILINE), re.DOTALL | re.ASCII, re.LOCALE),
    "number": _number,
    "str": _text,
    "numeral": _given(awkward.numeral),
    "spec": _given(awkward.spec),
    "template": _given(awkward.template),
    "regex": _given(lambda r: r.choice((str, str, re.compile))(r.choice(PATTERNS))),
    "replacement": _one_of(
        "", "-", "é", "xy", r"\g<0>", "\\", r"\1", r"<\2é\1>", r"\10", r"\0", r"\n"
    ),
    "json": _given(awkward.json_text),
    "encoding": _one_of("utf-8", "utf8", "UTF-8", "ascii", "latin-1", "nothing"),
    "errors": _one_of("ignore", "replace", "strict", "nothing"),
    "timestamp": _text,
    "timeformat": _given(awkward.time_format),
    "bytes": _bytes,
    "tuple": _container("tuple"),
    "Row": _container("Row"),
    "namedtuple": lambda r: ("Point", (anything(r), anything(r))),
    "heap": _container("list"),
    "translation": _translation,
    "list": _container("list"),
    "dict": _container("dict", "dict", "dict", "defaultdict", items=_entries),
    "Counter": _container("Counter", items=_keys),
    "set": _container("set", items=_keys),
    "match": _match,
    "Pattern": _given(lambda r: re.compile(r.choice(PATTERNS))),
    "Random": _one_of(GENERATOR),
    "date": _given(_date),
    "class": _one_of(
        int, str, float, tuple, dict, object, bool, (int, float), (str, (list,)), int | None
    ),
    "any": anything,
    "iterable": _iterable,
    "iterator": _container(*_ITERATORS),
    "numbers": _numbers,
    "lines": _container(*_SEQUENCES, items=lambda r: _several(r, _given(awkward.csv_line))),
    "function": lambda r: ("function", r.choice(_UNARY)) if r.random() < 0.85 else ("closure", 0),
    "operator": lambda r: ("function", r.choice(_BINARY)) if r.random() < 0.85 else ("closure", 1),
}
