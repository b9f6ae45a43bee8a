"""Each example, on input whose answer is known."""

import collections
import gzip
import json
import math
import random
from pathlib import Path

import pytest

DICTIONARY = Path("/usr/share/dictd/gcide.dict.dz")


@pytest.fixture
def example(cluster):
    return lambda name, *arguments: cluster.run(f"relight-example-{name}", *arguments).stdout


def columns(output):
    return [line.split("\t") for line in output.splitlines()]


def test_wordcount(example, tmp_path):
    (tmp_path / "a").write_bytes(b"to be\tor\r\nnot  to\x0bbe \xff\n\n")
    (tmp_path / "b").write_bytes(b"be")
    output = example("wordcount", tmp_path / "a", tmp_path / "b")
    assert output == "3\tbe\n2\tto\n1\tnot\n1\tor\n1\t\ufffd\n"


@pytest.mark.skipif(not DICTIONARY.exists(), reason="Debian's dict-gcide is not installed")
def test_wordcount_of_a_dictionary_that_is_not_utf8(example, tmp_path):
    text = gzip.decompress(DICTIONARY.read_bytes())
    (tmp_path / "text").write_bytes(text)
    top = collections.Counter(text.split()).most_common(10)
    assert columns(example("wordcount", tmp_path / "text")) == [
        [str(n), w.decode()] for w, n in top
    ]


def test_csv_summary(example, tmp_path):
    rows = "".join(f'{n};"two\nlines {n % 3}";\r\n' for n in range(40_000))
    (tmp_path / "in.csv").write_text(f'\ufeffid;"say ""é""";none\r\n{rows}')
    assert json.loads(example("csv-summary", tmp_path / "in.csv")) == {
        "header": ["id", 'say "é"', "none"],
        "rows": 40_000,
        "distinct": [40_000, 3, 1],
    }


def test_log_analysis(example, tmp_path):
    line = '10.0.0.{} - - [01/Mar/2026:10:00:00 +0000] "GET {} HTTP/1.1" {} {} "-" "agent x"\n'
    requests = [(1, "/a", 200, 10), (2, "/a", 200, 5), (1, "/b", 404, "-")]
    (tmp_path / "log").write_text("".join(line.format(*each) for each in requests) + "junk\n")
    assert dict(columns(example("log-analysis", tmp_path / "log"))) == {
        "requests": "3",
        "malformed": "1",
        "bytes": "15",
        "clients": "2",
        "status 200": "2",
        "status 404": "1",
        "path /a": "2",
        "path /b": "1",
    }


def test_pagerank(example, tmp_path):
    links = {"a": "bc", "b": "c", "c": "ae", "d": "c"}
    edges = [f"{page}\t{target}\n" for page in links for target in links[page]]
    (tmp_path / "links").write_text("# comment\n" + "".join(edges * 2))
    ranks = dict.fromkeys("abcde", 1.0)
    for _ in range(5):
        ranks = {
            page: 0.15 + 0.85 * sum(ranks[p] / len(to) for p, to in links.items() if page in to)
            for page in ranks
        }
    found = {
        page: float(rank) for rank, page in columns(example("pagerank", tmp_path / "links", 5))
    }
    assert found == pytest.approx(ranks, rel=1e-5)
    assert list(found.values()) == sorted(found.values(), reverse=True)


def test_kmeans(example, tmp_path):
    centres = [(-50, 0), (0, 40), (30, 5)]
    steps = [(-1, 0), (1, 0), (0, 2.5), (0, -2.5)]
    rows = [f"{y + dy},{x + dx}\n" for x, y in centres for dx, dy in steps]
    (tmp_path / "points").write_text("y,x\n" + "".join(rows))
    found = columns(example("kmeans", tmp_path / "points", 3))
    assert sorted((float(x), float(y)) for x, y in found) == centres


def test_sort(example, tmp_path):
    chance = random.Random(1)
    lines = [bytes(chance.choices(b"ab\xff\0", k=chance.randrange(30))) for _ in range(50_000)]
    (tmp_path / "in").write_bytes(b"".join(line + b"\n" for line in lines))
    example("sort", tmp_path / "in", tmp_path / "out")
    parts = sorted((tmp_path / "out").glob("part-*"))
    assert len(parts) > 1
    assert b"".join(map(Path.read_bytes, parts)).split(b"\n")[:-1] == sorted(lines)


def test_monte_carlo_resumes(example):
    first = dict(columns(example("monte-carlo", "pi", 1)))
    second = dict(columns(example("monte-carlo", "pi", 2)))
    assert second["round 1"] == first["round 1"]
    assert float(second["round 2"]) == pytest.approx(math.pi, abs=0.003)
    assert first["points drawn by this run"] == second["points drawn by this run"] == "4000000"
