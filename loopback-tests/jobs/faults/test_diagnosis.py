"""What ranks say for themselves: mismatched collectives, long waits, counters and logs."""

import re

import pytest
from harness import finish, job, program, start

PUPPET = program("jobs/faults/puppet")
ERR_MISMATCH = 8


@pytest.mark.parametrize(
    ("most", "odd", "words"),
    [
        ("allreduce 4", "barrier", ["allreduce", "barrier"]),
        ("bcast 0 8", "bcast 1 8", ["root"]),
        ("bcast 0 800", "bcast 0 160000", ["800", "160000"]),
        ("allreduce 100", "allreduce 101", ["800", "808"]),
    ],
    ids=["operation", "root", "size", "count"],
)
def test_check_turns_a_mismatched_collective_into_an_error_naming_both_ranks(most, odd, words):
    said = job(4, PUPPET, "* barrier", f"^2 try {most}", f"2 try {odd}", env={"WEFT_CHECK": 1}).stdout
    errors = re.findall(rf"failed in \w+ with {ERR_MISMATCH}: (.*)", said)
    assert len(errors) == 4, said
    for error in errors:
        assert all(word in error for word in ["rank 2", *words]), error
        assert re.search(r"rank [013]", error), error


def test_a_rank_that_waits_too_long_says_for_what_and_goes_on(tmp_path):
    steps = [
        "1 send 0 24 6",
        "0 recv 2 8 5",
        f"2 compute {tmp_path}/go",
        "2 send 0 8 5",
        "0 recv 1 24 6",
    ]
    process = start("weftrun", "-n", 3, PUPPET, *steps, "* allreduce 1", env={"WEFT_HANG_SECONDS": 1})
    wanted = [
        r"rank 0\b.*receive.*rank 2.*tag 5",
        r"rank 1\b.*allreduce #1 on world",
        r"rank 0\b.*tag 6",
    ]
    for line in process.stderr:
        wanted = [pattern for pattern in wanted if not re.search(pattern, line)]
        if not wanted:
            break
    (tmp_path / "go").touch()
    finish(process)
    assert not wanted


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_stats_count_messages_and_bytes_for_each_transport(transport):
    steps = ["0 10x send 1 1000", "0 send 1 3000000", "1 10x recv 0 1000", "1 recv 0 3000000"]
    said = job(2, PUPPET, *steps, env={"WEFT_STATS": 1, "WEFT_TRANSPORT": transport}).stderr
    assert re.search(rf"rank 0\b.*{transport}\b.*\b11 messages.*\b3010000 bytes", said), said


def test_the_log_is_silent_until_asked_and_has_a_level_for_each_plugin():
    def log(setting):
        return job(2, PUPPET, "* ring 8", env={"WEFT_TRANSPORT": "tcp", "WEFT_LOG": setting}).stderr

    assert log("") == ""
    assert "tcp:" not in log("sm=debug")
    assert "tcp:" not in log("debug, TCP=warning")
    assert "tcp: connected to rank 1" in log("tcp=info")
    assert "tcp: connected to rank 1" in log("debug")
    assert "debug" in job(1, PUPPET, env={"WEFT_LOG": "tcp=loud"}, status=3).stdout
