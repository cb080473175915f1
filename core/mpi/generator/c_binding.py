"""The C binding: the declarations that mpi.h includes, and the library's entry points."""

from collections import defaultdict
from dataclasses import replace
from pathlib import PurePath

from kinds import IMPLIED_LENGTHS, KINDS, Passing
from table import Function, Parameter, Table

COLUMNS = 104
GENERATED = "Generated from the tables of MPI's functions. Do not edit."

# GCC takes the sentinels of these kinds for arrays that are too short.
NEVER_BRACKETS = {"status", "weight"}


def declare(parameter: Parameter, large: bool) -> str:
    kind, name = parameter.kind, parameter.name
    c_type = kind.large_type if large and kind.large_type else kind.c_type
    is_input = parameter.direction == "in"
    by_value = kind.passing == Passing.VALUE and not parameter.is_array
    if is_input and not by_value and kind.passing != Passing.PLAIN_POINTER:
        c_type = f"const {c_type}"
    if parameter.kind_name == "range":
        name = f"{name}[][3]"
    elif parameter.is_array and parameter.kind_name not in NEVER_BRACKETS:
        name = f"{name}[]"
    elif not by_value or not is_input or "by_pointer" in parameter.flags:
        name = f"*{name}"
    return c_type + name if c_type.endswith("*") else f"{c_type} {name}"


def wrapped(head: str, items: list[str], tail: str) -> str:
    """head(items)tail, in lines that fit."""
    indent = " " * (len(head) - len(head.lstrip()) + 8)
    lines = [f"{head}("]
    for number, item in enumerate(items, 1):
        word = item + ("," if number < len(items) else "")
        if len(lines[-1]) + len(word) + 4 > COLUMNS:
            lines.append(indent + word)
        else:
            lines[-1] += word if number == 1 else f" {word}"
    return "\n".join(lines) + f"){tail}"


def prototype(function: Function, prefix: str = "") -> str:
    """`prefix` is P for the profiling interface's twin."""
    parameters = [declare(parameter, function.large) for parameter in function.parameters]
    if "varargs" in function.options:
        parameters.append("...")
    if function.result is None:
        return wrapped(f"int {prefix}{function.name}", parameters or ["void"], "")
    # The parentheses keep out macros of these names, which other MPIs' headers have.
    result = KINDS[function.result].c_type
    return wrapped(f"{result} ({prefix}{function.name})", parameters or ["void"], "")


def owner(function: Function) -> str:
    """A C++ expression for the object whose handler gets the function's errors."""
    kind, handle = KINDS["comm"], "MPI_COMM_NULL"
    candidates = [p for p in function.parameters if p.kind.owner and p.direction != "out"]
    if chosen := function.options.get("raises"):
        candidates = [p for p in candidates if p.name == chosen]
        if not candidates:
            kind = KINDS[chosen]
            handle = str(kind.null)
    if candidates:
        first = candidates[0]
        kind, handle = first.kind, first.name
        if first.direction == "inout":
            handle = f"{handle} ? *{handle} : {kind.null}"
    return handle if kind.owner == "Comm" else f"Owner::of<{kind.owner}>({handle})"


def measured_data(function: Function) -> list[str]:
    """What gives a call's size in a profile: its last buffer that counts on every rank."""
    arrays = {p.name: p.length for p in function.parameters if p.is_array}
    for parameter in reversed(function.parameters):
        if parameter.kind_name != "buffer" or len(parameter.length) < 2 or "root" in parameter.flags:
            continue
        count, datatype = parameter.length[:2]
        if (
            datatype not in arrays
            and count not in IMPLIED_LENGTHS
            and arrays.get(count) in (None, ("peers",))
        ):
            return [parameter.name, count, datatype, *(["comm"] if count in arrays else [])]
    return []


def body(function: Function) -> str:
    arguments = [parameter.name for parameter in function.parameters]
    if function.result is not None:
        return wrapped(f"    return {function.code}", arguments, ";")
    if function.options.get("raises") == "none":
        failure = f'current_error("{function.name}").code'
    else:
        failure = f'raise_current("{function.name}", {owner(function)})'
    return "\n".join(
        [
            "    static constinit Tally tally{};",
            wrapped(
                "    const Timed timed", ["tally", f'"{function.name}"', *measured_data(function)], ";"
            ),
            "    try {",
            wrapped(f"        {function.code}", arguments, ";"),
            "        return MPI_SUCCESS;",
            "    } catch (...) {",
            f"        return {failure};",
            "    }",
        ]
    )


def entry_point(function: Function) -> str:
    """PMPI_Name has the code, and MPI_Name is a weak alias that a tool can replace."""

    def alias(name: str) -> str:
        declaration = prototype(replace(function, name=name))
        return f'[[gnu::weak, gnu::alias("P{function.name}")]]\n{declaration};\n'

    text = f"{prototype(function, 'P')} {{\n{body(function)}\n}}\n{alias(function.name)}"
    if older := function.older_name:
        text += f"#ifdef WEFT_OPENMPI_ABI\n{alias(older)}{alias(f'P{older}')}#endif\n"
    if "abi" not in function.options:
        return text
    abis = [f"defined(WEFT_{abi.upper()}_ABI)" for abi in function.options["abi"].split(",")]
    return f"#if {' || '.join(abis)}\n{text}#endif\n"


def entry_points(functions: list[Function]) -> str:
    entries = "\n".join(map(entry_point, functions))
    return (
        f"// {GENERATED}\n// NOLINTBEGIN\n"
        '#include "tools/timing.hpp"\n\n'
        'namespace weft::mpi {\nextern "C" {\n#pragma GCC visibility push(default)\n\n'
        f"{entries}\n"
        '#pragma GCC visibility pop\n} // extern "C"\n} // namespace weft::mpi\n// NOLINTEND\n'
    )


def declarations(function: Function) -> str:
    name, twin = function.name, f"{prototype(function, 'P')};\n"
    if successor := function.options.get("successor"):
        # A program may have defined the name as its successor's.
        return (
            f'#ifndef {name}\nWEFT_MPI_REMOVED("{successor}")\n{prototype(function)};\n{twin}#endif\n'
        )
    return f"{prototype(function)};\n{twin}"


def header(guard: str, about: str, functions: list[Function]) -> str:
    lines = "".join(declarations(f) for f in functions if "abi" not in f.options)
    return f"/* {about}\n * {GENERATED} */\n#ifndef {guard}\n#define {guard}\n\n{lines}\n#endif\n"


def files(table: Table) -> dict[str, str]:
    """The text of each file, by its path in the build folder."""
    functions = [f for f in table.functions if f.exists_in("c")]
    public = [f for f in functions if "private" not in f.options]
    private = [f for f in functions if "private" in f.options]
    by_source: dict[str, list[Function]] = defaultdict(list)
    for function in functions:
        by_source[function.source].append(function)
    return {
        "include/weft_mpi_functions.h": header(
            "WEFT_MPI_FUNCTIONS_H", "Part of mpi.h: the functions.", public
        ),
        "fortran/private.h": header("WEFT_MPI_PRIVATE_H", "What only bindings call.", private),
    } | {
        str(PurePath(source).with_suffix(".inc")): entry_points(served)
        for source, served in by_source.items()
    }
