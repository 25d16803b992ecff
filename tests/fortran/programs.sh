# shellcheck shell=bash
# The Fortran programs that any compiler, and any library's wrappers, must build. Source it after install/common.sh.
here=$SOURCE_DIR/tests/fortran

# build_programs MPICC MPIFORT PROGRAM... [-FLAG...]: leaves each in the current directory, without its suffix.
build_programs() {
  local word sources=() flags=()
  for word in "${@:3}"; do if [[ $word == -* ]]; then flags+=("$word"); else sources+=("$word"); fi; done
  "$1" -c "$here/in_c.c"
  for word in "${sources[@]}"; do
    "$2" "${flags[@]}" -w -c "$here/$word" -o "${word%.*}.o"
    "${linker:-$2}" "${word%.*}.o" in_c.o -o "${word%.*}"
  done
}

# run_programs RANKS PROGRAM...: `expect`, in in_c.c, ends a program that finds a fault.
run_programs() {
  local program
  for program in "${@:2}"; do prints 0 '' mpirun -n "$1" "./$program"; done
}
