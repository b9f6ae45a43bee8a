"""Has the release in RELIGHT_BUILD_DIR write one of everything that it stores. See README.md.

Usage: record.py CHECKOUT_OF_THE_RELEASE NEW_FOLDER
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import need, run, wait_until
from releases import (
    COMMANDS,
    DRIVERS,
    HERE,
    IN_DIRECTORY,
    ask,
    cluster_with_known_key,
    flags_of,
    web_api,
)

# The first page's program needs Apache Arrow. What the others print differs from run to run.
UNRECORDED_PAGES = ("cpp-parquet", "compiled-python", "resources")

DUMP = """
local readers = {string = 'GET', hash = 'HGETALL', set = 'SMEMBERS'}
local keys = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
  local kind = redis.call('TYPE', key).ok
  keys[key] = {type = kind, value = redis.call(readers[kind], key), ms = redis.call('PTTL', key)}
end
return cjson.encode(keys)
"""


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1, sort_keys=True) + "\n")


def dump_redis(cluster):
    """Every key. Bytes are given as the characters of Latin-1."""
    port = cluster.services("redis")[0]["address"].rpartition(":")[2]
    env = {"REDISCLI_AUTH": (cluster.dir / "state/redis-password").read_text()}
    command = ("-p", port, "--raw", "EVAL", DUMP, 0)
    return json.loads(run(need("redis-cli"), *command, env=env, encoding="latin-1").stdout)


def submit_detached(cluster, script, *arguments):
    """Submits from / and through standard input, so that no path of this machine is stored."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(f"#!/bin/sh\n{script}\n")
        file.flush()
        command = ("relight", "submit", "--detach", "/dev/stdin", *arguments)
        return cluster.run(*command, stdin=file, cwd="/").stdout.strip()


def record_history(cluster):
    """What the web API says of the jobs and applications that have ended."""
    get = web_api(cluster)
    paths = [f"logs/{app['id']}" for app in get("apps")["apps"] if app["state"] == "ended"]
    for job in get("jobs")["jobs"]:
        if job["state"] != "running":
            paths.append(path := f"jobs/{job['id']}")
            paths += [f"{path}/stages/{stage['id']}" for stage in get(path)["stages"]]
    return {path: get(path) for path in paths}


def record_cluster(cluster, folder):
    """Takes Redis's content in the midst of a job and a detached driver, with every kind of key."""
    for language, driver in DRIVERS.items():
        cluster.run(*driver, "checkpoint", f"{language}-redis")
        cluster.run(*driver, "checkpoint", f"{language}-files", env=IN_DIRECTORY, cwd=folder)

    def run_until_endless_job():
        driver = cluster.start("compat-records", "history")
        wait_until(lambda: ask(cluster, "jobs")["jobs"][0]["description"] == "endless")
        return driver

    run_until_endless_job().kill()
    wait_until(lambda: all(job["state"] != "running" for job in ask(cluster, "jobs")["jobs"]))
    running = run_until_endless_job()

    detached = {"ended": submit_detached(cluster, "echo out; echo err >&2; exit 3")}
    cluster.run("relight", "detached", "wait", detached["ended"], check=False)
    detached["running"] = submit_detached(cluster, '[ -z "$RECORDING" ] || sleep 600; echo again')
    wait_until(lambda: "running" in cluster.run("relight", "detached", "list").stdout)
    detached["waiting"] = submit_detached(cluster, 'echo "$1|$2"', "two words", "é")
    time.sleep(6)  # The history is written behind, by at most 5 seconds.

    write_json(folder / "redis.json", dump_redis(cluster))
    running.kill()
    return {
        "history": record_history(cluster),
        "services": [one for one in cluster.services() if one["role"] in ("planner", "dispatcher")],
        "checkpoints": ask(cluster, "checkpoints"),
        "detached": detached,
        "detached list": ask(cluster, "detached", "list"),
    }


def record_manual(checkout, scratch):
    """The programs of the manual as one page, each followed by what it prints."""
    text = "# The programs of this release's manual\n"
    for page in [checkout / "README.md", *sorted(checkout.glob("docs/*.md"))]:
        if page.stem in UNRECORDED_PAGES:
            continue
        for language in ("cpp", "python"):
            codes = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
            for number, code in enumerate(codes):
                (scratch / "program.py").write_text(code)
                built = [f"docs-{page.stem}-{number}"]
                command = built if language == "cpp" else ["relight", "submit", "program.py"]
                output = run(*command, HERE / "words.txt", cwd=scratch).stdout
                text += f"\n## {page.name}\n\n```{language}\n{code}```\n\n```text\n{output}```\n"
    return text


def record(checkout, folder, scratch):
    (folder / "embedded").mkdir(parents=True)
    for language, driver in DRIVERS.items():
        run(*driver, "save", folder / "objects" / language)
        run(*driver, "checkpoint", language, env=IN_DIRECTORY, cwd=folder / "embedded")
    # Python also reads object files that were compressed afterwards.
    for tool, suffix in ("gzip", "gz"), ("zstd", "zst"):
        (folder / "objects/python" / tool).mkdir()
        for part in folder.glob("objects/python/plain/part-*"):
            with open(part.parent.parent / tool / f"{part.name}.{suffix}", "wb") as packed:
                subprocess.run([tool, "-c"], input=part.read_bytes(), stdout=packed, check=True)

    env = {"RECORDING": "1", "RELIGHT_DRIVERS": "1"}
    cluster = cluster_with_known_key(scratch / "cluster", executors=1, slots=4, env=env)
    try:
        answers = record_cluster(cluster, folder)
    finally:
        cluster.down()
    write_json(folder / "answers.json", answers | {"flags": {c: flags_of(c) for c in COMMANDS}})
    (folder / "manual.md").write_text(record_manual(checkout, scratch))


if __name__ == "__main__":
    os.environ.pop("RELIGHT_BUILD_DIR", None)  # A detached driver would store it.
    with tempfile.TemporaryDirectory() as temporary:
        record(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), Path(temporary))
