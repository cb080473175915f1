"""Spin finds no fault in a protocol, and finds one when any safeguard is taken away."""

import re
from pathlib import Path

import pytest
from harness import need_program, run

SYMPTOMS = {"sleep.pml": "invalid end state", "resume.pml": "assertion violated"}


def faults(folder, model, *defines):
    need_program("spin")
    path = Path(__file__).with_name(model)
    out = run("spin", *defines, "-run", "-O1", path, cwd=folder, timeout=200).stdout
    errors = int(re.search(r"errors: (\d+)", out)[1])
    assert errors == 0 or SYMPTOMS[model] in out
    assert "too small" not in out
    return errors


def test_no_wake_up_is_lost(tmp_path):
    assert faults(tmp_path, "sleep.pml") == 0


def test_no_frame_is_lost_repeated_or_reordered(tmp_path):
    assert faults(tmp_path, "resume.pml") == 0


@pytest.mark.parametrize(
    ("model", "flaw"),
    [("sleep.pml", flaw) for flaw in ("NO_NAP", "LOOK_FIRST")]
    + [("resume.pml", flaw) for flaw in ("NO_SKIP", "NO_EPOCH", "FROM_SENT")],
)
def test_each_safeguard_is_needed(tmp_path, model, flaw):
    assert faults(tmp_path, model, f"-D{flaw}") > 0
