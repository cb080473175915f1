"""The procedures that Fortran programs call, in C++. Each converts its arguments, and calls PMPI_."""

from dataclasses import dataclass, field

from c_binding import GENERATED, wrapped
from fortran_names import (
    CHOICE,
    f08_name,
    f08_procedures,
    has_c_pointer_form,
    has_ierror,
    old_procedures,
    parameters_of,
    result_of,
)
from kinds import KINDS
from table import Function, Parameter, Table

TEXT = {"string", "command", "argv", "argvs"}

# Functions with these call one of fortran/callbacks.hpp in place of PMPI_.
OWN_VALUES = {"attribute": "MPI_Aint", "state": "MPI_Aint", "old_attribute": "int", "old_state": "int"}

# Leading blanks count only in these.
VERBATIM = {"comm_name", "type_name", "win_name", "string"}


def c_type_of(parameter: Parameter, large: bool) -> str:
    kind = parameter.kind
    if parameter.kind_name in TEXT:
        return "char"
    if kind.null or parameter.kind_name in ("status", "old_aint"):
        return "int"
    if parameter.kind_name not in KINDS:
        return "Procedure"
    return OWN_VALUES.get(parameter.kind_name) or (large and kind.large_type) or kind.c_type


@dataclass
class Entry:
    """One procedure, as its parameters are converted."""

    function: Function
    f08: bool
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    replaced: dict[str, str] = field(default_factory=dict)  # Arguments that a section has changed.

    def find(self, name: str) -> Parameter | None:
        return next((p for p in self.function.parameters if p.name == name), None)

    def length(self, parameter: Parameter) -> str:
        """Of an array. One that the call ignores may be anything, and is not read."""
        term = parameter.length[0] if parameter.length else "1"
        length = f"*{term}" if self.find(term) else term if term.isdigit() else f"{term}(*comm)"
        if parameter.name == "sendtypes":
            return f"is_in_place(sendbuf) ? 0 : {length}"
        return f"is_root(*root, *comm) ? {length} : 0" if "root" in parameter.flags else length

    def section(self, parameter: Parameter) -> str:
        name, length = parameter.name, parameter.length
        is_async = "async" in parameter.flags
        if (
            parameter.kind_name == "memory"
            or length[:1] == ("1",)
            or (is_async and not length and not self.find("comm"))
        ):
            return f"as_buffer({name}->base)"
        can_copy = not is_async or (bool(self.find("request")) and not self.find("partitions"))
        use = (
            "Use::in_place"
            if not can_copy
            else "Use::read"
            if parameter.direction == "in"
            else "Use::written"
        )
        # A datatype can describe the section if no other buffer shares it, and no reduction uses it.
        count = self.find(length[0]) if len(length) == 2 else None
        sharers = [
            p
            for p in self.function.parameters
            if p.kind_name == "buffer" and p.length[1:2] == length[1:2]
        ]
        is_described = count and not count.is_array and len(sharers) == 1
        if is_described and not any(
            p.kind_name == "op" for p in self.function.parameters if not self.find("win")
        ):
            datatype = f"from_integer<MPI_Datatype>(*{length[1]})"
            self.before.append(f"Section {name}_(*{name}, {use}, *{length[0]}, {datatype});")
            self.replaced |= {length[0]: f"{name}_.count", length[1]: f"{name}_.datatype"}
        else:
            self.before.append(f"Section {name}_(*{name}, {use});")
        if is_async and can_copy:
            self.after.append(f"{name}_.lend_to(*request);")
        return f"{name}_.data"

    def text(self, parameter: Parameter) -> str:
        name = parameter.name
        if parameter.direction == "out":
            term = parameter.length[0]
            return f"TextOut({name}, {name}_length, {f'*{term}' if self.find(term) else term})"
        if parameter.kind_name == "string":
            return f"Text({name}, {name}_length{', Blanks::keep_leading' if name in VERBATIM else ''})"
        shape = "is_root(*root, *comm) ? " + ("*count" if self.find("count") else "1") + " : 0"
        return f"Words({name}, {name}_length, {shape}).{parameter.kind_name}()"

    def argument(self, parameter: Parameter) -> str:
        name, kind, is_input = parameter.name, parameter.kind_name, parameter.direction == "in"
        if "only_c" in parameter.flags:
            return "{}"
        if name in self.replaced:
            return self.replaced[name]
        if kind in CHOICE:
            return self.section(parameter) if self.f08 else f"as_buffer({name})"
        if kind in TEXT:
            return self.text(parameter)
        if parameter.kind.null:
            handle = parameter.kind.c_type
            if parameter.is_array:
                use = "Use::read" if is_input else "Use::written"
                return f"Handles<{handle}>({name}, {self.length(parameter)}, {use})"
            if is_input and "by_pointer" not in parameter.flags:
                return f"from_integer<{handle}>(*{name})"
            if is_input:
                return f"Handles<{handle}>({name}, 1, Use::read)"
            given = (
                parameter.kind.null
                if parameter.direction == "out"
                else f"from_integer<{handle}>(*{name})"
            )
            return f"HandleOut({name}, {given})"
        if kind in ("status", "weight", "errcode", "range"):
            return f"as_{kind}({name})"
        if kind == "index":
            return f"Indices({name}, {parameter.length[0]})" if parameter.is_array else f"Index({name})"
        if kind == "old_aint" and (parameter.is_array or not is_input):
            return (
                f"widened({name}, {self.length(parameter)}).data()" if is_input else f"Narrowed({name})"
            )
        if name == "buffer_addr" and not self.f08:
            return "Unwanted()"
        if not is_input and any(
            p.kind_name == "string" and p.length == (name,) for p in self.function.parameters
        ):
            return f"Capacity({name})"
        by_value = is_input and not parameter.is_array and c_type_of(parameter, False) != "Procedure"
        return (
            f"*{name}"
            if by_value
            and kind not in ("state", "old_state", "boolean", "fortran_status", "f08_status")
            else name
        )

    def signature(self) -> list[str]:
        parameters = parameters_of(self.function)
        declared = [
            f"Descriptor *{p.name}"
            if self.f08 and p.kind_name in CHOICE
            else f"{c_type_of(p, self.function.large)} *{p.name}"
            for p in parameters
        ]
        declared = [f"[[maybe_unused]] {d}" if d.endswith("buffer_addr") else d for d in declared]
        # gfortran passes a size_t, and Open MPI's module an int.
        lengths = [f"int {p.name}_length" for p in parameters if p.kind_name in TEXT]
        return declared + ["int *ierror"] * has_ierror(self.function) + lengths

    def body(self) -> str:
        function = self.function
        arguments = [self.argument(p) for p in function.parameters]
        callee = f"P{function.name}"
        if not function.exists_in("c") or any(
            p.kind_name in OWN_VALUES or p.kind_name not in KINDS for p in function.parameters
        ):
            callee = function.code + ("_c" if function.large else "")
        if function.name == "MPI_Sizeof":
            arguments[0] = "x->element_size"
        if has_ierror(function):
            call = wrapped(f"    give(ierror, {callee}", arguments, ");")
        else:
            call = wrapped(f"    {'return ' if result_of(function) else ''}{callee}", arguments, ";")
        return "\n".join(
            [*(f"    {line}" for line in self.before), call, *(f"    {line}" for line in self.after)]
        )


def definition(function: Function, symbol: str, f08: bool) -> str:
    entry = Entry(function, f08)
    result = KINDS[result_of(function) or "void"].c_type
    return f"{wrapped(f'{result} {symbol}', entry.signature(), ' {')}\n{entry.body()}\n}}\n"


def aliases(symbol: str, names: list[str]) -> str:
    """They are weak, so that a tool can replace them."""
    return "".join(
        f'[[gnu::weak, gnu::alias("{symbol}")]] decltype({symbol}) {name};\n'
        for name in names
        if name != symbol
    )


def linker_names(*names: str) -> list[str]:
    """Some programs are compiled to get a second underscore."""
    return [
        f"{prefix}{name.lower()}{end}" for name in names for prefix in ("", "p") for end in ("_", "__")
    ]


def old_entry(function: Function) -> str:
    name, older = function.name, function.older_name
    symbol = f"p{name.lower()}_"
    text = definition(function, symbol, f08=False) + aliases(symbol, linker_names(name))
    if has_c_pointer_form(function):
        text += aliases(symbol, linker_names(f"{name}_cptr"))
    # Its module mpi_f08 calls these.
    theirs = [f"o{name.lower()}_f", *([f"o{older.lower()}_f", *linker_names(older)] if older else [])]
    return f"{text}#ifdef WEFT_OPENMPI_ABI\n{aliases(symbol, theirs)}#endif\n"


def f08_entry(function: Function) -> str:
    """Most take their arguments just as the old procedure does."""
    symbol, old_symbol = f"p{f08_name(function).lower()}_", f"p{function.name.lower()}_"
    text = definition(function, symbol, f08=True)
    if not function.large and text == definition(function, symbol, f08=False):
        return aliases(old_symbol, linker_names(f08_name(function)))
    return text + aliases(symbol, linker_names(f08_name(function)))


def files(table: Table) -> dict[str, str]:
    """The text of each file, by its path in the build folder."""
    old = "\n".join(map(old_entry, old_procedures(table)))
    f08 = "\n".join(map(f08_entry, f08_procedures(table)))
    lines = [
        f"// {GENERATED}",
        "// NOLINTBEGIN",
        old,
        "#ifdef WEFT_STANDARD_ABI",
        f08,
        "#endif",
        "// NOLINTEND",
    ]
    return {"fortran/entries.inc": "\n".join(lines) + "\n"}
