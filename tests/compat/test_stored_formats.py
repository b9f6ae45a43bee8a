"""What earlier releases stored opens, whole, in this one. README.md says how it was made."""

import json
import re
import shutil
import socket
import struct
import time

import pytest

from harness import ROOT, finish, metrics, need, run, start, wait_until
from releases import DRIVERS, HERE, IN_DIRECTORY, ask, cluster_with_known_key, flags_of, web_api

RELEASES = sorted(path.parent for path in HERE.glob("*/answers.json"))
REUSED = "whole\ncomputed 0\n"


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def answers(release):
    return json.loads((release / "answers.json").read_text())


@pytest.fixture(scope="module")
def fingerprints(tmp_path_factory):
    """By language, the fingerprint that this release gives to the checkpoint of the records."""
    found = {}
    for language, driver in DRIVERS.items():
        folder = tmp_path_factory.mktemp(language)
        first = run(*driver, "checkpoint", language, env=IN_DIRECTORY, cwd=folder)
        assert first.stdout == "whole\ncomputed 12\n"
        [head] = [path.read_bytes() for path in folder.glob("checkpoints/manifest-*")]
        found[language] = head[fingerprint_in(head)]
    return found


def fingerprint_in(head):
    """Where the third field is in a FlatBuffer of checkpoint.fbs."""
    [table] = struct.unpack_from("<I", head)
    [back] = struct.unpack_from("<i", head, table)
    [offset] = struct.unpack_from("<H", head, table - back + 8)
    return slice(table + offset, table + offset + 8)


def refingerprinted(head, fingerprints):
    """A fingerprint covers Relight's own code, so only with a new one is an old checkpoint read."""
    [language] = [language for language in DRIVERS if language.encode() in head]
    changed = bytearray(head)
    changed[fingerprint_in(head)] = fingerprints[language]
    return bytes(changed)


@pytest.fixture
def free_address():
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def stored_keys(release, wanted):
    """The keys of Redis that match `wanted`. The old services' addresses now lead nowhere."""
    text = re.sub(r"127\.0\.0\.1:(\d+)", r"unix:/dev/null/\1", (release / "redis.json").read_text())
    return {key: entry for key, entry in json.loads(text).items() if re.search(wanted, key)}


def write_journal(keys, folder):
    """Writes the append-only file from which a Redis that starts in `folder` loads these keys."""
    commands = []
    for key, entry in keys.items():
        values = [entry["value"]] if entry["type"] == "string" else entry["value"]
        verb = {"string": "SET", "hash": "HSET", "set": "SADD"}[entry["type"]]
        commands.append([verb, key, *values])
        if entry["ms"] > 0:
            commands.append(["PEXPIRE", key, str(entry["ms"])])
    text = "".join(
        f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)
        for words in commands
    )
    (folder := folder / "appendonlydir").mkdir(parents=True)
    (folder / "appendonly.aof.1.incr.aof").write_bytes(text.encode("latin-1"))
    (folder / "appendonly.aof.manifest").write_text("file appendonly.aof.1.incr.aof seq 1 type i\n")


def cluster_on(keys, folder, **options):
    write_journal(keys, folder / "state")
    (folder / "state/lock").touch()  # `relight up` knows a cluster's folder by this.
    return cluster_with_known_key(folder, **options)


@pytest.fixture(scope="module")
def upgraded(release, fingerprints, tmp_path_factory):
    """A cluster of this release on the Redis of the old one, which stopped in the midst of work."""
    keys = stored_keys(release, "")
    heads = keys["relight:{default}:store:heads:checkpoint"]["value"]
    for index in range(0, len(heads), 2):
        if heads[index].startswith("named/"):
            *fields, head = heads[index + 1].split(" ", 4)
            head = refingerprinted(head.encode("latin-1"), fingerprints).decode("latin-1")
            heads[index + 1] = " ".join([*fields, head])
    cluster = cluster_on(keys, tmp_path_factory.mktemp("cluster"), executors=1)
    yield cluster
    cluster.down()


def epoch_seen_at(address, role):
    try:
        return metrics(address).get(f'relight_leader_epoch{{role="{role}"}}')
    except OSError:
        return None


def like(old, new):
    """`new`, without the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: like(old[name], new[name]) for name in new if name in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(like, old, new))
    return new


@pytest.mark.parametrize("compression", ["plain", "gzip", "zstd"])
@pytest.mark.parametrize("language", DRIVERS)
def test_object_files(cluster, release, language, compression):
    folder = release / "objects" / language / compression
    assert cluster.run(*DRIVERS[language], "read", folder).stdout == "whole\n"


@pytest.mark.parametrize("language", DRIVERS)
def test_checkpoints_of_an_embedded_cluster(release, fingerprints, tmp_path, language):
    shutil.copytree(release / "embedded", tmp_path, dirs_exist_ok=True)
    for head in tmp_path.glob("checkpoints/manifest-*"):
        head.write_bytes(refingerprinted(head.read_bytes(), fingerprints))
    rerun = run(*DRIVERS[language], "checkpoint", language, env=IN_DIRECTORY, cwd=tmp_path)
    assert rerun.stdout == REUSED, rerun.stderr


def test_the_history(upgraded, answers):
    get = web_api(upgraded)
    for path, old in answers["history"].items():
        assert like(old, get(path)) == old, path


def test_no_record_is_refused_and_the_epochs_rise(upgraded, release):
    for role in ("planner", "dispatcher"):
        [old] = stored_keys(release, f"{role}:epoch").values()
        assert epoch_seen_at(upgraded.leader(role)["http"], role) > int(old["value"])
    assert not re.search("damaged|newer|version", (upgraded.dir / "logs/planner-1.log").read_text())


def test_the_list_of_checkpoints(upgraded, answers):
    assert like(answers["checkpoints"], ask(upgraded, "checkpoints")) == answers["checkpoints"]


@pytest.mark.parametrize("place", ["redis", "files"])
@pytest.mark.parametrize("language", DRIVERS)
def test_checkpoints_of_a_shared_cluster(upgraded, release, tmp_path, language, place):
    shutil.copytree(release / "checkpoints", tmp_path / "checkpoints")
    command = (*DRIVERS[language], "checkpoint", f"{language}-{place}")
    rerun = upgraded.run(*command, env=IN_DIRECTORY, cwd=tmp_path)
    assert rerun.stdout == REUSED, rerun.stderr


def test_a_lease_is_respected(release, tmp_path, free_address):
    [(key, lease)] = stored_keys(release, "dispatcher:lease").items()
    write_journal({key: lease | {"ms": 600_000}}, tmp_path)
    on_socket = ("--port", 0, "--unixsocket", "redis", "--appendonly", "yes")
    flags = ("--redis", "unix:redis", "--listen", "unix:dispatcher", "--http", free_address)
    redis = start(need("redis-server"), *on_socket, cwd=tmp_path)
    dispatcher = start("relight-dispatcher", *flags, cwd=tmp_path)
    try:
        epoch = wait_until(
            lambda: epoch_seen_at(free_address, "dispatcher"), "it to learn the leader"
        )
        assert epoch == int(lease["value"][lease["value"].index("epoch") + 1])
        assert metrics(free_address)['relight_leader{role="dispatcher"}'] == 0
    finally:
        for process in (dispatcher, redis):
            process.terminate()
            finish(process)


def test_the_members_are_listed(release, answers, tmp_path):
    [(key, members)] = stored_keys(release, "members").items()
    expiry = f"{(time.time() + 600) * 1000:.0f} "
    members["value"] = [re.sub(r"^\d+ ", expiry, text) for text in members["value"]]
    cluster = cluster_on({key: members | {"ms": -1}}, tmp_path, executors=0)
    try:
        listed = {(one["role"], one["id"], one["host"], one["pid"]) for one in cluster.services()}
    finally:
        cluster.down()
    for old in answers["services"]:
        assert (old["role"], old["id"], old["host"], old["pid"]) in listed


def test_detached_drivers(upgraded, answers):
    def outcome(state):
        ended = upgraded.run("relight", "detached", "wait", answers["detached"][state], check=False)
        return ended.returncode, ended.stdout, ended.stderr

    assert outcome("ended") == (3, "out\n", "err\n")
    assert outcome("waiting") == (0, "two words|é\n", "")
    assert outcome("running") == (0, "again\n", "")

    def facts(listing):
        return [(one["id"], one["command"], one["submitted_ms"]) for one in listing["drivers"]]

    assert facts(ask(upgraded, "detached", "list")) == facts(answers["detached list"])


def test_flags_and_variables_keep_their_names_or_have_an_upgrade_step(answers):
    changelog = (ROOT / "CHANGELOG.md").read_text()
    for command, flags in answers["flags"].items():
        for gone in set(flags) - set(flags_of(command)):
            flag = "--" + gone.removeprefix("--").removeprefix("RELIGHT_").lower().replace("_", "-")
            assert re.search(rf"has no `{flag}`.* \| Remove ", changelog), command
