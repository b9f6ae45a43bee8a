"""Partition folders, ranged reads and the modes of saving, below any file format."""

import gzip
import json
import textwrap
import threading

import pytest

DENIED = (403, b"<Error><Code>AccessDenied</Code></Error>")
PRELUDE = """
import datetime, decimal, json, pickle
from pyspark import SparkContext
from relight import _native
from relight.taskcontext import current_task

sc = SparkContext()

def write(ticket, rows):
    files = _native.TaskFiles(current_task(), ticket)
    for key, text in rows:
        files.start(_native.partition_folder(["k"], [key]))
        files.write(memoryview(text.encode()))
    return [files.finish()]

def save(mode, *rows):
    mode = getattr(_native.SaveMode, mode)
    output = _native.TableOutput(TABLE, mode, ["k"], _native.Compression.none, ".txt")
    output.publish(sc.parallelize(rows, 2)._run(write, output.ticket))

def show(*where):
    table = _native.TableFiles([TABLE], "", "", True).pruned(_native.Filter(("and", *where)))
    columns = [column[:2] for column in table.columns]
    rows = []
    for file in pickle.loads(pickle.dumps(table.files)):
        [key] = _native.partition_values(file.path, columns)
        rows.append(f"{key!r} {_native.RangeReader(file).read(0, 99).decode()}")
    print(json.dumps(sorted(rows)))
"""


@pytest.fixture
def program(s3_cluster, aws_variables, front, tmp_path):
    def run(table, code, check=True):
        (tmp_path / "app.py").write_text(f"TABLE = {str(table)!r}{PRELUDE}{textwrap.dedent(code)}")
        command = ("relight", "submit", tmp_path / "app.py")
        result = s3_cluster.run(*command, env=aws_variables, check=check)
        return [json.loads(line) for line in result.stdout.splitlines()] if check else result.stderr

    return run


@pytest.mark.parametrize("place", ["local", "s3"])
def test_modes_and_pruning(program, s3, tmp_path, place):
    code = """
        assert not _native.path_exists(TABLE)
        save("append", (1, "a"), (2, "b"), (None, "c"))
        save("append", (1, "d"))
        show()
        save("overwrite_partitions", (1, "e"), (3, "f"))
        show(("not", ("in", "k", decimal.Decimal("2.0"))), ("<", "k", object()))
        save("overwrite", (datetime.datetime(2024, 1, 2, 3, 4), "g"))
        show((">", "k", datetime.date(2024, 1, 2)))
    """
    assert program("s3://bucket/modes/t" if place == "s3" else tmp_path / "t", code) == [
        ["1 a", "1 d", "2 b", "None c"],
        ["1 e", "3 f"],
        ["datetime.datetime(2024, 1, 2, 3, 4) g"],
    ]
    assert place == "local" or len(s3.objects("modes/")) == 2


@pytest.mark.parametrize(
    ("refused", "rows"),
    [({"PUT"}, ["1 a", "2 b"]), ({"PUT", "DELETE"}, ["1 a", "2 b"]), ({"DELETE"}, ["1 c", "2 d"])],
)
def test_a_change_that_breaks_off_leaves_the_old_table_or_the_new(
    program, s3, front, refused, rows
):
    prefix = f"broken-{'-'.join(sorted(refused))}/t"
    table = f"s3://bucket/{prefix}"
    program(table, 'save("append", (1, "a"), (2, "b"))')
    front.intercept = lambda request: (
        request.command in refused
        and ("k%3D2" if request.command == "PUT" else "k%3D1") in request.path
        and DENIED
    )
    change = 'save("overwrite_partitions", (1, "c"), (2, "d"))'
    assert "AccessDenied" in program(table, change, check=False)
    front.reset()
    assert program(table, 'show(); save("append", (3, "e")); show()') == [rows, [*rows, "3 e"]]
    assert sorted(s3.objects(prefix).values()) == sorted(
        [b"", b"e", *(row[2:].encode() for row in rows)]
    )


@pytest.mark.parametrize(
    ("mode", "folder", "glob"),
    [("overwrite_partitions", "", ""), ("overwrite", "", "/*/*"), ("overwrite", "/day=1", "")],
)
def test_a_listing_starts_again_if_a_whole_commit_falls_within_it(
    program, s3, front, mode, folder, glob
):
    table = f"s3://bucket/overlap-{mode}{len(folder)}/t"
    program(table + folder, 'save("append", (1, "a"), (2, "b"))')
    first = threading.Lock()

    def commit_after_listing_one_folder(request):
        if "k%3D1%2F" not in request.path or not first.acquire(blocking=False):
            return None
        status, _, old_listing = request.forward()
        program(table + folder, f'save("{mode}", (1, "c"), (2, "d"))')
        return status, old_listing

    front.intercept = commit_after_listing_one_folder
    code = """
        files = _native.TableFiles([TABLE], "", "", True).files
        print(json.dumps([_native.RangeReader(file).read(0, 9).decode() for file in files]))
    """
    assert program(table + glob, code) == [["c", "d"]]
    assert first.locked()


def test_the_two_markers_are_written_and_read_in_an_order_that_hides_no_commit(program, front):
    table = "s3://bucket/markers/t"

    def markers():
        return [seen.replace("/bucket/markers/t/", "") for seen in front.seen if "/t/_" in seen]

    program(table, 'save("overwrite", (1, "a"))')
    assert markers()[-2:] == ["PUT _SUCCESS", "DELETE _INCOMPLETE"]
    front.reset()
    program(table, "show()")
    assert markers() == ["HEAD _SUCCESS", "HEAD _INCOMPLETE", "HEAD _INCOMPLETE", "HEAD _SUCCESS"]
    assert not any("k%3D1/_" in seen or "k=1/_" in seen for seen in front.seen)


@pytest.mark.parametrize(
    "read",
    [
        "sc.wholeTextFiles(TABLE, 1).values().map(str.strip)",
        "spark.read.text(TABLE).rdd.map(lambda row: row.value)",
    ],
)
def test_files_that_may_be_skipped_are_fetched_ahead_and_once(program, s3, front, read):
    for number in range(4):
        s3.put(
            f"skipped/{number}.gz",
            b"\x1f\x8bcut" if number == 1 else gzip.compress(b"%d\n" % number),
        )
    last_is_asked_for, in_time = threading.Event(), []

    def hold_up_the_first(request):
        if request.path.endswith("/3.gz"):
            last_is_asked_for.set()
        if request.path.endswith("/0.gz"):
            in_time.append(last_is_asked_for.wait(10))

    front.intercept = hold_up_the_first
    code = f"""
        from pyspark.sql import SparkSession
        sc.stop()
        conf = {{f"spark.{{part}}files.ignoreCorruptFiles": "true" for part in ("", "sql.")}}
        conf["spark.default.parallelism"] = 1
        spark = SparkSession.builder.config(map=conf).getOrCreate()
        sc = spark.sparkContext
        print(json.dumps({read}.collect()))
    """
    assert program("s3://bucket/skipped", code) == [["0", "2", "3"]]
    assert in_time == [True]
    assert front.seen.count("GET /bucket/skipped/3.gz") == 1


def test_announced_ranges_share_requests_and_any_order_reads_right(program, s3, front):
    s3.put("ranges/f", b"".join(b"%07d\n" % n for n in range(0, 5_000_000, 8)))
    code = """
        reader = _native.RangeReader(_native.TableFiles([TABLE], "", "", True).files[0])
        reader.will_read([(0, 8), (800, 808), (2_000_000, 4_400_000)])
        print(json.dumps([int(reader.read(at, 8)) for at in (4_399_992, 800, 0, 4_999_992)]))
    """
    assert program("s3://bucket/ranges/f", code) == [[4_399_992, 800, 0, 4_999_992]]
    assert front.seen.count("GET /bucket/ranges/f") == 4
