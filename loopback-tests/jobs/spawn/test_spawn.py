"""Spawn, merge and disconnect under weftrun."""

import re

import harness
import pytest
from jobs.modex.launchers import RSH, on_hosts

FAMILY = harness.program("jobs/spawn/family")
THREE_JOBS = harness.program("jobs/spawn/three_jobs")
ON_TWO_HOSTS = ["weftrun", "--launch-agent", RSH, "--host", "node1:3,node2:3"]
ERR_SPAWN = 11


def job(ranks, *command, slots=8, **options):
    return harness.run("weftrun", "--host", f"localhost:{slots}", "-n", ranks, *command, **options)


def routes(result):
    return {a + b: name for a, b, name in re.findall(r"(\w) to (\w): (\w+)", result.stdout)}


def both_ways(ab, ac, bc):
    return {"ab": ab, "ba": ab, "ac": ac, "ca": ac, "bc": bc, "cb": bc}


def test_three_jobs_on_one_host_all_choose_shared_memory():
    assert routes(job(1, THREE_JOBS)) == both_ways("sm", "sm", "sm")


def test_three_jobs_over_tcp():
    assert routes(job(1, THREE_JOBS, env={"WEFT_TRANSPORT": "self,tcp"})) == both_ways(
        "tcp", "tcp", "tcp"
    )


@pytest.mark.parametrize(
    ("b", "c", "expected"),
    [("node2", "node2", ("tcp", "tcp", "sm")), ("node2", "node1", ("tcp", "sm", "tcp"))],
)
def test_three_jobs_on_two_hosts_agree_however_they_met(b, c, expected):
    assert routes(on_hosts(*ON_TWO_HOSTS, "-n", 1, THREE_JOBS, b, c)) == both_ways(*expected)


def test_programs_get_their_arguments_and_directories_exactly(tmp_path):
    directory = tmp_path / "a b"
    directory.mkdir()
    arguments = ["a b", "", "x=y", "$HOME;'\"", " é "]
    result = job(2, FAMILY, "two-programs", directory, "", "", *arguments, cwd=tmp_path)
    shown = "".join(f" [{argument}]" for argument in arguments)
    assert sorted(re.sub(r" on \S+,", "", result.stdout).splitlines()) == [
        f"child 0 of 3, program 0, in {tmp_path}, via sm:{shown}",
        f"child 1 of 3, program 0, in {tmp_path}, via sm:{shown}",
        f"child 2 of 3, program 1, in {directory}, via sm:",
    ]


def test_children_run_on_the_hosts_named():
    result = on_hosts(*ON_TWO_HOSTS, "-n", 2, FAMILY, "two-programs", "/", "node2", "node1")
    found = sorted(re.findall(r"child (\d).* on (\w+),.* via (\w+)", result.stdout))
    assert found == [("0", "node2", "tcp"), ("1", "node2", "tcp"), ("2", "node1", "sm")]


@pytest.mark.parametrize("transport", ["sm", "tcp"])
class TestOnEachTransport:
    @pytest.fixture(autouse=True)
    def choose(self, transport):
        self.env = {"WEFT_TRANSPORT": f"self,{transport}"}

    def test_a_message_that_comes_before_its_communicator_is_kept(self):
        job(4, FAMILY, "early", env=self.env)

    def test_contexts_of_different_jobs_never_collide(self):
        job(1, FAMILY, "contexts", env=self.env)

    def test_a_merged_communicator_spawns_again(self):
        lines = job(1, FAMILY, "grow", env=self.env).stdout.splitlines()
        assert sorted(lines) == [f"rank {rank} of 5" for rank in range(5)]

    def test_disconnect_finishes_transfers_and_spares_shared_connections(self):
        job(1, FAMILY, "parting", env=self.env)

    def test_a_new_communicator_knows_of_an_old_death(self):
        assert (
            job(1, "--keep-going", FAMILY, "bereaved", env=self.env, status=137).stdout == "error 6\n"
        )

    def test_rounds_of_spawn_and_disconnect_leave_nothing_behind(self, transport):
        count = 500 if transport == "sm" and not harness.SANITIZED else 50
        output = job(1, FAMILY, "rounds", count, env=self.env, timeout=500).stdout
        before, after = ([int(word) for word in line.split()] for line in output.splitlines()[1:])
        assert after[0] <= before[0] + 2, "fds"
        assert after[1] <= before[1] + 2 or harness.SANITIZED, "mappings"
        assert after[2] <= before[2] + 8192, "heap"


@pytest.mark.parametrize(
    ("request_words", "cause"),
    [
        ([1, "", "", "no-such-program"], "no-such-program"),
        ([1, "localhost", "", "no-such-program"], "no-such-program"),
        ([1, "", "/absent", FAMILY, "echo"], "/absent"),
        ([7, "", "", FAMILY, "echo"], "slot"),
        ([1, "elsewhere", "", FAMILY, "echo"], "elsewhere"),
        ([1, "", "", "false"], "status 1"),
        ([1, "", "", "true"], "exit"),
        ([3, "", "", FAMILY, "last-dies"], "SIGKILL|[Kk]illed"),
        ([1, "", "", FAMILY, "two\nlines"], "line break"),
    ],
)
def test_a_failed_spawn_is_an_error_on_every_caller_and_the_job_goes_on(request_words, cause):
    lines = job(2, FAMILY, "refused-then-served", *request_words).stdout.splitlines()
    assert len(lines) == 2
    assert all(re.match(rf"error {ERR_SPAWN}: .*({cause})", line) for line in lines), lines


def test_a_child_that_never_joins_is_ended_and_the_next_spawn_gets_its_slot():
    words = ["refused-then-served", 1, "", "", "sleep", 1000]
    result = job(2, FAMILY, *words, slots=3, env={"WEFT_SPAWN_TIMEOUT": 3})
    assert result.stdout.count("WEFT_SPAWN_TIMEOUT") == 2


@pytest.mark.parametrize("ranks", [0, -1])
def test_a_program_needs_ranks(ranks):
    assert job(2, FAMILY, "refused-then-served", ranks, "", "", FAMILY).stdout.count("error 1:") == 2


def test_without_a_launcher_that_can_spawn_the_error_names_one():
    words = [FAMILY, "refused", 1, "", "", FAMILY, "echo"]
    assert "weftrun" in harness.run(*words).stdout
    assert job(2, *words, env={"WEFT_MODEX": "hier"}).stdout.count("weftrun") == 2
