"""Every shipped plugin that needs no special hardware conforms, and so does the template."""

import pytest
from harness import PLUGINS, SANITIZED, need_program, need_root, run
from jobs.kit.kit import UDP, conform, isolated, plugin_file

# The tests of RDMA check these two, where they have devices.
FABRICS = {"transport_openib", "transport_libfabric"}
SHIPPED = sorted({file.stem.removeprefix("weft_") for file in PLUGINS.glob("*.so")} - FABRICS)
if SANITIZED:  # Each takes a minute there, and the tests of collectives run all of their algorithms.
    SHIPPED = [name for name in SHIPPED if not name.startswith("coll_") or name == "coll_sm"]


@pytest.mark.parametrize("name", [*SHIPPED, "transport_unix"])
def test_plugin_conforms(name):
    if name == "modex_pmix":
        need_root()
        need_program("mpirun.openmpi")
    # The template gets a full run in the test of the guide.
    length = ["--quick"] if SANITIZED or name == "transport_unix" else []
    report = conform(plugin_file(name), "--timeout", 3, *length, prefix=isolated())
    assert report["result"] == "conforms"


def test_transport_that_retransmits_conforms_with_real_loss():
    need_root()
    report = conform(
        UDP, "--timeout", 3, "--filter", "^T-LONG" if SANITIZED else "*", prefix=isolated()
    )
    assert report["result"] == "conforms"
    assert int(report["rules"]["T-LOSS"]["note"].split()[0]) > 100


def test_sm_conforms_with_single_copy_transfers():
    env = {"WEFT_TRANSPORT_SM_SINGLE_COPY": "always"}
    report = conform(plugin_file("transport_sm"), "--filter", "T-BULK-*,^*-LANDED", env=env)
    assert {rule["result"] for rule in report["rules"].values()} == {"passed"}


def test_sm_conforms_with_small_rings():
    env = {"WEFT_TRANSPORT_SM_LARGE_RINGS": 0}
    assert (
        conform(plugin_file("transport_sm"), "--timeout", 3, "--quick", env=env)["result"] == "conforms"
    )


@pytest.mark.parametrize("plugin", sorted(PLUGINS.glob("*.so")), ids=lambda path: path.name)
def test_plugin_has_nothing_destroyed_at_exit(plugin):
    """A program may call Weft from an exit handler, or exit while another thread is inside."""
    objects = list(plugin.resolve().with_suffix(".so.p").glob("*.o"))
    assert objects
    assert "atexit" not in run("nm", "--undefined-only", *objects).stdout
