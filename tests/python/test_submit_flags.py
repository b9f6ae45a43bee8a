"""Each flag of spark-submit is honoured, harmless or refused with its reason."""

import json
import re

import pytest
from relight import SparkContext

from harness import ROOT, run

SETTINGS = {
    "--master": ("spark.master", "local[1]"),
    "--deploy-mode": ("spark.submit.deployMode", "client"),
    "--name": ("spark.app.name", "a b"),
    "--py-files": ("spark.submit.pyFiles", "a.py"),
    "--files": ("spark.files", "a,b"),
    "--archives": ("spark.archives", "a.zip#a"),
    "--executor-memory": ("spark.executor.memory", "1g"),
    "--executor-cores": ("spark.executor.cores", "2"),
    "--num-executors": ("spark.executor.instances", "3"),
    "--total-executor-cores": ("spark.cores.max", "4"),
    "--driver-memory": ("spark.driver.memory", "2g"),
    "--driver-cores": ("spark.driver.cores", "1"),
    "--driver-java-options": ("spark.driver.extraJavaOptions", "-Xss4m -Dx=y"),
    "--driver-library-path": ("spark.driver.extraLibraryPath", "/opt/mine"),
    "--driver-class-path": ("spark.driver.extraClassPath", "a.jar"),
    "--driver-default-class-path": ("spark.driver.defaultExtraClassPath", "b.jar"),
    "--jars": ("spark.jars", "a.jar,b.jar"),
    "--packages": ("spark.jars.packages", "org.apache.hadoop:hadoop-aws:3.4.1"),
    "--exclude-packages": ("spark.jars.excludes", "a:b"),
    "--repositories": ("spark.jars.repositories", "https://example.com"),
    "--queue": ("spark.yarn.queue", "default"),
}
REFUSED = {
    "--class x": "JVM",
    "--remote sc://x": "Spark Connect",
    "--proxy-user x": "executors' user",
    "--principal x": "Kerberos",
    "--keytab x": "Kerberos",
    "--load-spark-defaults": "--properties-file",
    "--kill x": "relight detached delete",
    "--status x": "relight detached list",
}


@pytest.fixture
def submit(script):
    """Returns the driver's settings, and what it printed to standard error."""
    program = script("""
        import json, os, pyspark
        print(json.dumps(dict(pyspark.SparkConf().getAll(), path=os.getenv("LD_LIBRARY_PATH"))))
    """)

    def settings(*flags):
        ended = run(
            "relight", "submit", *flags, program, check=False, env={"LD_LIBRARY_PATH": "/a"}
        )
        return json.loads(ended.stdout or "null"), ended.stderr

    return settings


def test_flags_stand_for_their_settings(submit):
    flags = [word for flag, (_, value) in SETTINGS.items() for word in (flag, value)]
    secret = "spark.hadoop.fs.s3a.secret.key"
    settings, printed = submit(*flags, "--supervise", "-v", "-c", f"{secret}=hush")
    assert settings.items() >= {*SETTINGS.values(), (secret, "hush"), ("path", "/opt/mine:/a")}
    assert re.findall(r"(--\S+) has no effect", printed) == [
        "--jars",
        "--packages",
        "--queue",
        "--supervise",
    ]
    assert submit()[1] == ""
    assert "spark.cores.max=4\n" in printed
    assert "hush" not in printed
    assert run("relight", "submit", "--version").stdout == run("relight", "--version").stdout


@pytest.mark.parametrize(("words", "reason"), REFUSED.items())
def test_a_refused_flag_gives_its_reason(submit, words, reason):
    settings, printed = submit(*words.split())
    assert settings is None
    assert re.search(rf"{words.split()[0]} is refused: .*{reason}", printed)


def test_the_manual_lists_every_flag():
    manual = (ROOT / "docs/starting.md").read_text()
    flags = re.findall(r"^ +(?:-\w,)?(--[\w-]+)", run("relight", "submit", "--help").stdout, re.M)
    assert len(flags) > 35
    assert [flag for flag in flags if f"`{flag}`" not in manual] == []


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_a_properties_file_is_read_as_java_does(submit, tmp_path, start, end):
    lines = [
        "spark.a   one two  ",
        "# A comment does not go on \\",
        "",
        "  ! nor this",
        "spark.b=x=y",
        "\tspark.c : \\u00e9é\\ud83d\\ude00\\t\\\\",
        "spark.d  first,\\",
        "         second",
        "spark.e",
        "spark.app.name from the file",
        "spark.f from the file",
        "spark.g from the first file",
    ]
    (tmp_path / "one").write_bytes((start + end.join(lines)).encode())
    (tmp_path / "two").write_text("spark.g from the second")
    files = ["--properties-file", tmp_path / "one", "--properties-file", tmp_path / "two"]
    flags = ["--name=flag", "--conf=spark.app.name=conf", "--conf=spark.f=conf"]
    assert submit(*flags, *files)[0] == {
        "spark.a": "one two",
        "spark.b": "x=y",
        "spark.c": "éé😀\t\\",
        "spark.d": "first,second",
        "spark.e": "",
        "spark.f": "conf",
        "spark.g": "from the second",
        "spark.app.name": "flag",
        "path": "/a",
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("spark.a 1".encode("utf-16"), "save it as UTF-8"),
        (b"\nspark.a C:\\users", "line 2: \\u needs four"),
        (b"spark.a,1", "line 1: expected the name"),
        (b"spark.io.encryption.enabled true", "spark.io.encryption.enabled is refused"),
    ],
)
def test_a_bad_properties_file_is_named(submit, tmp_path, content, cause):
    (tmp_path / "bad").write_bytes(content)
    settings, printed = submit("--properties-file", tmp_path / "bad")
    assert settings is None
    assert cause in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("--keytab k", "Kerberos"), ("--jams x", "no flag --jams"), ("--name", "needs a value")],
)
def test_a_mistake_in_the_variable_is_named(monkeypatch, arguments, cause):
    monkeypatch.setenv("PYSPARK_SUBMIT_ARGS", arguments)
    with pytest.raises(ValueError, match=f"PYSPARK_SUBMIT_ARGS.*{cause}"):
        SparkContext()


@pytest.mark.parametrize("flags", [("--num-executors", 3), ("-c", "spark.executor.instances=3")])
def test_a_number_of_executors_gets_one_notice(cluster, script, flags):
    program = script("import pyspark; pyspark.SparkContext()")
    printed = cluster.run("relight", "submit", *flags, program).stderr
    assert printed.count("spark.executor.instances or --num-executors has no effect") == 1
