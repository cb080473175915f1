"""Links are cut, reset and mended at random, under traffic of which every byte is checked.

FAULTS and SEED in the environment make a longer run, or another.
"""

import os
import random

from jobs.failover.cables import SOAK, scenario

FAULTS = int(os.environ.get("FAULTS", "30"))
SEED = int(os.environ.get("SEED", "1"))


def one_fault(draw):
    """Resets are the most frequent, since each makes both ends resume at once."""
    networks = draw.choice([["eth0"], ["eth0"], ["eth1"], ["eth0", "eth1"]])
    fault = draw.choices(["reset", "unplug", "drop", "shrink", "thin"], [36, 1, 1, 1, 1])[0]
    lasts = draw.uniform(0, 0.1 if fault == "reset" else 4)
    steps = [f"{fault} {network}" for network in networks] + [f"sleep {lasts:.3f}"]
    steps += [f"mend {network}" for network in networks]
    # Sometimes the next fault comes during the replay, and otherwise when traffic flows again.
    steps.append(f"sleep {draw.uniform(0, 0.05):.3f}" if draw.random() < 0.4 else "flows")
    return "; ".join(steps)


def test_no_byte_goes_wrong(tmp_path):
    draw = random.Random(SEED)
    stop, faults = tmp_path / "stop", tmp_path / "faults"
    faults.write_text("\n".join(one_fault(draw) for _ in range(FAULTS)))
    script = f"""
        both() {{ echo $(($(sent eth0) + $(sent eth1))); }}
        has_flowed() {{ (($(both) > $1)); }}
        flows() {{ await has_flowed $(($(both) + 2000000)); }}
        start "$@"; flows; source {faults}; touch {stop}"""
    command = ["-H", "node1:2,node2", "-n", 3, SOAK, 10**12, SEED, stop]
    result = scenario(script, *command, env={"WEFT_LOG": "tcp=info"}, timeout=240 + 10 * FAULTS)
    resumed = result.stderr.count("resumes with")
    print(f"{FAULTS} faults, {resumed} resumptions,", result.stdout.splitlines()[-1])
    assert "messages checked" in result.stdout
    assert resumed >= FAULTS // 4
