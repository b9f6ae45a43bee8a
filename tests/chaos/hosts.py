"""Where the processes of a rig run: on addresses of the loopback device, or in namespaces."""

import random
import subprocess
from pathlib import Path

from harness import wait_until


def namespaces_work():
    probe = "ip link add name hub type bridge && ip link add name one type veth peer name two"
    command = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", probe]
    return subprocess.run(command, capture_output=True).returncode == 0


class Loopback:
    """Each host has an address of its own, so a restarted service finds its port free."""

    def __init__(self, names):
        network = ".".join(str(random.SystemRandom().randrange(1, 255)) for _ in range(2))
        self.ip = {name: f"127.{network}.{number}" for number, name in enumerate(names, 1)}

    def enter(self, name):
        """What to put before a command so that it runs on that host."""
        return []

    def close(self):
        pass


class Namespaces:
    """A network namespace for each host, on a bridge that leads nowhere else. Needs no root."""

    def __init__(self, names):
        self.ip = {name: f"192.0.2.{number}" for number, name in enumerate(names, 1)}
        self.holders = {}
        self._hold("hub", ["unshare", "--map-root-user", "--net", "--mount"])
        self.shell("hub", "ip link add name hub type bridge && ip link set hub up")
        for number, name in enumerate(names):
            pid = self._hold(name, [*self.enter("hub"), "unshare", "--net", "--mount"])
            self.shell(
                "hub",
                f"ip link add name port{number} type veth peer name eth0 netns {pid}"
                f" && ip link set port{number} master hub up",
            )
            self.shell(
                name,
                f"ip address add {self.ip[name]}/24 dev eth0"
                " && ip link set eth0 up && ip link set lo up",
            )

    def _hold(self, name, unshare):
        """A namespace lasts as long as a process that waits for the end of this one's pipe."""
        holder = self.holders[name] = subprocess.Popen([*unshare, "cat"], stdin=subprocess.PIPE)
        wait_until(lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "cat\n", "a namespace")
        return holder.pid

    def enter(self, name):
        target = f"--target={self.holders[name].pid}"
        return ["nsenter", target, "--user", "--net", "--mount", "--preserve-credentials"]

    def shell(self, name, script):
        subprocess.run([*self.enter(name), "sh", "-c", script], check=True)

    def cut(self, sender, receivers):
        """The sender's packets to these hosts vanish: they go to a hardware address of nobody's."""
        nobody = "lladdr 02:00:00:00:00:00 nud permanent dev eth0"
        cuts = [f"ip neighbour replace {self.ip[name]} {nobody}" for name in receivers]
        self.shell(sender, " && ".join(cuts))

    def split(self, some, others):
        for senders, receivers in ((some, others), (others, some)):
            for sender in senders:
                self.cut(sender, receivers)

    def heal(self):
        for name in self.ip:
            self.shell(name, "ip neighbour flush dev eth0 nud permanent")

    def close(self):
        for holder in self.holders.values():
            holder.communicate()
