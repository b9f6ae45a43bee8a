"""Records come back as they were, whichever way they are encoded."""

import array
import collections
import dataclasses
import datetime
import enum
import pathlib
import random
import re
import uuid
from decimal import Decimal
from fractions import Fraction

import pytest
from relight import _native
from relight.errors import FatalError

Point = collections.namedtuple("Point", "x y")
Colour = enum.Enum("Colour", "RED BLUE")


class Labelled(Point):
    pass


@dataclasses.dataclass
class Plain:
    content: object


@dataclasses.dataclass(slots=True)
class Slotted:
    content: object


LEAVES = [
    *(None, True, 0, -1, 2**63, -(2**63), 7**99, -0.0, 1e300, 2j, "", "é\ud800", "x" * 2000, b"\0"),
    *(Decimal("-1.10"), Fraction(2, 3), Colour.BLUE, uuid.UUID(int=5), range(1, 9, 2), Ellipsis),
    *(datetime.date.max, datetime.datetime(2020, 1, 1, fold=1), datetime.timedelta(-1, 5)),
    *(datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC), pathlib.PurePath("a/b"), re.compile("a")),
    *(bytearray(b"a"), array.array("i", [1]), frozenset([1]), {2}, len, int, KeyError("k")),
]
WRAPPERS = [
    *(tuple, list, Plain, Slotted, collections.deque),
    lambda items: dict(enumerate(items)),
    lambda items: collections.OrderedDict(enumerate(items)),
    lambda items: Point(items, None),
]


def encode(records):
    (written := _native.BlobWriter()).write_records(records)
    return written.getvalue()


def copies(records):
    return list(_native.decode(memoryview(encode(records))))


def random_value(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(LEAVES)
    return rng.choice(WRAPPERS)([random_value(rng, depth - 1) for _ in range(rng.randrange(4))])


@pytest.mark.parametrize("seed", range(5))
def test_random_records(seed):
    rng = random.Random(seed)
    records = [random_value(rng, 4) for _ in range(300)]
    assert list(map(repr, copies(records))) == list(map(repr, records))


def random_times(rng):
    """A date, a naive and a UTC datetime, and a timedelta. Half are close to the others."""
    span = datetime.datetime.max - datetime.datetime.min
    moment = datetime.datetime.min + span * rng.random() / rng.choice([1, 10**11])
    duration = datetime.timedelta.max * rng.uniform(-0.99, 0.99) / rng.choice([1, 10**14])
    return moment.date(), moment, moment.replace(tzinfo=datetime.UTC), duration


def test_dates_are_small_and_come_back():
    rng = random.Random(1)
    kinds = (datetime.date, datetime.datetime, datetime.timedelta)
    records = [limit for kind in kinds for limit in (kind.min, kind.max)]
    records += [value for _ in range(300) for value in random_times(rng)]
    assert list(map(repr, copies(records))) == list(map(repr, records))
    assert len(encode(records)) < 13 * len(records)


class Holiday(datetime.date):
    pass


def test_subclasses_and_zones_of_dates_come_back():
    zones = [datetime.timezone(datetime.timedelta(hours=hours), "X") for hours in (0, 2)]
    records = [Holiday(2020, 1, 1), *(datetime.datetime(2020, 1, 1, tzinfo=z) for z in zones)]
    assert list(map(repr, copies(records))) == list(map(repr, records))


def test_dates_as_keys_meet_and_sort_as_in_python(sc):
    noon = datetime.datetime(2020, 1, 1, 12)
    east = datetime.timezone(datetime.timedelta(hours=2))
    keys = [noon, noon.replace(fold=1), noon.date(), Holiday(2020, 1, 1)]
    keys += [noon.replace(tzinfo=datetime.UTC), noon.replace(hour=14, tzinfo=east)]
    keys += [noon.replace(tzinfo=east), datetime.timedelta(1), datetime.timedelta(hours=24)]
    ones = sc.parallelize([(key, 1) for key in keys * 2], 3)
    for counts in (ones.reduceByKey(lambda a, b: a + b), ones.groupByKey().mapValues(len)):
        assert counts.count() == 5
        assert counts.collectAsMap() == collections.Counter(keys * 2)

    rng = random.Random(2)
    columns = list(zip(*(random_times(rng) for _ in range(500)), strict=True))
    columns += [columns[1] + tuple(keys[:2]), columns[2] + tuple(keys[4:7])]
    columns += [list(zip(columns[0], columns[3], strict=True))]
    for column in columns:
        assert sc.parallelize(column, 2).sortBy(lambda key: key).collect() == sorted(column)


def test_a_named_tuple_keeps_its_attributes():
    bare, labelled = Labelled(1, 2), Labelled(3, 4)
    labelled.label = "kept"
    assert [(type(p), p, vars(p)) for p in copies([bare, labelled])] == [
        (Labelled, (1, 2), {}),
        (Labelled, (3, 4), {"label": "kept"}),
    ]


def test_shared_parts_are_written_once():
    tower = ()
    for _ in range(60):
        tower = (tower, tower)
    assert len(encode([tower])) < 1000


@pytest.mark.parametrize("between", ["", "x" * 40_000], ids=len)
@pytest.mark.parametrize("make", [lambda: ([],), lambda: Point([], 1), lambda: ([], *range(20))])
def test_a_list_in_a_tuple_that_recurs_stays_one_list(make, between):
    part = make()
    [(first, _, second)] = copies([(part, between, part)])
    assert first[0] is second[0]


def test_equal_arrays_in_a_pickle_keep_their_own_memory():
    numpy = pytest.importorskip("numpy")
    [(first, second)] = copies([collections.deque(numpy.zeros((400, 2))[:, 0] for _ in "ab")])
    first[0] = 7
    assert second[0] == 0


def test_bytes_do_not_show_which_equal_parts_are_one_object():
    def parts(size=2):
        return Point("a" * size, (size / 4, "b" * 1000 * size))

    for holder in (list, collections.deque):
        assert encode([holder([parts()] * 2)]) == encode([holder([parts(), parts()])])


def test_counters_and_default_dicts_keep_their_kind():
    factories = int, float, list, set, dict, tuple, None
    given = [collections.Counter("abb"), *(collections.defaultdict(f, a=1) for f in factories)]
    assert list(map(repr, copies(given))) == list(map(repr, given))


def test_a_record_that_is_cut_short_is_refused():
    data = encode([("text", [1.5, 2**70], Plain(Point(1, 2)), *random_times(random.Random(3)))])
    for size in range(1, len(data)):
        with pytest.raises(FatalError, match="damaged"):
            list(_native.decode(memoryview(data[:size])))
