"""Runs a job whose task leaves a process behind, says so, and waits for its input to end."""

import subprocess
import sys

from relight import SparkContext


def leave_a_process(number):
    quiet = subprocess.DEVNULL
    subprocess.Popen(["sleep", "600"], stdout=quiet, stderr=quiet, start_new_session=True)
    return number


context = SparkContext()
print(context.parallelize([42], 1).map(leave_a_process).sum(), flush=True)
try:
    sys.stdin.read()
except KeyboardInterrupt:
    print(context.parallelize(range(10), 2).sum(), flush=True)
