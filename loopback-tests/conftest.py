"""Tells Meson when a whole file was skipped."""

import pytest

pytest.register_assert_rewrite("harness")

MESON_SKIP = 77


def pytest_sessionfinish(session, exitstatus):
    counts = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if exitstatus == 0 and "skipped" in counts and "passed" not in counts:
        session.exitstatus = MESON_SKIP
