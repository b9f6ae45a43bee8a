"""Sorts agree with `sorted`, for keys that differ only after their first bytes or items."""

import random
from operator import itemgetter

import pytest

NUMBERS = [0, -0.0, 1, 1.0, -1, 0.5, 2**53 - 1, 2**53, 2**53 + 1, -(2**53) - 1, float("inf")]


def text(rng):
    return "/a/long/shared/start/" + "".join(rng.choices("\0aé", k=rng.randrange(14)))


KEYS = {
    "text": text,
    "bytes": lambda rng: text(rng).encode(),
    "numbers": lambda rng: (rng.randrange(3), (rng.randrange(9) / 2, rng.randrange(-9, 9))),
    "large numbers": lambda rng: (rng.choice(NUMBERS), rng.choice(NUMBERS)),
    "only large numbers": lambda rng: (2**53 + rng.randrange(3), rng.randrange(99)),
    "number and text": lambda rng: (rng.randrange(2), text(rng), rng.randrange(9)),
    "uneven lists": lambda rng: [[0] * rng.randrange(1, 3), *rng.choices([-1, 1], k=3)],
    "wide tuples": lambda rng: (0,) * 6 + tuple(rng.choices([-1, 1], k=5)),
}


@pytest.mark.parametrize("kind", KEYS)
def test_order_is_that_of_sorted(sc, kind):
    rng = random.Random(1)
    pairs = [(KEYS[kind](rng), n) for n in range(3000)]
    for ascending in (True, False):
        got = sc.parallelize(pairs, 3).sortByKey(ascending, 2).collect()
        assert got == sorted(pairs, key=itemgetter(0), reverse=not ascending)
