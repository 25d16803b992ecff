#!/bin/bash
# The bindings for a second compiler, Debian's flang-19, against an installed Weft.
# shellcheck source=tests/install/common.sh
source "$SOURCE_DIR/tests/install/common.sh"
# shellcheck source=tests/fortran/programs.sh
source "$SOURCE_DIR/tests/fortran/programs.sh"
flang="flang-new-19"
install_moved "$scratch/prefix"
PATH=$scratch/prefix/bin:$PATH

WEFT_FC=$flang prints 1 "cannot read Weft's modules, which GNU Fortran .* made" mpifort "$examples/jacobi.f90"
prints 2 'there is no compiler nothing' weft-build-fortran nothing second
prints 0 'first in PATH' weft-build-fortran $flang second
PATH=$scratch/second/bin:$PATH
WEFT_FC=gfortran prints 1 "cannot read Weft's modules, which .*flang.* made" mpifort "$examples/jacobi.f90"

build_programs mpicc mpifort fixed_form.F use_mpi.F90 use_mpi_f08.F90 sections.F90 -DSEEN=1
run_programs 3 fixed_form use_mpi use_mpi_f08 sections
mpif90 "$examples/jacobi.f90" -o jacobi
prints 0 ': ok$' mpirun -n 4 ./jacobi
