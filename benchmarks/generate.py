"""Writes the benchmark inputs, and expected.json: their checks, computed with numpy alone."""

import argparse
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Check = list[float]

FILES = 4
ITERATIONS = 10
DECIMALS = 6


def write(directory: Path, parts: Iterable[bytes]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for index, part in enumerate(parts):
        (directory / f"part-{index}").write_bytes(part)


def spell(numbers: Array, base: int, zero: str) -> Array:
    """One row of digit characters per number, left-padded with NUL."""
    digits: list[Array] = []
    rest = numbers.astype(np.uint32)
    while not digits or rest.any():
        digit = (rest % base + ord(zero)).astype(np.uint8)
        digits.append(np.where(rest > 0, digit, 0) if digits else digit)
        rest //= base
    return np.stack(digits[::-1], axis=1)


def spell_integers(numbers: Array) -> Array:
    return spell(numbers, 10, "0")


def spell_fractions(numbers: Array) -> Array:
    """As printf's %f does."""
    whole, fraction = np.divmod((abs(numbers) * 10**DECIMALS).round(), 10**DECIMALS)
    sign = np.where(numbers < 0, ord("-"), 0).astype(np.uint8)
    decimals = spell_integers(fraction + 10**DECIMALS)
    decimals[:, 0] = ord(".")
    return np.column_stack([sign, spell_integers(whole), decimals])


def csv(table: Array) -> bytes:
    spell_column = spell_fractions if table.dtype.kind == "f" else spell_integers
    comma = np.full((len(table), 1), ord(","), np.uint8)
    text = np.hstack([cell for column in table.T for cell in (spell_column(column), comma)])
    text[:, -1] = ord("\n")
    return text.tobytes().replace(b"\0", b"")


def write_csv(directory: Path, table: Array) -> None:
    write(directory, map(csv, np.array_split(table, FILES)))


def scattered_ids(rng: Generator, count: int) -> Array:
    """Distinct numbers of up to 31 bits, in no order."""
    return rng.choice(2**31 - 1, count, replace=False)


def wordcount(out: Path, rng: Generator, scale: float) -> Check:
    size = int(1_000_000 * scale)
    # A unique lower-case stem, 0 to 5 capitals, and a separator.
    suffix = rng.integers(ord("A"), ord("Z") + 1, (size, 6), np.uint8)
    suffix[np.arange(6) >= rng.integers(0, 6, (size, 1))] = 0
    suffix[:, -1] = ord(" ")
    vocabulary = np.hstack([spell(np.arange(size), 26, "a"), suffix])
    counts = np.zeros(size, np.int64)

    def part() -> bytes:
        lines = int(8_000_000 * scale) // FILES
        ranks = (size ** rng.random(lines * 10)).astype(np.int64) - 1  # Zipf, exponent 1
        counts[:] += np.bincount(ranks, minlength=size)
        text = vocabulary.take(ranks, axis=0)
        text[9::10, -1] = ord("\n")
        return text.tobytes().translate(None, b"\0")

    write(out / "text", (part() for _ in range(FILES)))
    return [int(np.count_nonzero(counts)), *np.sort(counts)[:-11:-1].tolist()]


def sort(out: Path, rng: Generator, scale: float) -> Check:
    records = rng.integers(0, 256, (int(5_000_000 * scale), 100), np.uint8)
    write(out / "records", (part.tobytes() for part in np.array_split(records, FILES)))
    keys = records[:, :10].copy()
    # Sorting by the first eight bytes as a number leaves little for the slow sort of whole keys.
    order = np.argsort(keys[:, :8].copy().view(">u8").ravel().astype(np.uint64))
    order = order[np.argsort(keys.view("S10").ravel()[order], kind="stable")]
    crc = 0
    for part in np.array_split(order, 1000):
        crc = zlib.crc32(records.take(part, axis=0).data, crc)
    return [len(records), crc]


def join(out: Path, rng: Generator, scale: float) -> Check:
    customers, orders = int(1_000_000 * scale), int(10_000_000 * scale)
    region = rng.integers(0, 25, customers)
    ids = scattered_ids(rng, customers * 21 // 20)
    buyer = rng.integers(0, len(ids), orders)  # about 5% match no customer
    amount = rng.integers(1, 100_000, orders)
    write_csv(out / "customers", np.column_stack([ids[:customers], region]))
    write_csv(out / "orders", np.column_stack([scattered_ids(rng, orders), ids[buyer], amount]))
    known = buyer < customers
    regions = region[buyer[known]]
    return [len(np.unique(regions)), int(((regions + 1) * amount[known]).sum())]


def pagerank(out: Path, rng: Generator, scale: float) -> Check:
    nodes = int(500_000 * scale)
    ring = np.arange(nodes)  # gives every node at least one edge in and one out
    popular = rng.permutation(nodes)[(nodes * rng.random(9 * nodes) ** 3).astype(np.int64)]
    source = np.concatenate([ring, rng.integers(0, nodes, 9 * nodes)])
    target = np.concatenate([(ring + 1) % nodes, popular])
    edges = scattered_ids(rng, nodes)[np.column_stack([source, target])]
    write_csv(out / "edges", rng.permutation(edges))
    degree = np.bincount(source)
    rank: Array = np.ones(nodes)
    for _ in range(ITERATIONS):
        rank = 0.15 + 0.85 * np.bincount(target, (rank / degree)[source])
    return [nodes, float((rank * rank).sum())]


def kmeans(out: Path, rng: Generator, scale: float) -> Check:
    size = int(2_000_000 * scale)
    blobs = rng.uniform(-30, 30, (16, 8))
    points = rng.normal(blobs[rng.integers(0, 16, size)], 8).round(DECIMALS)
    write_csv(out / "points", points)
    centres = points[:16].copy()
    (out / "centres").write_bytes(csv(centres))
    for _ in range(ITERATIONS):
        nearest = ((centres * centres).sum(axis=1) - 2 * (points @ centres.T)).argmin(axis=1)
        sizes = np.bincount(nearest, minlength=16)
        sums = np.column_stack([np.bincount(nearest, column, 16) for column in points.T])
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return [float(centres.sum(axis=1) @ np.arange(1, 17))]


def main() -> None:
    makers = {make.__name__: make for make in [wordcount, sort, join, pagerank, kmeans]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--workloads", nargs="+", choices=makers, default=list(makers))
    args = parser.parse_args()
    expected = {
        name: make(args.out, np.random.default_rng([args.seed, index]), args.scale)
        for index, (name, make) in enumerate(makers.items())
        if name in args.workloads
    }
    (args.out / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
