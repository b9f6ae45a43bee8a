"""Random faults under jobs with random keys and accumulators, which check their own answers.

CHAOS_FAULTS=300 gives the long form. CHAOS_SEED repeats a run's choices, though not its timing.
"""

import os
import random
import signal
import time

from hosts import Loopback, Namespaces, namespaces_work

from harness import wait_until


class Saboteur:
    """Each fault returns what repairs it. Up to three are in force at a time."""

    def __init__(self, rig, seed):
        self.rig = rig
        self.random = random.Random(seed)
        self.broken = set()
        self.repairs = []
        self.faults = [self.kill, self.kill, self.terminate, self.freeze, self.freeze]
        self.faults += [self.kill_all_executors, self.wipe_redis]
        if isinstance(rig.hosts, Namespaces):
            self.faults += [self.isolate, self.cut_one_link]

    def strike(self):
        fault = self.random.choice(self.faults)
        victim = self.random.choice([name for name in self.rig.names if name not in self.broken])
        print(f"{time.strftime('%X')} {fault.__name__} {victim}")
        self.repairs.append(fault(victim))
        # Some pauses end unnoticed, some outlast the lease, and some the heartbeats too.
        time.sleep(self.random.choice([0.02, 0.1, 0.3, 0.3, 1, 1, 2.5, 5]))
        if len(self.repairs) == 3 or self.random.random() < 0.6:
            self.repair()
            return True
        return False

    def repair(self):
        while self.repairs:
            self.repairs.pop()()
        self.broken.clear()

    def _stop(self, names, how=signal.SIGKILL):
        names = [name for name in names if name not in self.broken]
        self.broken.update(names)
        self.rig.kill(*names, how=how)
        return lambda: self.rig.start(*names)

    def kill(self, victim):
        return self._stop([victim])

    def terminate(self, victim):
        # An executor would drain for as long as the faults in force keep it from its peers.
        stuck = victim.startswith("executor") and self.repairs
        return self._stop([victim], signal.SIGKILL if stuck else signal.SIGTERM)

    def kill_all_executors(self, _):
        return self._stop(self.rig.named("executor"))

    def wipe_redis(self, victim):
        if "redis" in self.broken:
            return self.kill(victim)
        restart = self._stop(["redis"])
        self.rig.wipe_redis()
        return restart

    def freeze(self, victim):
        self.broken.add(victim)
        self.rig.signal_host(victim, signal.SIGSTOP)
        return lambda: self.rig.signal_host(victim, signal.SIGCONT)

    def isolate(self, victim):
        self.rig.hosts.split([victim], sorted({*self.rig.hosts.ip} - {victim}))
        return self.rig.hosts.heal

    def cut_one_link(self, victim):
        self.rig.hosts.cut(victim, [self.random.choice(sorted({*self.rig.hosts.ip} - {victim}))])
        return self.rig.hosts.heal


def test_no_wrong_answer_and_no_hang(make_rig):
    seed = int(os.environ.get("CHAOS_SEED", "1"))
    print("seed", seed)
    rig = make_rig(hosts=Namespaces if namespaces_work() else Loopback).up()
    jobs = [rig.job("random", hold=["end"]) for _ in range(2)]
    saboteur = Saboteur(rig, seed)

    def await_progress():
        for job in jobs:
            job.await_run("round", times=job.counts()["round"] + 1)

    await_progress()
    for _ in range(int(os.environ.get("CHAOS_FAULTS", "10"))):
        if saboteur.strike():
            await_progress()
    saboteur.repair()
    rig.await_whole()
    for job in jobs:
        print(job.finish(), end="")
    wait_until(lambda: not rig.block_records(), "the records to go")
