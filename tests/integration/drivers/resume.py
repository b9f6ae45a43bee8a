"""Checkpoints a dataset, and waits for a file to appear. Computing a record leaves a mark."""

import sys
import time
from pathlib import Path

from relight import SparkContext

folder = Path(sys.argv[1])


def square(number):
    with (folder / "computed").open("a") as marks:
        marks.write("x")
    return number * number


squares = SparkContext().parallelize(range(10), 2).map(square)
squares.checkpoint("squares")
total = squares.sum()
print("checkpointed", flush=True)
while not (folder / "go").exists():
    time.sleep(0.05)
print(total)
sys.exit(7)
