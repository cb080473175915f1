"""MPI works while the process exits, however the library was loaded."""

import pytest
from harness import PREFIX, SANITIZED, job, program, run

HERE = program("jobs/mpi")
MOMENTS = ["handler-before-init", "handler-before-use", "handler-after-use", "destructor"]
# A sanitizer's runtime must be the first library.
LOADINGS = ["linked", "opened", "closed"] + ([] if SANITIZED else ["preloaded"])
HOST = HERE / "exits_host"


def command(loading, moment):
    preload = f"LD_PRELOAD={PREFIX / 'lib/libmpi_abi.so.1'}"
    return {
        "linked": [HERE / "exits", moment],
        "opened": [HOST, HERE / "exits_linked.so", moment],
        "closed": [HOST, HERE / "exits_linked.so", moment, "close"],
        # The dynamic linker knows of no order between this library's destructors and MPI's.
        "preloaded": ["env", preload, HOST, HERE / "exits_unlinked.so", moment],
    }[loading]


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("loading", LOADINGS)
@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_a_handler_communicates_and_finalizes(transport, loading, moment):
    env = {"WEFT_TRANSPORT": f"self,{transport}", "WEFT_TRANSPORT_TCP_IF_INCLUDE": "lo"}
    result = job(2, *command(loading, moment), env=env)
    assert (result.stdout, result.stderr) == ("finalized\n" * 2, "")


@pytest.mark.parametrize("level", ["serialized", "multiple"])
@pytest.mark.parametrize("loading", ["linked", "opened"])
def test_one_thread_exits_while_another_is_inside(loading, level):
    assert run(*command(loading, f"thread-{level}")).stdout == "outlasted\n"
