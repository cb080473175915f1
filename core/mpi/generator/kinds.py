"""The kinds of parameter that the tables know: what each means, and its type in C."""

from dataclasses import dataclass
from enum import Enum, auto


class Passing(Enum):
    """How C takes a parameter of a kind."""

    VALUE = auto()  # By value as input, and else by pointer.
    POINTER = auto()  # Always by a pointer, which is const for input.
    PLAIN_POINTER = auto()  # Always by a pointer that is not const.


@dataclass(frozen=True)
class Kind:
    c_type: str
    large_type: str | None = None  # In a _c form, if that differs. Such a kind gives a function one.
    passing: Passing = Passing.VALUE
    null: str | None = None  # The null handle, if this is a handle.
    owner: str | None = None  # The C++ class, if it has an error handler.


def handle(name: str, owner: str | None = None) -> Kind:
    return Kind(f"MPI_{name}", null=f"MPI_{name.upper()}_NULL", owner=owner)


KINDS: dict[str, Kind] = {
    # ---- Numbers ----
    "int": Kind("int"),
    "logical": Kind("int"),
    "index": Kind("int"),  # Into an array of requests: Fortran's start at 1, but MPI_UNDEFINED stays.
    "peer": Kind("int"),  # The rank that the call deals with, or a wildcard, or MPI_PROC_NULL.
    "tag": Kind("int"),
    "count": Kind("int", "MPI_Count"),
    "displacement": Kind("int", "MPI_Aint"),
    "bytes": Kind("MPI_Aint", "MPI_Count"),
    "aint": Kind("MPI_Aint"),
    "old_aint": Kind("MPI_Aint"),  # A plain integer in Fortran.
    "offset": Kind("MPI_Offset"),
    "large_count": Kind("MPI_Count"),
    "fint": Kind("MPI_Fint"),
    "double": Kind("double"),
    "void": Kind("void"),
    # ---- Arrays of int ----
    "range": Kind("int", passing=Passing.PLAIN_POINTER),  # Three ints each.
    "weight": Kind("int", passing=Passing.POINTER),  # Or MPI_UNWEIGHTED, or MPI_WEIGHTS_EMPTY.
    "errcode": Kind("int", passing=Passing.POINTER),  # Or MPI_ERRCODES_IGNORE.
    # ---- Memory. The first two are Fortran's choice arguments. ----
    "buffer": Kind("void", passing=Passing.POINTER),  # Or MPI_BOTTOM, or MPI_IN_PLACE.
    "memory": Kind("void", passing=Passing.PLAIN_POINTER),  # Or MPI_BUFFER_AUTOMATIC.
    "pointer": Kind("void", passing=Passing.PLAIN_POINTER),  # Where an address is put.
    "boolean": Kind("void", passing=Passing.PLAIN_POINTER),  # The bits of a Fortran logical.
    # ---- The program's own values. Fortran's have the size of an address, or if old of an int. ----
    "attribute": Kind("void", passing=Passing.PLAIN_POINTER),
    "old_attribute": Kind("void", passing=Passing.PLAIN_POINTER),
    "state": Kind("void", passing=Passing.PLAIN_POINTER),
    "old_state": Kind("void", passing=Passing.PLAIN_POINTER),
    # ---- Text. The length of an output string is its capacity. ----
    "string": Kind("char", passing=Passing.POINTER),
    "command": Kind("char *", passing=Passing.PLAIN_POINTER),
    "argv": Kind("char *", passing=Passing.PLAIN_POINTER),  # Ends in NULL or a blank; or MPI_ARGV_NULL.
    "argvs": Kind("char **", passing=Passing.PLAIN_POINTER),  # Or MPI_ARGVS_NULL.
    # ---- Statuses. One for output may be MPI_STATUS_IGNORE, and an array MPI_STATUSES_IGNORE. ----
    "status": Kind("MPI_Status", passing=Passing.POINTER),
    "fortran_status": Kind("MPI_Fint", passing=Passing.POINTER),
    "f08_status": Kind("MPI_F08_status", passing=Passing.POINTER),
    # ---- Handles ----
    "comm": handle("Comm", owner="Comm"),
    "file": handle("File", owner="File"),
    "session": handle("Session", owner="Session"),
    "win": handle("Win", owner="Win"),
    "datatype": handle("Datatype"),
    "errhandler": handle("Errhandler"),
    "group": handle("Group"),
    "info": handle("Info"),
    "message": handle("Message"),
    "op": handle("Op"),
    "request": handle("Request"),
    # ---- The tools interface ----
    "enumtype": Kind("MPI_T_enum"),
    "cvar_handle": Kind("MPI_T_cvar_handle"),
    "pvar_handle": Kind("MPI_T_pvar_handle"),
    "pvar_session": Kind("MPI_T_pvar_session"),
    "event_instance": Kind("MPI_T_event_instance"),
    "event_registration": Kind("MPI_T_event_registration"),
    "cb_safety": Kind("MPI_T_cb_safety"),
    "source_order": Kind("MPI_T_source_order"),
}

# Lengths that a function's communicator gives, and `*` for one that only the data itself tells.
IMPLIED_LENGTHS = {"peers", "members", "dimensions", "in_neighbors", "out_neighbors", "*"}
