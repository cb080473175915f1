"""When a rank dies, whatever depends on it ends with an error that names it."""

import re

import pytest
from harness import job, program, run

PUPPET = program("jobs/faults/puppet")
BIG = 32 << 20
ERR_PEER = 6
KILL = "raise 9"

# Without the control channel, only the transport can tell of a death, as under other launchers.
UNAIDED = ["env", "-u", "WEFT_CONTROL_FD"]


@pytest.fixture(params=["sm", "tcp", "sm unaided", "tcp unaided"])
def outlive(request, tmp_path):
    """Runs a job that outlives a failing rank, and returns each rank's errors."""
    transport, _, unaided = request.param.partition(" ")
    done, go = tmp_path / "done", tmp_path / "go"

    def run_job(ranks, *steps):
        command = ["weftrun", "--keep-going", "-n", ranks, *(UNAIDED if unaided else []), PUPPET]
        # A survivor that left before the others were done would be a further death.
        sign_off = f"* sh echo >>{done}; [ $(wc -l <{done}) -lt {ranks - 1} ] || touch {go}"
        leave = [sign_off, f"* progress {go}", "* say done", "* exit 1"]
        result = run(*command, *steps, *leave, env={"WEFT_TRANSPORT": transport}, status=None)
        errors = {rank: [] for rank in map(int, re.findall(r"(?m)^(\d+) says done", result.stdout))}
        for rank, text in re.findall(
            r"(?ms)^(\d+) failed in (.*?)(?=^\d+ (?:failed|says))", result.stdout
        ):
            errors.setdefault(int(rank), []).append(text)
        assert len(errors) == ranks - 1, result.stdout + result.stderr
        return errors

    return run_job


def assert_all_name(rank, errors, count):
    assert len(errors) == count, errors
    assert all(f"rank {rank}" in error for error in errors), errors


def test_every_operation_under_way_or_begun_later_fails(outlive):
    waiting = ["recv 1 8", "probe 1", "ssend 1 8", f"send 1 {BIG}", "recv -1 8"]
    errors = outlive(
        6,
        "* mesh 8",
        "1 sleep 100",
        f"1 {KILL}",
        *(f"{rank} try {step}" for rank, step in zip((0, 2, 3, 4, 5), waiting, strict=True)),
        "0 try send 1 8",
        "0 try recv 1 8",
        "0 try barrier",
    )
    for rank, said in errors.items():
        assert_all_name(1, said, 4 if rank == 0 else 1)
        assert all(f"with {ERR_PEER}:" in error for error in said)


@pytest.mark.parametrize("when", ["1 sleep 200", "0 sleep 200"], ids=["while-waiting", "before"])
def test_a_receive_from_a_rank_that_never_spoke_fails(outlive, when):
    assert_all_name(1, outlive(2, when, f"1 {KILL}", "0 try recv 1 8")[0], 1)


def test_an_exit_without_finalize_is_a_death(outlive):
    assert_all_name(1, outlive(2, "* ring 8", "1 exit 0", "0 try recv 1 8")[0], 1)


@pytest.mark.parametrize("step", [f"isend 0 {BIG}", f"irecv 0 {BIG}"])
def test_a_death_in_the_middle_of_a_large_message_fails_it(outlive, step, tmp_path):
    other = f"recv 1 {BIG}" if "send" in step else f"send 1 {BIG}"
    kill = f"1 sh kill -9 $PPID; touch {tmp_path}/killed"
    steps = ["* ring 8", f"1 {step}", "1 send 0 8 1", kill, f"0 compute {tmp_path}/killed"]
    assert_all_name(1, outlive(2, *steps, "0 sleep 100", f"0 try {other}")[0], 1)


def test_what_arrived_before_a_death_can_still_be_received(outlive):
    steps = ["* ring 8", "1 5x send 0 100", f"1 {KILL}", "0 try recv 1 8 1", "0 5x recv 1 100"]
    assert_all_name(1, outlive(2, *steps)[0], 1)


def rank_5_waits_for_all(ranks):
    """Through rank 4. Without it, losing rank 5 could fail a slow rank's previous collective."""
    return ["^4,5 send 4 8", f"4 {ranks - 2}x recv -1 8", "4 send 5 8", "5 recv 4 8"]


@pytest.mark.parametrize("collective", ["barrier", "allreduce 1", "allreduce 300000", "bcast 5 8"])
def test_the_news_reaches_ranks_that_never_talked_to_the_dead_one(outlive, collective):
    steps = ["* barrier", *rank_5_waits_for_all(8), "5 sleep 200", f"5 {KILL}"]
    errors = outlive(8, *steps, f"* try {collective}")
    for said in errors.values():
        assert_all_name(5, said, 1)


def test_ranks_that_do_not_depend_on_the_dead_one_go_on(outlive):
    steps = ["^3 split 0", "3 split 1", "3 sleep 200", f"3 {KILL}", "* sleep 400"]
    errors = outlive(4, *steps, "* 5x allreduce 1000", "1 send 0 8", "0 recv -1 8", "* barrier")
    assert errors == {0: [], 1: [], 2: []}


def test_finalize_does_not_wait_for_a_dead_rank():
    result = run(
        "weftrun", "--keep-going", "-n", 3, PUPPET, "* ring 8", "1 sleep 100", f"1 {KILL}", status=None
    )
    assert result.returncode == 128 + 9


def test_weftrun_tells_of_a_death_that_a_forked_child_hides():
    steps = ["* ring 8", "1 fork 100", f"1 {KILL}", "0 try recv 1 8", "0 exit 0"]
    assert "rank 1" in run("weftrun", "--keep-going", "-n", 2, PUPPET, *steps, status=None).stdout


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_a_receive_from_a_rank_that_has_finalized_fails(transport):
    result = job(2, PUPPET, "0 try recv 1 8", env={"WEFT_TRANSPORT": transport})
    assert re.search(rf"0 failed in recv with {ERR_PEER}: .*rank 1.*finalize", result.stdout)


@pytest.mark.parametrize(
    "steps",
    [
        ["0 2x irecv 1 8", "0 try wait-any", "0 try wait"],
        ["0 2x irecv 1 8", "0 join", "0 try wait"],
        ["0 2x irecv 1 8", "0 join", "0 irecv 1 8", "0 try wait-any", "0 try wait"],
        ["0 try test-barrier"],
        ["* barrier", "0 try test-barrier"],
    ],
    ids=["any", "joined", "any-joined", "polled", "polled-in-shared-memory"],
)
def test_other_ways_of_waiting_for_a_rank_that_has_finalized_fail_too(steps):
    errors = re.findall(
        r"0 failed in \S+ with (\d+): .*rank 1.*finalize", job(2, PUPPET, *steps).stdout
    )
    assert errors == [str(ERR_PEER)] * sum("try" in step for step in steps)


def test_a_collective_that_one_rank_never_enters_fails_on_all_once_that_finalizes():
    said = job(7, PUPPET, "* 3x barrier", *rank_5_waits_for_all(7), "^5 try allreduce 1").stdout
    assert said.count(f"with {ERR_PEER}: rank 5") == said.count("without entering allreduce #4") == 6, (
        said
    )


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_all_that_was_sent_before_finalize_is_delivered(transport):
    # The sender has not even connected, and never waits for its requests.
    steps = ["0 3000x isend 1 4000", f"0 isend 1 {BIG} 1", "1 sleep 300"]
    steps += [f"1 recv 0 {BIG} 1", "1 3000x recv 0 4000"]
    job(2, PUPPET, *steps, env={"WEFT_TRANSPORT": transport})


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_a_stopped_rank_is_not_dead(transport):
    stop = "1 sh (sleep 1.5; kill -CONT $PPID) & kill -STOP $PPID"
    job(
        3,
        PUPPET,
        "0 send 1 8",
        "1 recv 0 8",
        stop,
        f"* mesh {BIG // 8}",
        env={"WEFT_TRANSPORT": transport},
    )
