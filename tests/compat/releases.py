"""What record.py and the tests have in common: how a release is asked what it has stored."""

import json
import re
import urllib.request
from pathlib import Path

from harness import ROOT, Cluster, need, run

HERE = Path(__file__).parent
DRIVERS = {"cpp": ["compat-records"], "python": ["relight", "submit", HERE / "records.py"]}
# A manifest holds absolute paths. This one is the driver's working directory in every process, so
# the checkpoints can be moved.
IN_DIRECTORY = {"RELIGHT_CHECKPOINT_DIR": "/proc/self/cwd/checkpoints"}
COMMANDS = [
    *(f"relight-{service}" for service in ("planner", "dispatcher", "executor")),
    *(f"relight {verb}" for verb in ("up", "scale", "down", "status", "submit", "detached")),
    *(f"relight {verb}" for verb in ("jobs", "cancel", "logs", "ui", "checkpoints")),
    *(f"relight {verb}" for verb in ("join", "shell", "kernel", "debug")),
]


def cluster_with_known_key(folder, **options):
    """Detached drivers are stored encrypted, so only a cluster with the same key can run them."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "key").touch(0o600)
    (folder / "key").write_text("5a" * 32 + "\n")
    return Cluster(folder, **options)


def check_out_first_release(folder):
    """Puts the source of 0.1.0 into `folder`, and returns that."""
    run(need("git"), "archive", "--output", folder / "source.tar", "64cfb0d", cwd=ROOT)
    run(need("tar"), "-xf", "source.tar", cwd=folder)
    return folder


def flags_of(command):
    """The flags and variables that a command's help names."""
    return sorted(set(re.findall(r"--[\w-]+|RELIGHT_\w+", run(*command.split(), "--help").stdout)))


def ask(cluster, *command):
    return json.loads(cluster.run("relight", *command, "--json", "--connect-timeout=60s").stdout)


def web_api(cluster):
    """Returns a function that gets a path of the web API, without the time of asking."""
    link = cluster.run("relight", "ui", "--connect-timeout=60s").stdout
    address, token = link.strip().split("/#token=")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.addheaders = [("Authorization", f"Bearer {token}")]

    def get(path):
        with opener.open(f"{address}/api/{path}", timeout=30) as response:
            return {name: value for name, value in json.load(response).items() if name != "now_us"}

    return get
