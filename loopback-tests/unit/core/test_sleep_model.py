"""Spin finds no lost wake-up in the sm protocol, and finds one when any safeguard is taken away."""

import re
from pathlib import Path

import pytest
from harness import need_program, run

MODEL = Path(__file__).with_name("sleep.pml")


def lost_wake_ups(folder, *defines):
    need_program("spin")
    out = run("spin", *defines, "-run", "-O0", MODEL, cwd=folder).stdout
    errors = int(re.search(r"errors: (\d+)", out)[1])
    assert errors == 0 or "invalid end state" in out
    return errors


def test_no_wake_up_is_lost(tmp_path):
    assert lost_wake_ups(tmp_path) == 0


@pytest.mark.parametrize("flaw", ["NO_NAP", "LOOK_FIRST"])
def test_each_safeguard_is_needed(tmp_path, flaw):
    assert lost_wake_ups(tmp_path, f"-D{flaw}") > 0
