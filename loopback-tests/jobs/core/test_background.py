"""Messages move while the program computes. Ranks wait for each other's files, so no test is timed."""

import re

import pytest
from harness import PLUGINS, job, program

PUPPET = program("jobs/faults/puppet")
BACKGROUND = program("jobs/core/background")


@pytest.fixture(params=["sm", "tcp", "unix"])
def env(request):
    """`unix` is the template, built against the headers of ABI 1.0."""
    return {"WEFT_TRANSPORT": request.param, "WEFT_PLUGIN_PATH": f"{program('abi-1.0')}:{PLUGINS}"}


def sends_between_work(folder):
    steps = ["* mesh 8"]
    for number in range(5):
        got = folder / f"got{number}"
        steps += ["0 isend 1 8", "0 sleep 1", f"0 compute {got}", "1 recv 0 8", f"1 touch {got}"]
    return [*steps, "0 wait"]


def test_sends_that_are_held_back_leave(env, tmp_path):
    got = tmp_path / "got"
    steps = ["* mesh 8", "0 10x isend 1 8", f"0 compute {got}", "1 10x recv 0 8", f"1 touch {got}"]
    job(2, PUPPET, *steps, "0 wait", env=env)


@pytest.mark.parametrize("thread", [0, 1])
def test_a_send_after_a_pause_is_no_part_of_a_burst(env, tmp_path, thread):
    job(2, PUPPET, *sends_between_work(tmp_path), env=env | {"WEFT_PROGRESS_THREAD": thread})


@pytest.mark.parametrize("size", [4, 300_000, 4_000_000])
@pytest.mark.parametrize("first_contact", [False, True])
@pytest.mark.parametrize(("begun", "blocking"), [("isend", "recv"), ("irecv", "ssend")])
def test_a_message_travels_while_either_end_computes(
    env, tmp_path, size, first_contact, begun, blocking
):
    done = tmp_path / "done"
    steps = [f"0 {begun} 1 {size}", f"0 compute {done}", f"1 {blocking} 0 {size}", f"1 touch {done}"]
    job(2, PUPPET, *([] if first_contact else ["* mesh 8"]), *steps, "0 wait", env=env)


def test_a_first_send_returns_before_the_peer_has_made_any_call(env, tmp_path):
    sent = tmp_path / "sent"
    job(2, PUPPET, "0 send 1 4", f"0 touch {sent}", f"1 compute {sent}", "1 recv 0 4", env=env)


@pytest.mark.parametrize("level", [[], ["multiple"]], ids=["serialized", "multiple"])
@pytest.mark.parametrize(
    "scenario", ["collectives", "callbacks-wait", "callbacks-in-background", "chains", "forks"]
)
def test_scenario(env, scenario, level):
    # What only the thread's stack points to looks leaked in a child, which has no such thread.
    leaks = {"ASAN_OPTIONS": "detect_leaks=0"} if scenario == "forks" else {}
    job(2, BACKGROUND, scenario, *level, env=env | leaks)


def test_the_lock_changes_hands_safely(env):
    job(2, BACKGROUND, "hand-overs", env=env)


def test_no_signal_goes_to_the_progress_thread():
    job(2, BACKGROUND, "signals")


@pytest.mark.parametrize("wanted", [0, 1])
def test_the_setting_decides_whether_there_is_a_thread(wanted):
    steps = ["0 sleep 200", "0 sh cat /proc/$PPID/task/*/comm"]
    names = job(2, PUPPET, *steps, env={"WEFT_PROGRESS_THREAD": wanted}).stdout
    assert names.split().count("weft-progress") == wanted


def test_the_thread_sleeps_while_nothing_is_pending():
    count = "0 sh grep -h ^voluntary $(grep -l weft-progress /proc/$PPID/task/*/status)"
    steps = ["* mesh 8", "* barrier", "* sleep 300", count, "* sleep 1000", count, "* barrier"]
    before, after = map(int, re.findall(r"\d+", job(2, PUPPET, *steps).stdout))
    assert after - before < 20  # A tick each millisecond would make 1,000.
