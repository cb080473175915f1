"""The harness itself: were its tests root's, they would miss the limits that users meet."""

import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from harness import SOURCE, need_root, run


def test_a_command_has_no_privilege_and_ordinary_limits(tmp_path):
    script = 'touch made; test -w "$HOME"; id -u; ulimit -Sn; grep CapEff /proc/self/status'
    user, files, _, capabilities = run("sh", "-ec", script, cwd=tmp_path).stdout.split()
    assert user != "0" and int(files) <= 1024 and int(capabilities, 16) == 0


@pytest.fixture(scope="module")
def made_by_root():
    need_root()


@pytest.mark.parametrize("turn", ["first", "later"])
def test_a_fixture_that_needs_root_makes_each_of_its_tests_root(made_by_root, turn):
    assert run("id", "-u").stdout == "0\n"


def test_a_clone_in_a_folder_that_only_root_may_enter_is_usable():
    need_root()
    with tempfile.TemporaryDirectory() as closed:
        tests = shutil.copytree(SOURCE / "loopback-tests", Path(closed) / "clone/loopback-tests")
        test = tests / "test_it.py"
        test.write_text("from harness import run\ndef test_it(): run('cat', __file__)")
        run(sys.executable, "-B", "-m", "pytest", test, cwd=tests.parent)
        assert Path(closed).stat().st_mode & 0o777 == 0o700
