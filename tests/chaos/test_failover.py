"""Whichever of planner, dispatcher and Redis fails, no task runs twice."""

import re
import signal

import pytest
from gated import MAPS, REDUCERS, held_at, repeated
from hosts import Namespaces

from harness import BIN, finish, wait_until

EACH_ROLE = pytest.mark.parametrize("role", ["planner", "dispatcher"])


def await_other_leader(rig, role, before):
    wait_until(lambda: rig.leader(role) != before, f"another {role} to lead")


@EACH_ROLE
@pytest.mark.parametrize(
    ("how", "held"),
    [(signal.SIGKILL, MAPS[5:]), (signal.SIGKILL, REDUCERS[2:]), (signal.SIGTERM, MAPS[5:])],
    ids=["killed-in-map", "killed-in-reduce", "terminated"],
)
def test_a_standby_goes_on(rig, role, how, held):
    job = held_at(rig, held)
    rig.kill(rig.leader(role), how=how)
    assert repeated(job) == set()


@EACH_ROLE
def test_without_a_standby_a_restarted_process_goes_on(make_rig, role):
    rig = make_rig(replicas=1).up()
    job = held_at(rig, MAPS[5:])
    rig.kill(f"{role}1")
    job.release()
    rig.start(f"{role}1")
    assert repeated(job) == set()


@EACH_ROLE
def test_a_frozen_leader_is_replaced_and_does_no_harm_when_it_wakes(rig, role):
    job = held_at(rig, MAPS[5:])
    (job.dir / "hold-reduce3").touch()
    old = rig.leader(role)
    rig.signal_host(old, signal.SIGSTOP)
    job.release(*MAPS[5:])
    job.await_run("reduce3")
    rig.signal_host(old, signal.SIGCONT)
    wait_until(lambda: rig.metrics(old)[f'relight_leader{{role="{role}"}}'] == 0, "it to give way")
    assert repeated(job) == set()


def test_a_driver_that_reaches_only_a_standby_works_across_a_failover(rig):
    leader = rig.leader("planner")
    (standby,) = set(rig.named("planner")) - {leader}
    job = held_at(rig, MAPS[5:], env={"RELIGHT_PLANNER": rig.address(standby)})
    rig.kill(leader)
    assert repeated(job) == set()


def test_a_drivers_abandoned_session_does_not_hide_its_live_one(rig):
    job = rig.job("random", hold=["end"])
    job.await_run("round")
    app = re.search(r"application (\w+)", (rig.dir / f"{rig.leader('planner')}.log").read_text())
    finish(rig.spawn("driver", [BIN / "late_offer", app[1]]))
    job.await_run("round", times=job.counts()["round"] + 3)  # Each round shares new data.
    job.finish()


def test_a_frozen_driver_goes_on_when_it_wakes(rig):
    job = held_at(rig, MAPS[5:])
    planner = rig.leader("planner")
    job.process.send_signal(signal.SIGSTOP)
    timeouts = 'relight_bus_peer_failures_total{cause="timeout"}'
    wait_until(lambda: rig.metrics(planner)[timeouts] > 0, "the planner to miss the driver")
    job.process.send_signal(signal.SIGCONT)
    repeated(job)


def test_jobs_go_on_while_redis_is_frozen(rig):
    job = held_at(rig, MAPS[5:])
    rig.signal_host("redis", signal.SIGSTOP)
    planner = rig.leader("planner")
    wait_until(lambda: rig.metrics(planner)["relight_redis_up"] == 0, "Redis to be missed")
    assert repeated(job) == set()
    assert repeated(rig.job("gated")) == set()


def test_redis_is_brought_up_to_date_when_it_returns_empty(rig):
    rig.kill("redis")
    rig.wipe_redis()
    job = held_at(rig, MAPS[5:])
    rig.start("redis")
    rig.await_whole()
    wait_until(rig.block_records, "the records to return")
    rig.kill(rig.leader("planner"))
    assert repeated(job) == set()


def test_a_planner_that_has_forgotten_its_epoch_moves_above_the_dispatchers(make_rig):
    rig = make_rig(replicas=1).up()
    rig.kill("planner1")
    rig.start("planner1")
    rig.await_whole()
    rig.kill("planner1", "redis")
    rig.wipe_redis()
    assert repeated(rig.up().job("gated")) == set()


@EACH_ROLE
def test_a_leader_that_is_cut_off_is_replaced(make_rig, role):
    rig = make_rig(hosts=Namespaces).up()
    job = held_at(rig, MAPS[5:])
    old = rig.leader(role)
    rig.hosts.split([old], {*rig.hosts.ip} - {old})
    assert repeated(job) == set()
    rig.hosts.heal()
    await_other_leader(rig, role, old)  # The old one serves until it hears of the higher epoch.
    rig.await_whole()
    assert repeated(rig.job("gated")) == set()


@EACH_ROLE
def test_a_leader_that_is_cut_off_from_redis_alone_gives_way(make_rig, role):
    rig = make_rig(hosts=Namespaces).up()
    job = held_at(rig, MAPS[5:])
    old = rig.leader(role)
    rig.hosts.split([old], ["redis"])
    await_other_leader(rig, role, old)
    assert repeated(job) == set()


def test_a_job_finishes_on_one_side_of_a_lasting_split_between_executors(make_rig):
    rig = make_rig(hosts=Namespaces, replicas=1, executors=2, env={"RELIGHT_PEER_TIMEOUT": "2s"})
    job = held_at(rig.up(), MAPS[:2])
    rig.hosts.split(["executor1"], ["executor2"])
    assert repeated(job) & set(MAPS)
