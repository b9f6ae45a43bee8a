"""Prints, as JSON, what every case and random pipeline gives on whatever `pyspark` is.

The suite runs it with `relight submit`. To record the answers of real PySpark, run from the root:

    PYTHONHASHSEED=0 SPARK_LOCAL_IP=127.0.0.1 PYSPARK_PYTHON=$PEERS/bin/python \\
        $PEERS/bin/python tests/python/differential/answer.py tests/python/differential/pyspark.json

where $PEERS is what benchmarks/peers/install.sh made. Answers that the file has already are kept.
"""

import json
import sys
import tempfile
from pathlib import Path

import cases
import file_cases
import pipelines
from pyspark import SparkConf, SparkContext


def questions(folder):
    for module, arguments in ((cases, ()), (file_cases, (folder,))):
        for name, case in vars(module).items():
            if name.startswith("case_"):
                yield name.removeprefix("case_"), case, arguments
    for seed in range(pipelines.SEEDS):
        yield f"pipeline of seed {seed}", pipelines.run, (seed,)


def main():
    output = Path(sys.argv[1])
    answers = json.loads(output.read_text()) if output.exists() else {}
    conf = SparkConf().set("spark.ui.enabled", "false").set("spark.log.level", "OFF")
    with SparkContext("local[2]", conf=conf) as sc, tempfile.TemporaryDirectory() as folder:
        for module in (cases, file_cases, pipelines):
            sc.addPyFile(module.__file__)
        for name, question, arguments in questions(Path(folder)):
            if name not in answers:
                answers[name] = cases.outcome(question, sc, *arguments)
                output.write_text(json.dumps(answers, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
