"""The gated job: eight maps, a shuffle, four reducers. Each task can be held as it starts."""

from collections import Counter

MAPS = [f"map{n}" for n in range(8)]
REDUCERS = [f"reduce{n}" for n in range(4)]
# Map m gives each of 1,000 keys the value m + 1, and counts those records in an accumulator.
ANSWER = "keys 1000 sum 36000 accumulated 8000\n"


def held_at(rig, tasks, **options):
    """Starts the job, and returns once all of `tasks` are running and held."""
    job = rig.job("gated", hold=tasks, **options)
    for task in tasks:
        job.await_run(task)
    return job


def busiest_executor(job):
    """The name of the executor that has run the most maps, and every task that it has run."""
    runs = job.runs()
    pid = Counter(run.executor for run in runs if run.task in MAPS).most_common(1)[0][0]
    return job.rig.name_of(pid), {run.task for run in runs if run.executor == pid}


def repeated(job):
    """Lets the job finish, checks its answer, and returns the tasks that ran more than once."""
    assert job.finish() == ANSWER
    return {task for task, count in job.counts().items() if count > 1}
