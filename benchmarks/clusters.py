"""Starts a program on a fresh two-worker cluster of Relight or of a peer."""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import zlib
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "peers"
BUILD = Path(os.environ.get("RELIGHT_BUILD_DIR", HERE.parent / "build")).resolve()
PEERS_PYTHON = Path(os.environ.get("RELIGHT_PEERS_DIR", BUILD / "peers"), "bin", "python")
SPARK_CONF = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.memory": "4g",
    "spark.executor.memory": "4g",
    "spark.cores.max": "2",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.default.parallelism": "4",
    "spark.sql.shuffle.partitions": "4",
    "spark.hadoop.fs.local.block.size": str(1 << 30),  # one input file, one task
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.kryo.referenceTracking": "false",
    "spark.shuffle.compress": "false",
    "spark.shuffle.spill.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
    "spark.broadcast.compress": "false",
    "spark.broadcast.blockSize": "128k",  # every stage allocates one block for its task binary
    "spark.python.worker.memory": "2g",
    "spark.python.unix.domain.socket.enabled": "true",
}
JVM_OPTIONS = "-XX:+UseParallelGC -Xms4g -XX:+UseTransparentHugePages"
LOG4J = """\
rootLogger.level = warn
rootLogger.appenderRef.err.ref = err
appender.err.type = Console
appender.err.name = err
appender.err.target = SYSTEM_ERR
appender.err.layout.type = PatternLayout
appender.err.layout.pattern = %d{HH:mm:ss.SSS} %p %c{1}: %m%n
"""
# A network with loopback only, and a PID namespace so that no process outlives its run.
ISOLATE = [
    *("unshare", "--net", "--pid", "--kill-child", "--mount-proc"),
    *(["--map-root-user"] if os.geteuid() else []),
    *("sh", "-c", 'ip link set lo up && "$@"; exit', "sh"),
]
# Default settings: TCP, encryption, Redis and checksums.
ON_RELIGHT = 'relight up --dir cluster --executors 2 --slots 1 >&2 && . cluster/env && exec "$@"'


def spark_home() -> Path:
    spec = find_spec("pyspark")
    if spec is None or spec.origin is None:
        sys.exit(f"pyspark not found: run benchmarks/peers/install.sh {PEERS_PYTHON.parents[1]}")
    return Path(spec.origin).parent


def build_jar() -> Path:
    source = PROGRAMS / "SparkBench.java"
    jar = Path(sys.prefix, f"spark-bench-{zlib.crc32(source.read_bytes()):08x}.jar")
    if not jar.exists():
        with tempfile.TemporaryDirectory() as classes:
            jars = spark_home() / "jars" / "*"
            subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", classes, source], check=True)
            subprocess.run(["jar", "cf", jar, "-C", classes, "."], check=True)
    return jar


def build_relight(peer: str, program: str) -> None:
    """Builds the C++ program, or the module for this interpreter, if the build lacks it."""
    module = BUILD / "python" / "relight" / f"_native{sysconfig.get_config_var('EXT_SUFFIX')}"
    target = program if peer == "relight" else "relight-python"
    if (BUILD / "bin" / target if peer == "relight" else module).exists():
        return
    configure = ["cmake", "--preset", "release", "-B", str(BUILD)]
    if peer == "relight-python":
        others = [] if module.name.startswith("_native.cpython-311") else [sys.executable]
        pythons = ";".join(["/usr/bin/python3", *others])
        configure += ["-DRELIGHT_PYTHON=ON", f"-DRELIGHT_PYTHONS={pythons}"]
    for step in (configure, ["cmake", "--build", str(BUILD), "-t", target, "relight-programs"]):
        subprocess.run(step, cwd=HERE.parent, stdout=sys.stderr, check=True)


def command(peer: str, program: str, script: str, conf: list[str], presized: bool) -> list[str]:
    """C++ runs `program`, and both Pythons `script`. `conf` and `presized` are for Spark."""
    if peer.startswith("relight"):
        build_relight(peer, program)
        driver = [program] if peer == "relight" else ["relight", "submit", str(PROGRAMS / script)]
        return ["sh", "-c", ON_RELIGHT, "sh", *driver]
    if peer in ("dask", "duckdb", "ray"):
        return [sys.executable, str(PROGRAMS / f"{peer}_bench.py")]
    master = "local[2]" if peer == "spark-local" else "local-cluster[2,1,4096]"
    submit = [str(spark_home() / "bin" / "spark-submit"), "--master", master]
    settings = [f"{key}={value}" for key, value in SPARK_CONF.items()]
    if presized:
        settings.append(f"spark.driver.extraJavaOptions={JVM_OPTIONS}")
        settings.append(f"spark.executor.extraJavaOptions={JVM_OPTIONS}")
    for setting in settings + conf:
        submit += ["--conf", setting]
    if peer == "pyspark":
        options = "PYSPARK_SUBMIT_ARGS=" + shlex.join([*submit[1:], "pyspark-shell"])
        return ["env", options, sys.executable, str(PROGRAMS / script)]
    return [*submit, "--class", "SparkBench", str(build_jar()), peer]


def environment(peer: str, scratch: Path) -> dict[str, str]:
    common = {
        "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}",
        "LANG": "C.UTF-8",
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    # Relight's Python runs on the same interpreter as PySpark, where that is installed.
    if find_spec("pyspark"):
        common["PYSPARK_PYTHON"] = sys.executable
    if peer.startswith("relight"):
        return common
    (scratch / "log4j2.properties").write_text(LOG4J)
    # Without this file in HOME, Ray probes cloud metadata services even with usage stats off.
    (scratch / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        **common,
        "SPARK_HOME": str(spark_home()),
        "SPARK_CONF_DIR": str(scratch),
        "SPARK_LOCAL_DIRS": str(scratch),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: use loopback, discover no IP
    }


def prefer_peers_python() -> None:
    """Starts this program again on the peers' interpreter, if that is installed."""
    if not find_spec("pyspark") and PEERS_PYTHON.exists() and Path(sys.executable) != PEERS_PYTHON:
        os.execv(PEERS_PYTHON, [str(PEERS_PYTHON), *sys.argv])
