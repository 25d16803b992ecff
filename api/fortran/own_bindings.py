"""own_bindings.py FILE: writes mpif.h, modules.f90 or library.cpp of Weft's own Fortran bindings."""

import sys
from pathlib import Path

import binding
import interfaces
from entry_points import Library, Style

PRELUDE = """
const bool handles_are_numbers = weft_fortran_start();
int own_comm(MPI_Fint comm) { return comm; }
int own_datatype(MPI_Fint datatype) { return datatype; }
inline int c_keyval(MPI_Fint keyval) { return keyval; }
"""


def spellings(name: str) -> list[str]:
    """The usual symbol, and those under -fsecond-underscore and -fno-underscoring."""
    return [name.lower() + ending for ending in ("_", "__", "")]


def library() -> str:
    sentinels = {name: [f"weft_fortran_{name}_"] for name in interfaces.SENTINELS}
    sentinels["status_ignore"] = [
        f"weft_fortran_{form}{name}_" for form in ("", "f08_") for name in interfaces.OLD_STATUSES
    ]
    declarations = "".join(f"EXPORT char {name}[];\n" for names in sentinels.values() for name in names)
    # The modules define the usual common blocks.
    for name in [*interfaces.SENTINELS, *interfaces.OLD_STATUSES]:
        size = 1 if "argv" in name else 4 * interfaces.STATUS_SIZE if "status" in name else 4
        for block in spellings(f"weft_fortran_{name}")[1:]:
            declarations += f"EXPORT char {block}[];\nalignas(32) char {block}[{size}];\n"
            sentinels[name.replace("statuses", "status")].append(block)
    sentinels["conversion_fn_null"] = [*spellings("mpi_conversion_fn_null"), "mpi_conversion_fn_null_c_"]
    made = Library("CDescriptor", sentinels, declarations + PRELUDE)
    for f in binding.BOUND:
        for prefix in ("", "P"):
            callee = prefix + f.name
            if binding.in_mpif(f):
                forms = ["", "_cptr"] if f in binding.WITH_C_PTR else [""]
                made.add(f, Style.OLD, [s for form in forms for s in spellings(callee + form)], callee)
            if binding.in_f08(f):
                name = (prefix + binding.f08_name(f)).lower()
                style, symbol = (
                    (Style.SECTIONS, name) if binding.takes_sections(f) else (Style.F08, name + "_")
                )
                made.add(f, style, [symbol], callee)
    for name in binding.PREDEFINED:
        made.add_predefined(spellings(name), name)
    for type_name, _, size in binding.SIZEOF_TYPES:
        names = [binding.sizeof_name(type_name, rank) for rank in binding.SIZEOF_RANKS]
        made.add_sizeof([symbol for name in names for symbol in spellings(name)], size)
    made.add_sizeof(["mpi_sizeof_f08ts"], "x->element_bytes", "const Descriptor*")
    return made.source()


if __name__ == "__main__":
    path = Path(sys.argv[1])
    text = {"mpif.h": interfaces.mpif_h, "modules.f90": interfaces.modules, "library.cpp": library}[
        path.name
    ]()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
