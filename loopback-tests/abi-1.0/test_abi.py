"""What was built against ABI 1.0 runs on this core, and today's ABI only adds to that one."""

import re
import shutil
from pathlib import Path

import pytest
from harness import PREFIX, SOURCE, finish, need_program, program, run, start
from jobs.kit.kit import conform, lines, ring_lines

HERE = Path(__file__).parent
BUILT = program(HERE.name)
FROZEN = [HERE / "include"]
CURRENT = [SOURCE / "core/include", SOURCE / "plugin-api/include"]
LIBWEFT = PREFIX / "lib/libweft.so.1"
HEADERS = ["weft.h", "plugin/transport.h", "plugin/modex.h", "plugin/coll.h", "kit/handshake.h"]
INCLUDES = "".join(f"#include <weft/{header}>\n" for header in HEADERS)


def test_application_and_plugins_of_each_kind_run_on_this_core(tmp_path):
    env = {
        "WEFT_PLUGIN_PATH": BUILT,
        "WEFT_TRANSPORT": "unix",
        "WEFT_MODEX": "files",
        "WEFT_MODEX_FILES_FOLDER": tmp_path,
        "WEFT_MODEX_FILES_RANKS": 3,
        "WEFT_REPORT": 1,
    }
    ranks = [start(BUILT / "ring", env=env | {"WEFT_MODEX_FILES_RANK": rank}) for rank in range(3)]
    done = [finish(rank) for rank in ranks]
    assert [line for rank in done for line in lines(rank)] == ring_lines(["unix"] * 3)
    assert re.search(r"allreduce.*flat", done[0].stderr)


def test_collective_plugin_still_conforms():
    report = conform(BUILT / "weft_coll_flat.so", "--filter", "P-*,C-ORDER,C-IN-PLACE")
    assert {rule["result"] for rule in report["rules"].values()} == {"passed"}


def abidiff(old, new, *options):
    need_program("abidiff")
    return run(
        "abidiff", "--no-default-suppression", "--no-added-syms", *options, old, new, status=None
    )


def test_libweft_keeps_its_soname_and_every_symbol(tmp_path):
    options = ["--no-architecture", "--debug-info-dir2", tmp_path]
    result = abidiff(HERE / "libweft.abi", LIBWEFT, *options)
    assert result.returncode == 0, result.stdout

    baseline = (HERE / "libweft.abi").read_text()
    (tmp_path / "more.abi").write_text(baseline.replace("'weft_send", "'weft_gone"))
    assert "weft_gone" in abidiff(tmp_path / "more.abi", LIBWEFT, *options).stdout


def compile_with(folders, source, *options, **settings):
    includes = [f"-I{folder}" for folder in folders]
    return run("cc", "-std=c11", *includes, *options, "-x", "c", "-", input=source, **settings)


def members(folders):
    """Each struct of the headers, with the names of its members."""
    text = compile_with(folders, INCLUDES, "-E", "-P").stdout
    name = r"\(\*(\w+)\)|(\w+)(?:\[.*\])?\s*$"
    return {
        struct: ["".join(re.findall(name, member)[0]) for member in body.split(";")[:-1]]
        for struct, body in re.findall(r"struct (weft_\w+) \{([^}]*)\}", text)
    }


def facts(folders, tmp_path):
    """The offset and size of 1.0's members and the values of its constants, under some headers."""
    text = compile_with(FROZEN, INCLUDES, "-E", "-P", "-dD").stdout
    constants = re.findall(r"#define (WEFT_\w+) +\S", text) + re.findall(r"(WEFT_\w+) = ", text)
    expressions = sorted(set(constants) - {"WEFT_ABI_MINOR"})
    for struct, names in members(FROZEN).items():
        for name in names:
            expressions += [f"offsetof({struct}, {name})", f"sizeof((({struct} *)0)->{name})"]
        if names[0] != "size":
            expressions.append(f"sizeof({struct})")
    prints = "".join(f'printf("{e} = %lld\\n", (long long)({e}));' for e in expressions)
    source = f"#include <stdio.h>\n{INCLUDES}int main(void) {{ {prints} }}"
    compile_with(folders, source, "-o", tmp_path / "facts")
    return set(lines(run(tmp_path / "facts")))


def signatures(folders, file):
    """A library whose variables have the types of 1.0's functions and members, for abidiff."""
    functions = re.findall(r"elf-symbol name='(weft_\w+)'", (HERE / "libweft.abi").read_text())
    source = INCLUDES + "".join(f"__typeof__({name}) *of_{name};" for name in functions)
    for struct, names in members(FROZEN).items():
        source += "".join(f"__typeof__((({struct} *)0)->{n}) *of_{struct}_{n};" for n in names)
    compile_with(folders, source, "-g", "-shared", "-fPIC", "-o", file)
    return file


def breaks(folders, tmp_path):
    """Layouts are compared member by member, since abidiff does not know that a struct may grow."""
    moved = sorted(facts(FROZEN, tmp_path) - facts(folders, tmp_path))
    rules = tmp_path / "layouts.ini"
    rules.write_text("[suppress_type]\n  type_kind = struct\n  name_regexp = ^weft_\n")
    old, new = signatures(FROZEN, tmp_path / "old.so"), signatures(folders, tmp_path / "new.so")
    result = abidiff(old, new, "--suppressions", rules)
    return "\n".join(moved) + (result.stdout if result.returncode != 0 else "")


def test_headers_keep_every_type_layout_and_constant(tmp_path):
    assert breaks(CURRENT, tmp_path) == ""


@pytest.mark.parametrize(
    ("header", "before", "after", "named"),
    [
        ("plugin/transport.h", "} weft_transport_ops;", "void *more;} weft_transport_ops;", None),
        ("plugin/transport.h", "    weft_name self;", "int more; weft_name self;", "self"),
        ("plugin/transport.h", "} weft_key;", "int more;} weft_key;", "sizeof(weft_key)"),
        ("plugin/plugin.h", "WEFT_HELD = 2", "WEFT_HELD = 9", "WEFT_HELD"),
        ("plugin/modex.h", "modex, uint32_t rank", "modex, uint64_t rank", "weft_modex_ops_get"),
        ("weft.h", "weft_alloc(uint64_t", "weft_alloc(uint32_t", "weft_alloc"),
    ],
)
def test_comparison_allows_growth_and_finds_breaks(tmp_path, header, before, after, named):
    file = shutil.copytree(FROZEN[0], tmp_path / "include") / "weft" / header
    assert before in file.read_text()
    file.write_text(file.read_text().replace(before, after))
    found = breaks([tmp_path / "include"], tmp_path)
    assert found == "" if named is None else named in found
