"""`relight submit`."""

import subprocess
import sys

import pytest
from relight import Row

from harness import BIN, BUILD, need, run


def test_flags_of_spark_submit(cluster, script, tmp_path):
    (tmp_path / "lib").mkdir()
    module = script("from pyspark import TaskContext\nPREFIX = 'p'", "lib/shipped.py")
    data = script("from a file", "data.txt")
    program = script("""
        import sys
        import shipped
        from pyspark import SparkFiles
        from pyspark.sql import SparkSession

        def look(_):
            import os, pyspark.rdd
            with open(SparkFiles.get("data.txt")) as file:
                where = shipped.TaskContext.get().partitionId()
                return shipped.PREFIX, where, file.read(), os.environ["MOOD"]

        if __name__ == "__main__":
            sc = SparkSession.builder.getOrCreate().sparkContext
            print(sys.argv[1:], sc.appName, sc.defaultParallelism, sc.range(1).map(look).collect())
    """)
    flags = ["--name", "the app", "--py-files", module, "--files", data, "--num-executors", 9]
    flags += ["--conf", "spark.default.parallelism=3", "--conf", "spark.executorEnv.MOOD=a=b,c"]
    printed = cluster.run("relight", "submit", *flags, program, "--name", "x", "-h").stdout
    assert printed == "['--name', 'x', '-h'] the app 3 [('p', 2, 'from a file', 'a=b,c')]\n"


def test_the_rest_of_pyspark_can_be_imported_but_not_used(script):
    program = script("""
        from py4j.protocol import Py4JJavaError
        from pyspark.mllib.clustering import KMeans
        from pyspark.sql import SQLContext, functions
        from pyspark.sql.types import *
        KMeans.train(None, 2)
    """)
    failed = run("relight", "submit", program, check=False)
    assert failed.returncode == 1
    assert "pyspark.mllib.clustering.KMeans.train is not supported" in failed.stderr


def test_importing_relight_does_not_shadow_pyspark():
    code = "import importlib.util as u; a = u.find_spec('pyspark'); import relight; "
    code += "assert u.find_spec('pyspark') == a"
    subprocess.run([sys.executable, "-c", code], cwd=BUILD / "python", check=True)


def test_any_program_keeps_its_arguments_and_status():
    ended = run("relight", "submit", "sh", "-c", 'echo "$1"; exit 7', "sh", "a b", check=False)
    assert (ended.returncode, ended.stdout) == (7, "a b\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "needs a PROGRAM"),
        (["absent.py"], "cannot read absent.py"),
        (["--jams", "x", "a.py"], "no flag --jams"),
        (["app.jar"], "runs Python and C++"),
        (["-m"], "needs the name of a module"),
        (["-m", "absent"], "no module named absent"),
        (["--conf", "novalue", "true"], "KEY=VALUE"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    failed = run("relight", "submit", *arguments, check=False)
    assert failed.returncode != 0
    assert cause in failed.stderr


def test_classes_of_main_travel_without_being_repeated(cluster, script):
    program = script("""
        import collections, datetime, enum, typing
        from pyspark import SparkConf, SparkContext

        Point = collections.namedtuple("Point", "x y")
        Side = enum.Enum("Side", "LEFT RIGHT")

        class Typed(typing.NamedTuple):
            n: int

        class Reduced:
            def __init__(self, n):
                self.n = n

            def __reduce__(self):
                return Reduced, (self.n,)

        class Zone(datetime.tzinfo):
            def utcoffset(self, _):
                return datetime.timedelta(hours=2)

        def build(n):
            return Point(n, n), Side.LEFT, Reduced(Typed(n)), datetime.time(3, tzinfo=Zone())

        # Each record would take several KiB if it held its classes.
        sc = SparkContext(conf=SparkConf().set("spark.driver.maxResultSize", "1m"))
        for rdd in (sc.range(1000).map(build), sc.parallelize(map(build, range(1000)))):
            point, side, reduced, time = max(rdd.repartition(3).collect())
            print(type(point) is Point, side is Side.LEFT, reduced.n, time)
    """)
    printed = cluster.run("relight", "submit", program).stdout
    assert printed == "True True Typed(n=999) 03:00:00+02:00\n" * 2


def test_a_detached_script_keeps_its_settings(cluster, script):
    program = script("""
        from pyspark import SparkContext
        sc = SparkContext()
        print(sc.appName, sc.range(5).sum())
    """)
    driver = cluster.run("relight", "submit", "--detach", "--name", "far", program).stdout.strip()
    assert cluster.run("relight", "detached", "wait", driver).stdout == "far 10\n"


def test_names_that_pyspark_exports_beside_the_rdd_api(cluster, script):
    program = script("""
        from pyspark import Row, SparkContext, TaskContext, cloudpickle, keyword_only, since
        from pyspark.errors import AnalysisException, PySparkKeyError
        from pyspark.serializers import AutoBatchedSerializer, PickleSerializer
        from pyspark.util import VersionUtils

        class Model:
            @keyword_only
            @since("2.0")
            def __init__(self, depth=1):
                "Grows."

        sc = SparkContext(serializer=AutoBatchedSerializer(PickleSerializer()))
        rows = sc.range(2, numSlices=2).map(lambda _: Row(at=TaskContext().partitionId()))
        try:
            {}[0]
        except (AnalysisException, PySparkKeyError):
            print(rows.collect(), TaskContext().partitionId(), TaskContext.get())
        print(Model(depth=2)._input_kwargs, Model.__init__.__doc__.split()[-1])
        print(VersionUtils.majorMinorVersion(sc.version), cloudpickle.loads(cloudpickle.dumps(5)))
        import pyspark, relight
        assert pyspark.__file__ == relight.__file__
    """)
    printed = cluster.run("relight", "submit", program).stdout.splitlines()
    assert printed == ["[Row(at=0), Row(at=1)] None None", "{'depth': 2} 2.0", "(4, 1) 5"]


def test_a_row_keeps_every_value_whatever_its_fields_are_called(sc):
    rows = sc.parallelize([Row("a", "a")(1, 2), Row("cls", 7)(3, 4), Row("a", "b")(5)]).collect()
    assert repr(rows) == "[Row(a=1, a=2), Row(cls=3, 7=4), Row(a=5)]"
    with pytest.raises(ValueError, match="too many"):
        Row("a")(1, 2)
    with pytest.raises(RuntimeError, match="read-only"):
        rows[0].a = 2


def test_local_star_follows_the_cpu_limit_of_the_cgroup(script):
    namespace = ("--map-root-user", "--mount", "sh", "-c")
    if run(need("unshare"), *namespace, "true", check=False).returncode != 0:
        pytest.skip("unprivileged namespaces are not allowed")
    program = script("""
        from pyspark import SparkContext
        sc = SparkContext("local[*]")
        print(sc.defaultParallelism, sc.range(5).sum())
    """)
    half_a_core = """
        set -e; mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir cpu
        echo 50000 100000 >cpu.max; echo 50000 >cpu/cpu.cfs_quota_us
        echo 100000 >cpu/cpu.cfs_period_us; exec "$0" submit "$1"
    """
    limited = run(need("unshare"), *namespace, half_a_core, BIN / "relight", program)
    assert limited.stdout == "1 10\n"
