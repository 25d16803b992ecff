"""How Fortran sees the table: what the interfaces and the entry points must agree on."""

from table import FUNCTIONS, Function, Parameter

BOUND = [f for f in FUNCTIONS.values() if "c_only" not in f.marks]
# These take a TYPE(C_PTR) too, under NAME_cptr.
WITH_C_PTR = [f for f in BOUND if not f.large and any(p.name == "baseptr" for p in f.parameters)]

# The predefined callbacks, each with its type.
PREDEFINED = {"MPI_NULL_COPY_FN": "MPI_Copy_function", "MPI_DUP_FN": "MPI_Copy_function"}
PREDEFINED["MPI_NULL_DELETE_FN"] = "MPI_Delete_function"
for _owner in ("Comm", "Type", "Win"):
    for _name, _role in (("NULL_COPY", "copy"), ("DUP", "copy"), ("NULL_DELETE", "delete")):
        PREDEFINED[f"MPI_{_owner.upper()}_{_name}_FN"] = f"MPI_{_owner}_{_role}_attr_function"
PREDEFINED["MPI_CONVERSION_FN_NULL"] = "MPI_Datarep_conversion_function"
PREDEFINED["MPI_CONVERSION_FN_NULL_C"] = "MPI_Datarep_conversion_function_c"

# What mpif.h's MPI_SIZEOF takes, at each rank: a name, a declaration and a size.
SIZEOF_TYPES = [(f"int{8 * n}", f"integer({n})", n) for n in (1, 2, 4, 8)]
SIZEOF_TYPES += [(f"real{8 * n}", f"real({n})", n) for n in (4, 8)]
SIZEOF_TYPES += [(f"complex{8 * n}", f"complex({n})", 2 * n) for n in (4, 8)]
SIZEOF_TYPES += [("logical", "logical(4)", 4), ("character", "character", 1)]
SIZEOF_RANKS = range(8)


def sizeof_name(type_name: str, rank: int) -> str:
    return f"mpi_sizeof_{type_name}_{f'r{rank}' if rank else 'scalar'}"


def parameters(f: Function) -> list[Parameter]:
    return [p for p in f.parameters if p.kind.name not in ("argc", "argv")]


def has_ierror(f: Function) -> bool:
    return not f.result and f.name != "MPI_Pcontrol"


def has_buffer(f: Function) -> bool:
    return any(p.kind.sort == "choice" for p in f.parameters)


def takes_sections(f: Function) -> bool:
    """gfortran 11 allows no string under BIND(C). Calls with one block, so the compiler may copy."""
    return has_buffer(f) and not any(p.kind.sort == "text" for p in f.parameters)


def in_mpif(f: Function) -> bool:
    """Programs written for MPI 4 give the partitioned calls a large count."""
    return not f.large or f.name in ("MPI_Psend_init_c", "MPI_Precv_init_c")


def in_f08(f: Function) -> bool:
    """MPI_Aint and MPI_Count are of one kind, so where only they differ the large form is the plain one."""
    large_kinds = {p.kind.name for p in f.parameters if p.large and p.kind.large_c_type}
    return "no_f08" not in f.marks and large_kinds != {"bytes"}


def f08_name(f: Function) -> str:
    return f.name + ("_f08ts" if takes_sections(f) else "_f08")
