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


def library() -> str:
    sentinels = {name: [f"weft_fortran_{name}_"] for name in interfaces.SENTINELS}
    sentinels["status_ignore"] = [
        f"weft_fortran_{form}{name}_" for form in ("", "f08_") for name in interfaces.OLD_STATUSES
    ]
    declarations = "".join(f"EXPORT char {name}[];\n" for names in sentinels.values() for name in names)
    sentinels["conversion_fn_null"] = ["mpi_conversion_fn_null_", "mpi_conversion_fn_null_c_"]
    made = Library("CDescriptor", sentinels, declarations + PRELUDE)
    for f in binding.BOUND:
        for prefix in ("", "P"):
            callee = prefix + f.name
            if binding.in_mpif(f):
                forms = ["_", "_cptr_"] if f in binding.WITH_C_PTR else ["_"]
                made.add(f, Style.OLD, [callee.lower() + form for form in forms], callee)
            if binding.in_f08(f):
                name = (prefix + binding.f08_name(f)).lower()
                style, symbol = (
                    (Style.SECTIONS, name) if binding.takes_sections(f) else (Style.F08, name + "_")
                )
                made.add(f, style, [symbol], callee)
    for name in binding.PREDEFINED:
        made.add_predefined([name.lower() + "_"], name)
    for type_name, _, size in binding.SIZEOF_TYPES:
        made.add_sizeof([binding.sizeof_name(type_name, rank) + "_" for rank in binding.SIZEOF_RANKS], size)
    made.add_sizeof(["mpi_sizeof_f08ts"], "x->element_bytes", "const Descriptor*")
    return made.source()


if __name__ == "__main__":
    path = Path(sys.argv[1])
    text = {"mpif.h": interfaces.mpif_h, "modules.f90": interfaces.modules, "library.cpp": library}[
        path.name
    ]()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
