"""What the web page learns from Python. Unlike tests/page, this runs with each version of it."""

import threading
import time

from harness import wait_until


def test_a_stack_has_the_lines_of_a_running_task(cluster, connect, tmp_path):
    sc = connect(cluster, {"spark.relight.compile": "false"})
    gate = tmp_path / "go"

    def données():
        while not gate.exists():
            time.sleep(0.2)
        yield 1

    def outer(_):
        return list(données())

    def line(function, offset):
        return f"{function.__qualname__} ({__file__}:{function.__code__.co_firstlineno + offset})"

    stack = f"  at {line(données, 2)}\n  at {line(outer, 1)}\n"
    job = threading.Thread(target=sc.range(1, numSlices=1).flatMap(outer).count)
    job.start()
    try:
        command = ("relight", "jobs", f"{sc.applicationId}-0")
        wait_until(lambda: cluster.run(*command, check=False).stdout.endswith(stack), stack)
    finally:
        gate.touch()
        job.join()


def test_there_is_no_link_if_the_page_is_disabled_or_the_context_stopped(cluster, connect):
    sc = connect(cluster)
    assert sc.uiWebUrl.endswith(f"/#/apps/{sc.applicationId}")
    sc.stop()
    assert sc.uiWebUrl is None
    assert "href" not in connect(cluster, {"spark.ui.enabled": "false"})._repr_html_()
