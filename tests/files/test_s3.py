"""s3:// against MinIO, through a front that can fail on purpose."""

import collections
import gzip
import shutil
from urllib.parse import parse_qs

import pytest
from s3_servers import KEY_ID, SECRET, Front, Minio

from harness import BIN, Cluster, run

MINIO = shutil.which("minio")
pytestmark = pytest.mark.skipif(not MINIO, reason="no minio on PATH (conda-forge's minio-server)")

DENIED = (403, b"<Error><Code>AccessDenied</Code><Message>No</Message></Error>")


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    server = Minio(MINIO, tmp_path_factory.mktemp("minio"))
    try:
        server.wait()
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="module")
def front(s3):
    with Front(s3.address) as server:
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def healthy(front):
    front.intercept = lambda request: None
    front.seen.clear()


@pytest.fixture(scope="module")
def settings(front):
    return {
        "AWS_ENDPOINT_URL": front.url,
        "AWS_ENDPOINT_URL_S3": "",
        "AWS_ENDPOINT_URL_STS": "",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_SESSION_TOKEN": "",
        "AWS_WEB_IDENTITY_TOKEN_FILE": "",
        "no_proxy": "*",
    }


@pytest.fixture(scope="module")
def s3_cluster(settings, tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("cluster"), env=settings)
    yield started
    started.down()
    for path in started.dir.rglob("*"):
        assert not path.is_file() or SECRET.encode() not in path.read_bytes(), path


@pytest.fixture
def job(s3_cluster, settings):
    def run_job(*arguments, check=True, **env):
        result = s3_cluster.run("files-job", *arguments, env=settings | env, check=check)
        assert check or result.returncode == 1
        return result.stdout if check else result.stderr

    return run_job


def test_libcurl_is_not_linked():
    assert "curl" not in run(shutil.which("ldd"), BIN / "files-job").stdout


def test_ranged_reads_and_multipart_upload(job, s3, front):
    text = b"".join(b"%d %s\n" % (n, b"x" * 500) for n in range(36_000))
    s3.put("big/in", text)
    assert job("text", "s3a://bucket/big/in", "count", "-", "cut") == "36000\n"
    s3.put("big/in.gz", gzip.compress(text, 1))
    job("text", "s3://bucket/big/in.gz", "text", "s3://bucket/big/to/out")
    assert s3.objects("big/to/") == {"out/_SUCCESS": b"", "out/part-00000": text}
    assert any("partNumber=3" in request for request in front.seen)


def test_awkward_keys_globs_and_hidden_objects(job, s3):
    folder = "odd/a b+c&d=é%2F<x>"
    for name in ("1.csv", "2.csv", "_hidden", "sub/3.csv"):
        s3.put(f"{folder}/{name}", b'h,i\n"%s\n",x\n' % name.encode())
    s3.put(f"{folder}/empty/", b"")
    assert job("csv", f"s3://bucket/{folder}/", "count", "-", "cut") == "3\n"
    job("csv", "s3://bucket/odd/a*/{2,9}.c?v", "csv", f"s3://bucket/{folder}/o ut")
    assert s3.objects(f"{folder}/o ut/")["part-00000.csv"] == b'h,i\n"2.csv\n",x\n'


def test_listing_goes_past_one_page(job, s3, front):
    for number in range(1010):
        s3.put(f"many/{number:04}", b"line\n" if number % 100 == 9 else b"")
    assert job("text", "s3://bucket/many", "count", "-") == "11\n"
    assert any("continuation-token" in request for request in front.seen)


def test_output_is_replaced_only_when_asked_and_only_by_a_success(job, s3, tmp_path):
    out, source = "s3://bucket/replace/out", tmp_path / "in"
    s3.put("replace/out/old", b"old")
    s3.put("replace/outer", b"kept")
    before = s3.objects("replace/")
    source.write_text("a\n" * 50 + "fail\n")
    assert "already exists" in job("text", source, "text", out, check=False)
    assert "told to fail" in job("text", source, "text", out, "overwrite", "cut", check=False)
    assert s3.objects("replace/out") == {"/old": b"old", "er": b"kept"}
    source.write_text("crash once\n")
    job("text", source, "text", out, "overwrite")
    assert s3.objects("replace/") == {
        "out/_SUCCESS": b"",
        "out/part-00000": b"crash once\n",
        "outer": before["outer"],
    }


def test_a_publication_that_fails_is_never_read(job, s3, front):
    s3.put("half/in", b"line\n" * 70)
    front.intercept = lambda request: (
        request.command == "PUT" and "part-00003" in request.path and DENIED
    )
    copy = ("text", "s3://bucket/half/in", "text", "s3://bucket/half/out", "cut", "overwrite")
    assert "AccessDenied" in job(*copy, check=False)
    assert list(s3.objects("half/")) == ["in"]
    s3.put("half/out/part-00000", b"old")
    assert "AccessDenied" in job(*copy, check=False)
    assert "is not whole" in job("text", "s3://bucket/half/out", "count", "-", check=False)


def test_passing_failures_are_retried(job, s3, front):
    tries = collections.Counter()

    def fail_first(request):
        what = (request.command, request.path, request.headers["range"])
        tries[what] += 1
        request.cut_short = tries[what] == 2 and request.command == "GET"
        status = 200 if "x-amz-copy-source" in request.headers else 503
        return tries[what] == 1 and (status, b"<Error><Code>SlowDown</Code></Error>")

    s3.put("retry/in", b"a\nb\n")
    front.intercept = fail_first
    job("text", "s3://bucket/retry/in", "text", "s3://bucket/retry/out")
    assert s3.objects("retry/out/") == {"_SUCCESS": b"", "part-00000": b"a\nb\n"}


def test_an_object_that_changes_is_never_mixed(job, s3, front):
    s3.put("changing", b"old\n")
    front.intercept = lambda request: request.command == "GET" and s3.put("changing", b"new\n")
    assert "has changed" in job("text", "s3://bucket/changing", "count", "-", check=False)


def test_checkpoints(job, s3, front):
    s3.put("saved/in", b"a\nb\n")
    count = ("text", "s3://bucket/saved/in", "count", "-", "checkpoint")
    assert job(*count, RELIGHT_CHECKPOINT_DIR="s3://bucket/saved/at") == "2\n"
    assert s3.objects("saved/at/")
    front.seen.clear()
    assert job(*count, RELIGHT_CHECKPOINT_DIR="s3://bucket/saved/at") == "2\n"
    assert "GET /bucket/saved/in" not in front.seen


def test_errors_name_the_cause_and_no_secret(job, front):
    def error(path="s3://bucket/none", **env):
        return job("text", path, "count", "-", check=False, **env)

    assert "s3://bucket/none does not exist" in error()
    assert "NoSuchBucket" in error("s3://other/x")
    assert "SignatureDoesNotMatch" in error(AWS_SECRET_ACCESS_KEY="wrong")
    assert "no AWS_* credentials" in error(AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="")
    front.intercept = lambda request: (500, b"")
    front.seen.clear()
    assert "HTTP status 500" in error(AWS_MAX_ATTEMPTS="2")
    assert len(front.seen) == 2
    front.intercept = lambda request: (
        request.command == "GET" and (403, DENIED[1].replace(b"No", SECRET.encode()))
    )
    assert "AccessDenied (HTTP status 403): ***" in error()


def test_web_identity(s3, front, settings, tmp_path):
    def sts(request):
        if request.path != "/":
            return None
        form = parse_qs(request.body.decode())
        known = form["WebIdentityToken"] == ["pod+token"] and form["RoleArn"] == ["arn:test"]
        return (200, s3.temporary_keys()) if known else DENIED

    front.intercept = sts
    s3.put("pod/in", b"a\n")
    token = tmp_path / "token"
    env = settings | {
        "AWS_ACCESS_KEY_ID": "",
        "AWS_SECRET_ACCESS_KEY": "",
        "AWS_WEB_IDENTITY_TOKEN_FILE": str(token),
        "AWS_ROLE_ARN": "arn:test",
    }
    copy = ("files-job", "text", "s3://bucket/pod/in", "text", "s3://bucket/pod/out")
    token.write_text("pod+token\n")
    run(*copy, env=env)
    assert s3.objects("pod/out/")["part-00000"] == b"a\n"
    assert front.seen.count("POST /") == 2  # The driver and the one worker.
    token.write_text("stale-token")
    error = run(*copy, env=env, check=False).stderr
    assert "cannot assume role 'arn:test'" in error
    assert "stale-token" not in error
