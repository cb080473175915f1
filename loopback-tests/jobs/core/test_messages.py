"""The point-to-point API, over each transport and under each way to start a job."""

import pytest
from harness import BUILD, ISOLATED, PLUGINS, job, need_program, need_root, program, run

MESSAGES = program("jobs/core/messages")
LIFECYCLE = program("jobs/core/lifecycle")
EXAMPLES = BUILD / "docs/examples"

over_each_transport = pytest.mark.parametrize("transport", ["sm", "tcp"])


@pytest.fixture
def suite(tmp_path):
    def run_suite(launcher, transport, pattern="-Huge.*:Credits.*", *flags, **settings):
        env = {"WEFT_TRANSPORT": transport, "EXPECTED_TRANSPORT": transport, "SCRATCH": tmp_path}
        command = [*launcher, MESSAGES, *flags, f"--gtest_filter={pattern}"]
        assert "[  PASSED  ]" in run(*command, env=env | settings, timeout=240).stdout

    return run_suite


def test_one_process_needs_no_launcher(suite):
    suite([], "self")


@over_each_transport
@pytest.mark.parametrize("ranks", [2, 3])
def test_under_weftrun(suite, transport, ranks):
    suite(["weftrun", "-n", ranks], transport)


@over_each_transport
def test_under_the_launcher_of_mpich(suite, transport):
    need_root()
    need_program("mpiexec.mpich")
    mpiexec = [*ISOLATED, "mpiexec.mpich", "-hosts", "127.0.0.1", "-n", 2]
    suite(mpiexec, transport, "Matching.*:Requests.*:Communicators.*:Transfer.Uses*")


@over_each_transport
def test_same_results_with_locks_and_with_a_sleep_in_every_wait(suite, transport):
    sleepy = {"WEFT_SPIN_MICROSECONDS": 0, "WEFT_YIELD_MICROSECONDS": 0}
    pattern = "-Huge.*:Credits.*:Transfer.Sizes*"
    suite(["weftrun", "-n", 2], transport, pattern, "--threads", **sleepy)


@over_each_transport
def test_same_results_with_no_room_for_unexpected_payloads(suite, transport):
    pattern = "Transfer.Every*:Transfer.Short*:Flood.*:Matching.*:Probe.*-Matching.Wildcard*"
    suite(["weftrun", "-n", 2], transport, pattern, WEFT_UNEXPECTED_LIMIT=0)


@over_each_transport
def test_credits_bound_unexpected_payloads(suite, transport):
    suite(["weftrun", "-n", 2], transport, "Credits.*:Flood.*", WEFT_UNEXPECTED_LIMIT="1M")


def test_calls_outside_the_job_are_errors():
    run(LIFECYCLE, "out-of-order")
    job(2, LIFECYCLE, "out-of-order")


@over_each_transport
@pytest.mark.parametrize("scenario", ["hasty-sender", "untidy"])
def test_finalize_finishes_what_the_program_left(transport, scenario):
    job(2, LIFECYCLE, scenario, env={"WEFT_TRANSPORT": transport})


def test_abort_ends_every_rank_with_its_status_and_message():
    assert "the mesh is inside out" in job(3, LIFECYCLE, "aborts", status=42).stderr


@pytest.mark.parametrize(("given", "seen"), [(0, 0), (7, 7), (256, 1), (257, 1), (-1, 255), (-512, 1)])
def test_no_failing_status_of_an_abort_turns_into_success(given, seen):
    run(LIFECYCLE, "aborts-with", given, status=seen)
    job(2, LIFECYCLE, "aborts-with", given, status=seen)


@over_each_transport
def test_an_exit_handler_can_communicate_and_finalize(transport):
    said = job(2, LIFECYCLE, "finishes-at-exit", env={"WEFT_TRANSPORT": transport}).stdout
    assert said == "finalized\n" * 2


@over_each_transport
def test_one_thread_may_exit_while_another_is_inside(transport):
    env = {"WEFT_TRANSPORT": transport, "ASAN_OPTIONS": "detect_leaks=0"}
    job(2, LIFECYCLE, "exits-in-a-thread", env=env, status=5)


@over_each_transport
def test_many_ranks_fit_in_one_address_space(transport, tmp_path):
    env = {
        "WEFT_PLUGIN_PATH": f"{program('abi-1.0')}:{PLUGINS}",
        "WEFT_TRANSPORT": transport,
        "WEFT_MODEX": "files",
        "WEFT_MODEX_FILES_FOLDER": tmp_path,
        "WEFT_COLL": "^flat",
    }
    said = run(program("jobs/core/crowd"), 16, env=env).stdout.splitlines()
    sums = [sum(range(parity, 16, 2)) for parity in (0, 1)]
    assert set(said) == {f"{rank} after {(rank - 1) % 16} sums {sums[rank % 2]}" for rank in range(16)}


@pytest.mark.parametrize(("ranks", "transport"), [(1, "self"), (4, "sm"), (4, "tcp")])
def test_examples_print_their_results(ranks, transport):
    def output(name):
        return job(ranks, EXAMPLES / name, env={"WEFT_TRANSPORT": transport}).stdout

    assert output("pi") == f"pi is 3.1415926536, by {ranks} ranks\n"
    assert output("ring") == (
        f"ring: the token made {ranks} hops over {transport}\n"
        f"allreduce: the numbers from 1 to {ranks} add up to {sum(range(ranks + 1))}\n"
    )
    assert output("column") == f"rank {ranks - 1}'s column ends with 999.{ranks - 1}\n"

    rod = [100.0] + [0.0] * (10 * ranks - 1)
    for _ in range(50):
        rod = [(rod[i - 1] + 2 * cell + rod[(i + 1) % len(rod)]) / 4 for i, cell in enumerate(rod)]
    assert output("heat") == f"{rod[0]:.2f} of the heat's 100.00 is still at the source\n"
