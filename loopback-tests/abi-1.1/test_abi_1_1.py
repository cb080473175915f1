"""The checks of ABI 1.0, aimed at the headers and symbols of 1.1."""

import importlib.util
import re
import shutil
from pathlib import Path

import pytest
from harness import program

HERE = Path(__file__).parent
FROZEN = HERE / "include"


@pytest.fixture(scope="module")
def checks():
    """A copy of that module, since a released folder never changes."""
    spec = importlib.util.spec_from_file_location("checks", HERE.parent / "abi-1.0/test_abi.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.HERE, module.BUILT, module.FROZEN = HERE, program(HERE.name), [FROZEN]
    headers = sorted(header.relative_to(FROZEN) for header in FROZEN.rglob("*.h"))
    module.INCLUDES = "".join(f"#include <{header}>\n" for header in headers)

    numbers = module.facts

    def facts(folders, tmp_path):
        """An extension's name counts as text, and not as the address that `numbers` would print."""
        macros = module.compile_with(folders, module.INCLUDES, "-E", "-dM").stdout
        names = re.findall(r"WEFT_\w+_EXTENSION .*", macros)
        return {fact for fact in numbers(folders, tmp_path) if "_EXTENSION = " not in fact} | set(names)

    module.facts = facts
    return module


def test_application_and_plugins_of_each_kind_run_on_this_core(checks, tmp_path):
    checks.test_application_and_plugins_of_each_kind_run_on_this_core(tmp_path)


def test_libweft_keeps_its_soname_and_every_symbol(checks, tmp_path):
    checks.test_libweft_keeps_its_soname_and_every_symbol(tmp_path)


def test_headers_keep_every_type_layout_and_constant(checks, tmp_path):
    assert checks.breaks(checks.CURRENT, tmp_path) == ""


@pytest.mark.parametrize(
    ("header", "before", "after", "named"),
    [
        ("plugin/ext/rma.h", "} weft_rma_ops;", "void *more;} weft_rma_ops;", None),
        ("plugin/ext/rma.h", '"rma/1"', '"rma/2"', "rma/1"),
        ("plugin/ext/link.h", "weft_link_ops {", "weft_link_ops { void *more;", "weft_link_ops"),
        ("weft_windows.h", "struct weft_access {", "struct weft_access { void *more;", "weft_access"),
    ],
)
def test_comparison_covers_what_is_new(checks, tmp_path, header, before, after, named):
    file = shutil.copytree(FROZEN, tmp_path / "include") / "weft" / header
    assert before in file.read_text()
    file.write_text(file.read_text().replace(before, after))
    found = checks.breaks([tmp_path / "include"], tmp_path)
    assert found == "" if named is None else named in found
