#!/bin/bash
# The three Fortran bindings and their wrapper, from an installed tree.
# shellcheck source=tests/install/common.sh
source "$SOURCE_DIR/tests/install/common.sh"
# shellcheck source=tests/fortran/programs.sh
source "$SOURCE_DIR/tests/fortran/programs.sh"
install_moved "$scratch/prefix"
PATH=$scratch/prefix/bin:$PATH

# Each function of the table has its entry points, and the library finds every C function that it calls.
nm -D --defined-only prefix/lib/libweft_fortran.so.1 | sed -nE 's/.* T p(mpix?_\w*[^_])_?$/\1/p' |
  sed -E 's/(_c)?(_f08(ts)?|_cptr)?$//' | sort -u > bound
sed -nE '/callback|c_only/!s/^(MPI\w+)\(.*/\L\1/p' "$SOURCE_DIR/api/table/functions.txt" | sed 's/_c$//' | sort -u | diff - bound
! ldd -r prefix/lib/libweft_fortran.so.1 | grep -E 'undefined symbol: (P?MPI|weft)' || fail "a function is missing"
! ldd prefix/lib/libmpi_abi.so.1 | grep fortran || fail "C programs load Fortran"

if [[ ${SANITIZER:-} ]]; then
  # gfortran cannot link the run time of clang's sanitizers.
  sanitized_link() { WEFT_CXX=clang++ mpicxx "-fsanitize=$SANITIZER" "$@" -lweft_fortran -lgfortran; }
  linker=sanitized_link
fi
build_programs mpicc mpifort fixed_form.F use_mpi.F90 use_mpi_f08.F90 sections.F90 -O1 -DSEEN=1
run_programs 3 fixed_form use_mpi use_mpi_f08 sections
WEFT_TRANSPORTS=tcp run_programs 2 sections
prints 0 '' mpirun -n 2 ./use_mpi spawn
[[ -z ${SANITIZER:-} ]] || exit 0

cat > spelt.f90 << 'END'
include 'mpif.h'
call MPI_Init(ierror)
call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_8, ierror)
call MPI_Sizeof(key, n, ierror)
call MPI_Allreduce(MPI_IN_PLACE, n, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
call MPI_Sendrecv_replace(n, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, ierror)
call MPI_Finalize(ierror)
if (n /= 8 .or. any(MPI_STATUS_IGNORE /= 0)) error stop
end
END
for flag in -fsecond-underscore -fno-underscoring; do
  mpifort $flag spelt.f90 -o spelt -Wl,--fatal-warnings
  prints 0 '' mpirun -n 2 ./spelt
done

mpif90 "$examples/jacobi.f90" -o jacobi
prints 0 '^jacobi: .* on 4 ranks.*: ok$' mpirun -n 4 ./jacobi

printf '{ global: sum_in_place; local: *; };\n' > only.map
mpicc "$here/plugins.c" -o plugins -ldl
mpifort -fPIC -shared "$here/plugin.F90" -o first.so
mpifort -fPIC -shared "$here/plugin.F90" -o hidden.so -Wl,--version-script=only.map,-Bsymbolic
mpifort -fPIC -shared "$here/plugin.F90" -o f08.so -Wl,--version-script=only.map -DUSED=mpi_f08
cp first.so second.so
prints 0 '' mpirun -n 2 ./plugins ./first.so ./second.so ./hidden.so ./f08.so

printf 'use mpi_f08\nuse mpi_f08_ext\ncall MPI_Init()\ncall MPI_Send(1, 1, MPI_INTEGER, 9, 0, MPI_COMM_WORLD)\nend\n' > wrong.f90
mpifort wrong.f90 -o wrong
prints 1 'MPI_Send: dest is 9, but must be from 0 to 0' mpirun -n 1 ./wrong

printf '      include "mpif.h"\n      include "mpif-ext.h"\n      end\n' | tee header.f > header.f90
mpif77 -std=f95 -Wall -Werror -fsyntax-only header.f header.f90
prints 0 "warning: MPI's integers keep 4 bytes" mpifort -fdefault-integer-8 -fsyntax-only header.f90
prints 0 'warning: MPI_REAL keeps 4 bytes' mpifort -fdefault-real-8 -fsyntax-only header.f90
prints 0 "^gfortran -I$scratch/prefix/include .* -lweft_fortran -lmpi_abi$" mpifort -show
prints 0 '^weft_fortran mpi_abi$' mpif90 --showme:libs
prints 0 'Weft .*Language: Fortran' mpif77 --showme:version
read -ra flags < <(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs weft-fortran)
gfortran wrong.f90 "${flags[@]}" -o wrong

echo 'no program' > mistake.f90
! mpifort mistake.f90 2>&1 | grep 'cannot read' || fail "the modules are blamed for a program's mistake"
echo 'from another compiler' > prefix/include/mpi.mod
echo 'use mpi; end' > uses.f90
prints 1 "cannot read Weft's modules, which GNU Fortran .* made" mpifort uses.f90
