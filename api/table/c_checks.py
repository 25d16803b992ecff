"""Prints the table's C "functions" or "constants", or "source" that builds and runs only if mpi.h agrees."""

import sys

from table import C_FUNCTIONS, CALLBACKS, CONSTANTS


def source() -> None:
    print("#include <mpi.h>\n#include <cstdint>\n#include <type_traits>")
    for f in [*C_FUNCTIONS, *CALLBACKS.values()]:
        for declared in [f.name] if f.name in CALLBACKS else [f"decltype({f.name})", f"decltype(P{f.name})"]:
            print(f"static_assert(std::is_same_v<{declared}, {f.c_result}({f.c_parameters})>);")
    print("int main() {\n  int wrong = 0;")
    for c in CONSTANTS.values():
        if c.kind.sort in ("handle", "tool", "callback"):
            print(f"  static_assert(std::is_same_v<decltype({c.name}), {c.kind.c_type}>);")
        print(f'  if ((std::intptr_t){c.name} != {c.value}) wrong = __builtin_printf("{c.name} differs\\n");')
    print("  return wrong != 0;\n}")


if __name__ == "__main__":
    if sys.argv[1:] == ["source"]:
        source()
    else:
        print(*(CONSTANTS if sys.argv[1:] == ["constants"] else (f.name for f in C_FUNCTIONS)), sep="\n")
