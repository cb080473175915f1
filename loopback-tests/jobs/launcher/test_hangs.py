"""The hang report, on real Weft programs."""

import os
import re
import signal

import pytest
from harness import finish, program, start
from jobs.launcher.scenario import eventually, read_lines, shell, state_of, weftrun

STUCK = program("jobs/launcher/stuck")


def report(scene, ranks, expected, number=signal.SIGUSR1, before=lambda pids: None, env=None):
    """Asks until the report has `expected`, since a rank says that it is ready just before it waits."""
    process = start("weftrun", "-n", ranks, STUCK, scene, env=env)
    pids = dict(map(int, line.split()) for line in read_lines(process.stdout, ranks))
    before(pids)
    text = ""
    for _ in range(10):
        process.send_signal(number)
        assert process.stderr.readline() == "weftrun: what the ranks are doing:\n"
        os.set_blocking(process.stderr.fileno(), False)  # The report is written in one piece.
        text = "".join(process.stderr.readlines())
        os.set_blocking(process.stderr.fileno(), True)
        if re.search(expected.format(pids=pids), text):
            break
    process.terminate()
    finish(process, status=128 + signal.SIGTERM)
    assert re.search(expected.format(pids=pids), text), text
    return text


@pytest.mark.parametrize(
    "thread, ending", [("1", ""), ("0", ", and no progress thread answers for it")], ids=["on", "off"]
)
def test_a_computing_rank_is_the_culprit_of_a_collective(thread, ending):
    expected = (
        r"ranks 0-1,3 wait in allreduce #812 on world; "
        r"rank 2 \(\S+, pid {pids[2]}\) has not entered it\n"
        r"  culprit: rank 2 .* is computing outside Weft"
    )
    text = report("computing", 4, f"{expected}{ending}\n", env={"WEFT_PROGRESS_THREAD": thread})
    assert "deadlock" not in text


def test_the_holder_of_a_lock_is_named():
    expected = (
        r"ranks 0-1 wait in line for the shared lock of rank 0 in grid; "
        r"rank 2 \(\S+, pid {pids[2]}\) holds it\n"
        r"  culprit: rank 2 .* is computing"
    )
    report("lock", 3, expected)


def test_a_stopped_rank_is_named():
    def stop(pids):
        os.kill(pids[2], signal.SIGSTOP)
        eventually(lambda: state_of(pids[2]) == "T")

    report("computing", 3, r"culprit: rank 2 \(\S+, pid {pids[2]}\) is stopped", signal.SIGQUIT, stop)


def test_a_cycle_of_receives_is_a_deadlock_and_unmatched_messages_are_listed():
    expected = (
        r"(?s)rank 0 holds 2 unmatched messages \(8 bytes\) from rank 1 with tag 6 on world.*deadlock"
    )
    text = report("cycle", 3, expected)
    assert "rank 0 waits in receive from rank 1 with tag 7 on world" in text
    assert "0 -> 1 -> 2 -> 0" in text and "culprit" not in text


@pytest.mark.parametrize("command", [[STUCK, "cycle"], shell("sleep 99")])
def test_the_timeout_reports_and_ends_the_job(command):
    text = weftrun("-n", 2, "--timeout", 1, *command, status=124).stderr.splitlines()
    assert text[0] == "weftrun: the job has run for its 1 s:"
    assert "rank" in text[1]
    assert text[-1] == "weftrun: the job was ended by --timeout 1"
