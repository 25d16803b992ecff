#!/bin/bash
# foreign.sh PREFIX...: Fortran programs that another library's wrappers build give the same on Weft as on that
# library, and Weft defines every symbol of its Fortran libraries that a program can reach.
# shellcheck source=tests/install/common.sh
source "$SOURCE_DIR/tests/install/common.sh"
# shellcheck source=tests/fortran/programs.sh
source "$SOURCE_DIR/tests/fortran/programs.sh"
export LC_ALL=C OMPI_CC=gcc OMPI_FC=gfortran MPICH_CC=gcc MPICH_FC=gfortran
(($#)) || fail "name the prefix of an MPICH or an Open MPI"
install_moved "$scratch/prefix"
PATH=$scratch/prefix/bin:$PATH

# Glue between a library's own C and Fortran, and names that only other compilers use.
private='^(_init|_fini|p?ompix?_.*_f(08)?|ompi_intercept.*|mpiext_.*|P?MPIX?_\w+_f(08)?|mpirinit._|MPI_\w+_FN(_NULL)?|MPIR?_[FC]_.*'
private+='|MPIR_.*_cdesc|MPIR_F08_get_.*|cdesc_.*|__mpi_c_interface_glue_.*|__mpi_f08_types_MOD_.*_(c2f|f2c)|pmpi_ineighbor_alltoallv_init_f08_)$'
defined() { nm -D --defined-only "$@" | awk 'NF == 3 { print $3 }' | sort -u; }
# The first four bytes of each constant, and of each type's record, where its hash is.
values() {
  nm -D --defined-only "$1" | awk '/___vtab_| [DR] (__mpi_f08_[a-z_]*_MOD|ompi_f08)_mpi_/ { print $1, $3 }' | while read -r address name; do
    echo "$name $(objdump -s --start-address="0x$address" --stop-address=$((0x$address + 4)) "$1" | awk 'END { print $2 }')"
  done | sort
}

for peer; do
  if [[ -e $peer/lib/libmpi_mpifh.so.40 ]]; then
    theirs=("$peer"/lib/libmpi_{mpifh,usempi_ignore_tkr,usempif08}.so.40) ours=(prefix/lib/weft/openmpi/libmpi{_mpifh,}.so.40)
    programs=(fixed_form use_mpi use_mpi_f08) flags=(-DSEEN=0 -DMPI_3_COUNTS)
    grep -qs 'MPI_Info_get_string' "$peer/include/mpi.h" || flags+=(-DMPI_3)
  else
    theirs=("$peer/lib/libmpifort.so.12") ours=(prefix/lib/weft/mpich/libmpi{fort,}.so.12)
    programs=(fixed_form use_mpi use_mpi_f08 sections) flags=(-DSEEN=1 -DMPICH)
  fi
  comm -23 <(defined "${theirs[@]}" | grep -vE "$private") <(defined "${ours[@]}") > missing
  # MPICH has a null handle for each datatype that its build lacks.
  comm -23 <(values "${theirs[-1]}" | grep -v ' 0000000c$') <(values "${ours[0]}") >> missing
  [[ ! -s missing ]] || fail "$peer has $(wc -l < missing) more symbols or types: $(head -30 missing)"

  files=("${programs[@]/%/.F90}")
  build_programs "$peer/bin/mpicc" "$peer/bin/mpifort" "${files[@]/form.F90/form.F}" -DFOREIGN -fallow-argument-mismatch "${flags[@]}"
  run_programs 3 "${programs[@]}"
  prints 0 '' mpirun -n 2 --profile page.html ./use_mpi_f08
  grep -q '<td>MPI_Allreduce<td>2<' page.html || fail "$peer: the program did not run on Weft"
done
