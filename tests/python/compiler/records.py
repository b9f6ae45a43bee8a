"""Compiled steps write the bytes that interpreted ones do, and read back the same values."""

import random

import recipes
from compare import PRELUDE, describe, load
from relight import _native

_BATCH = 4
_USES = """
def look_into(record):
    return record, [repr(record), type(record)]
"""


def _repeats(r):
    """A record with parts that are equal or the same."""
    part = recipes.anything(r)
    return r.choice(("pickled", "list")), (part, ("twice", (part,)), recipes.anything(r))


def _recipe(r):
    """Without a NaN in a set, whose place there depends on its address."""
    make = r.choice((recipes.anything, recipes.anything, _repeats, recipes.TYPES["Counter"]))
    while "'set'" in (text := ascii(made := make(r))) and "nan" in text:
        continue
    return made


def _encoded(when, program, batch):
    _native.start_compiling(when)
    (written := _native.BlobWriter()).write_records(_native.map(program["build"], batch))
    return written.getvalue()


def _decoded(when, data, program):
    _native.start_compiling(when)
    records = _native.map(program["look_into"], _native.decode(memoryview(data)))
    return [describe(record, {}) for record in records]


def check(seed, cases):
    """Yields the differences of each batch of records, in about so many cases."""
    r, program = random.Random(seed), load(PRELUDE + recipes.BUILD + _USES)
    modes = _native.Compiling.never, _native.Compiling.always
    for _ in range(0, cases, _BATCH):
        batch = [_recipe(r) for _ in range(_BATCH)]
        written = [_encoded(when, program, batch) for when in modes]
        read = [_decoded(*each, program) for each in zip(modes, written, strict=True)]
        pairs = [*zip(*read, strict=True), written]
        yield _BATCH, [f"CPython:  {old!a}\ncompiled: {new!a}" for old, new in pairs if old != new]
