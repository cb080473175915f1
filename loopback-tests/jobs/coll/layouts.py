"""Runs the collective tests with ranks on emulated hosts.

A layout has one letter for each rank, which names its host.
"""

import re

from harness import ISOLATED, need_root, program, run

COLLECTIVES = program("jobs/coll/collectives")

UNEVEN = "aaaaaaaabbcc"
LOPSIDED = "abccccc"
CYCLIC = "abcabcabcabc"
PERMUTED = "bacbbaca"

# Segments and buffers so short that a few KiB fill every pipeline several times.
FINE = {
    "WEFT_COLL_BASIC_SEGMENT": 1000,
    "WEFT_COLL_TUNED_SEGMENT": 1000,
    "WEFT_COLL_TUNED_BURST": 10000,
    "WEFT_COLL_HIER_SEGMENT": 1100,
    "WEFT_COLL_SM_BUFFER": 640,
}


def cases(layout, pattern, env=None, prefix=lambda rank: [], **options):
    """Runs the cases that match `pattern`. `prefix` gives words to put before a rank's program."""
    several = len(set(layout)) > 1
    if several:
        need_root()
    command = [*(ISOLATED if several else []), "weftrun"]
    for rank, host in enumerate(layout):
        command += [":"] if rank > 0 else []
        command += ["-n", 1, "env", *([f"WEFT_HOST_ID={host}"] if several else []), *prefix(rank)]
        command += [COLLECTIVES, f"--gtest_filter={pattern}"]
    return run(*command, env=env, **({"timeout": 240} | options))


def crossed(layout, between="Hosts", env=None, **options):
    """For each operation on 1 MiB, the MiB that all ranks together send across."""
    out = cases(layout, f"Crossings.Between{between}", env, **options).stdout
    return {name: float(amount) for name, amount in re.findall(r"crossed (\w+) (\S+)", out)}


def tuned(**algorithms):
    """Settings that leave the work to `tuned`, and force its algorithms."""
    forced = {f"WEFT_COLL_TUNED_{name.upper()}": value for name, value in algorithms.items()}
    return {"WEFT_COLL": "tuned"} | forced
