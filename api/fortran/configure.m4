AC_ARG_ENABLE([fortran], [AS_HELP_STRING([--disable-fortran], [leave out mpif.h, the modules and mpifort])])
AC_ARG_VAR([FC], [Fortran compiler command])
AC_ARG_VAR([FCFLAGS], [Fortran compiler flags])
: "${FCFLAGS=-O2}"
without_fortran=
AS_IF([test "$enable_fortran" = no], [without_fortran="--disable-fortran was given"], [
  AC_CHECK_PROGS([FC], [gfortran flang flang-new])
  AS_IF([test -z "$FC"], [without_fortran="there is no Fortran compiler: install gfortran, or set FC"], [
    AC_MSG_CHECKING([whether $FC can compile the modules])
    printf 'subroutine s(x) bind(C)\ntype(*), dimension(..) :: x\nend\n' > conftest.f90
    AS_IF([$FC $FCFLAGS -c conftest.f90 >&AS_MESSAGE_LOG_FD 2>&1], [AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no]); without_fortran="$FC does not run, or lacks Fortran 2018's TYPE(*), DIMENSION(..)"])
    $FC -fallow-argument-mismatch -c conftest.f90 >&AS_MESSAGE_LOG_FD 2>&1 && FC_MISMATCH=-fallow-argument-mismatch
    FC_VERSION=$($FC --version 2>&AS_MESSAGE_LOG_FD | sed -n "1{s/[['|&]]//g;p;}")
    rm -f conftest.*])])
AS_IF([test -n "$without_fortran"], [
  AS_IF([test "$enable_fortran" = yes], [AC_MSG_ERROR([$without_fortran])])
  AC_MSG_WARN([Weft will have no Fortran bindings, because $without_fortran])])
AC_SUBST([FC_MISMATCH])
AC_SUBST([FC_VERSION])
AM_CONDITIONAL([WITH_FORTRAN], [test -z "$without_fortran"])
