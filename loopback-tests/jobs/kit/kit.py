"""What the kit's tests share."""

import json
import shutil

from account import HAS_ROOT
from harness import ISOLATED, PLUGINS, SOURCE, need_root, program, run

TEMPLATE = program("jobs/kit/weft_transport_unix.so")
UDP = program("jobs/kit/udp/weft_transport_udp.so")
RING = program("jobs/kit/ring")
HEADERS = SOURCE / "plugin-api/include"


def plugin_file(name):
    """A shipped plugin or the template, by a name such as "transport_tcp"."""
    return TEMPLATE if name == "transport_unix" else PLUGINS / f"weft_{name}.so"


def variant(folder, of, how):
    """A file that stands in for a plugin, and the variables that make it differ."""
    if of == "transport_udp":
        return UDP, {"VARIANT": how}
    folder.mkdir(parents=True, exist_ok=True)
    file = shutil.copy(program("jobs/kit/variant.so"), folder / f"weft_{of}.so")
    env = {"VARIANT": how, "VARIANT_OF": plugin_file(of)}
    if of == "transport_libfabric":
        env["WEFT_TRANSPORT_LIBFABRIC_PROVIDER"] = "tcp;ofi_rxm"
    return file, env


def isolated():
    """A prefix that gives a command a network of its own, where this user can."""
    if not HAS_ROOT:
        return []
    need_root()
    return ISOLATED


def conform(file, *options, prefix=(), **settings):
    """The JSON report, with its rules by id."""
    if "weft_coll_" in str(file):
        need_root()
    done = run(*prefix, "weft-conform", "--json", file, *options, **({"timeout": 280} | settings))
    report = json.loads(done.stdout)
    return report | {"rules": {rule["id"]: rule for rule in report["rules"]}}


def ring_lines(transports):
    """What the ring prints when each rank reaches the next by these transports."""
    size = len(transports)
    return [
        f"{rank} to {(rank + 1) % size} by {name}, sum {sum(range(size))}"
        for rank, name in enumerate(transports)
    ]


def lines(done):
    return sorted(done.stdout.splitlines())
