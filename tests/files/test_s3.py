"""s3:// against MinIO, through a front that can fail on purpose."""

import collections
import gzip
import shutil
import threading
import zlib
from urllib.parse import parse_qs

import pytest
from s3_servers import KEY_ID, SECRET

from harness import BIN, run

DENIED = (403, b"<Error><Code>AccessDenied</Code><Message>No</Message></Error>")
#: What may follow status 200 when the work was not done.
FALSE_SUCCESSES = {
    "empty": b"",
    "blanks": b'<?xml version="1.0" encoding="UTF-8"?>\n   ',
    "cut off": b'<CopyObjectResult><ETag>"9"</ETag><LastMod',
    "error": b'<Error xmlns="urn:s3"><Code>InternalError</Code></Error>',
    "web page": b"<html><body>Welcome</body></html>",
}


@pytest.fixture
def job(s3_cluster, aws_variables, front):
    def run_job(*arguments, check=True, **env):
        result = s3_cluster.run("files-job", *arguments, env=aws_variables | env, check=check)
        assert check or result.returncode == 1
        return result.stdout if check else result.stderr

    return run_job


def listing(keys):
    """An interceptor that adds empty objects: MinIO cannot hold one beside a folder of its name."""

    def intercept(request):
        path, _, query = request.path.partition("?")
        if request.command == "HEAD" and path.removeprefix("/bucket/") in keys:
            return 200, b""
        if "delimiter" not in query:
            return None
        prefix = parse_qs(query)["prefix"][0]
        here = [key for key in keys if key.startswith(prefix) and "/" not in key[len(prefix) :]]
        entries = "".join(f"<Contents><Key>{key}</Key><Size>0</Size></Contents>" for key in here)
        return 200, request.forward()[2].replace(b"</List", entries.encode() + b"</List")

    return intercept


def test_libcurl_and_expat_are_not_linked():
    linked = run(shutil.which("ldd"), BIN / "files-job").stdout
    assert "curl" not in linked
    assert "expat" not in linked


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


@pytest.mark.parametrize(
    "pattern", ["a/*", "a/part-*", "a/o*.txt", "a/*/x", "*/part-00001", "a/part-00000", "{a,b}/p*"]
)
def test_no_pattern_reads_a_half_replaced_directory(job, s3, pattern):
    for key in ("a/_INCOMPLETE", "a/part-00000", "a/old.txt", "a/sub/x", "b/part-00001"):
        s3.put(f"torn/{key}", b"" if "_" in key else b"line\n")
    error = job("text", f"s3://bucket/torn/{pattern}", "count", "-", check=False)
    assert "s3://bucket/torn/a is not whole" in error


def test_only_a_denial_excuses_the_check_for_a_half_replaced_directory(job, s3, front):
    s3.put("unlisted/part-00000", b"line\n")
    count = ("text", "s3://bucket/unlisted/part-00000", "count", "-")
    front.intercept = lambda request: "_INCOMPLETE" in request.path and DENIED
    assert job(*count) == "1\n"
    front.intercept = lambda request: "_INCOMPLETE" in request.path and (503, b"")
    assert "HTTP status 503" in job(*count, check=False, AWS_MAX_ATTEMPTS="1")


def test_transient_failures_are_retried(job, s3, front):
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


@pytest.mark.parametrize("body", FALSE_SUCCESSES.values(), ids=FALSE_SUCCESSES)
def test_a_copy_that_is_not_confirmed_keeps_its_source(job, s3, front, body):
    folder = f"copy{zlib.crc32(body)}"
    s3.put(f"{folder}/out/part-00000", b"a\n")
    s3.put(f"{folder}/out/part-00001", b"b\n")
    front.intercept = lambda request: "x-amz-copy-source" in request.headers and (200, body)
    out = f"s3://bucket/{folder}/out"
    error = job("text", out, "text", out, "overwrite", check=False, AWS_MAX_ATTEMPTS="2")
    assert f"cannot write {out}/part-0000" in error
    objects = s3.objects(f"{folder}/")
    assert "out/_SUCCESS" not in objects
    assert (objects["out/part-00000"], objects["out/part-00001"]) == (b"a\n", b"b\n")
    staged = [data for key, data in objects.items() if key[0] == "." and "_OPEN" not in key]
    assert sorted(b"".join(staged).split()) == [b"a", b"b"]


@pytest.mark.parametrize("body", FALSE_SUCCESSES.values(), ids=FALSE_SUCCESSES)
def test_every_false_success_is_retried(job, s3, front, body):
    tries = collections.Counter()

    def pretend_once(request):
        is_upload = request.command == "PUT" and "x-amz-copy-source" not in request.headers
        is_read = request.command == "HEAD" or request.headers["range"]
        if is_read or (is_upload and not body):  # An upload's success has no body.
            return None
        tries[request.command, request.path] += 1
        return tries[request.command, request.path] == 1 and (200, body)

    folder = f"false{zlib.crc32(body)}"
    s3.put(f"{folder}/in", b"new\n")
    s3.put(f"{folder}/out/part-00007", b"old\n")
    front.intercept = pretend_once
    job("text", f"s3://bucket/{folder}/in", "text", f"s3://bucket/{folder}/out", "overwrite")
    expected = {"in": b"new\n", "out/_SUCCESS": b"", "out/part-00000": b"new\n"}
    assert s3.objects(f"{folder}/") == expected


def test_a_multipart_upload_survives_damage_and_lost_confirmations(job, s3, front, tmp_path):
    text = b"".join(b"%d %s\n" % (n, b"x" * 500) for n in range(18_000))
    (tmp_path / "in.gz").write_bytes(gzip.compress(text, 1))
    tries = collections.Counter()

    def misbehave(request):
        tries[request.path] += 1
        if "partNumber" in request.path and tries[request.path] == 1:
            request.body = b"!" + request.body[1:]
        if request.command == "POST" and "uploadId" in request.path:
            if tries[request.path] == 1:
                return 200, b""
            if tries[request.path] == 2:
                return 200, request.forward()[2][:-9]
        return None

    front.intercept = misbehave
    job("text", tmp_path / "in.gz", "text", "s3://bucket/parts/out", RELIGHT_MAX_FAILURES="1")
    assert s3.objects("parts/") == {"out/_SUCCESS": b"", "out/part-00000": text}


def test_an_upload_that_is_damaged_on_its_way_is_sent_again(job, s3, front, tmp_path):
    (tmp_path / "in").write_text("right\n")
    damaged = []

    def damage_once(request):
        if request.body == b"right\n" and not damaged:
            request.body = b"wrong\n"
            damaged.append(request.path)

    front.intercept = damage_once
    job("text", tmp_path / "in", "text", "s3://bucket/damaged/out", RELIGHT_MAX_FAILURES="1")
    assert damaged
    assert s3.objects("damaged/out/")["part-00000"] == b"right\n"


def test_objects_that_mark_folders_are_not_data(job, s3, front, tmp_path):
    s3.put("marked/day/1", b"one")
    s3.put("marked/day_$folder$", b"")
    s3.put("marked/empty", b"")
    front.intercept = listing({"marked", "marked/day"})
    for pattern in ("marked", "marked/*", "marked/{day,empty}"):
        job("whole", f"s3://bucket/{pattern}", "csv", tmp_path / "out", "overwrite")
        parts = sorted((tmp_path / "out").glob("part-*"))
        rows = [row for part in parts for row in part.read_text().splitlines()[1:]]
        assert [row.partition(",")[0] for row in rows] == [
            "s3://bucket/marked/day/1",
            "s3://bucket/marked/empty",
        ]


def test_keys_in_a_path_are_refused_and_not_shown(job):
    error = job("text", "s3a://id:pass/word@bucket/in", "count", "-", check=False)
    assert "must start with its bucket" in error
    assert "pass" not in error


def test_an_object_that_changes_is_never_mixed(job, s3, front):
    s3.put("changing", b"old\n")
    front.intercept = lambda request: "range" in request.headers and s3.put("changing", b"new\n")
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
    assert front.seen.count("HEAD /bucket/none") == 2
    front.intercept = lambda request: (
        request.command == "GET" and (403, DENIED[1].replace(b"No", SECRET.encode()))
    )
    assert "AccessDenied (HTTP status 403): ***" in error()


def test_web_identity(s3, front, aws_variables, tmp_path):
    def sts(request):
        if request.path != "/":
            return None
        if front.seen.count("POST /") == 1:
            return 400, b"<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>"
        form = parse_qs(request.body.decode())
        known = form["WebIdentityToken"] == ["pod+token"] and form["RoleArn"] == ["arn:test"]
        return (200, s3.temporary_keys()) if known else DENIED

    front.intercept = sts
    s3.put("pod/in", b"a\n")
    token = tmp_path / "token"
    env = aws_variables | {
        "AWS_ACCESS_KEY_ID": "",
        "AWS_SECRET_ACCESS_KEY": "",
        "AWS_WEB_IDENTITY_TOKEN_FILE": str(token),
        "AWS_ROLE_ARN": "arn:test",
    }
    copy = ("files-job", "text", "s3://bucket/pod/in", "text", "s3://bucket/pod/out")
    token.write_text("pod+token\n")
    run(*copy, env=env)
    assert s3.objects("pod/out/")["part-00000"] == b"a\n"
    assert front.seen.count("POST /") == 3  # The driver, twice, and the one worker.
    token.write_text("stale-token")
    error = run(*copy, env=env, check=False).stderr
    assert "cannot assume role 'arn:test'" in error
    assert "stale-token" not in error


def test_profiles(s3, front, aws_variables, tmp_path):
    s3.put("profiled/in", b"a\n")
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_bytes(
        f"\ufeff[default]\r\naws_access_key_id={KEY_ID} ; mine\r\n"
        f"AWS_SECRET_ACCESS_KEY = {SECRET}\r\n".encode()
    )
    (tmp_path / ".aws/config").write_text(
        f"[default]\nservices = local\n[services local]\ns3 =\n  endpoint_url = {front.url}\n"
        f"[profile role]\nendpoint_url = {front.url}\nsource_profile = default\n"
        "role_arn = arn:minio:iam:::role/reader\n"
        f"[profile sso]\nendpoint_url = {front.url}\nsso_session = work\n"
    )
    env = {name: "" if name.startswith("AWS_") else value for name, value in aws_variables.items()}

    def count(profile, **more):
        given = env | {"HOME": str(tmp_path), "AWS_PROFILE": profile} | more
        command = ("files-job", "text", "s3://bucket/profiled/in", "count", "-")
        result = run(*command, env=given, check=False)
        return result.stdout or result.stderr

    assert count("") == "1\n"
    assert "POST /" not in front.seen
    assert count("role") == "1\n"
    assert "POST /" in front.seen
    assert "does not support its sso_session" in count("sso")
    assert "cannot use the AWS profile 'typo'" in count("typo", AWS_ENDPOINT_URL=front.url)


def test_small_files_and_their_folders_are_fetched_side_by_side(job, s3, front):
    for number in range(4):
        s3.put(f"ahead/d{number}/f", b"line\n")
    lists, reads = threading.Barrier(4, timeout=20), threading.Barrier(2, timeout=20)

    def wait_for_the_others(request):
        if "prefix=ahead%2Fd" in request.path:
            lists.wait()
        elif request.command == "GET" and request.path.endswith(("d0/f", "d1/f")):
            reads.wait()

    front.intercept = wait_for_the_others
    assert job("text", "s3://bucket/ahead", "count", "-", AWS_MAX_ATTEMPTS="1") == "4\n"
