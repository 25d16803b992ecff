AC_ARG_ENABLE([mpich-abi], [AS_HELP_STRING([--disable-mpich-abi], [leave out the library for MPICH's binaries])])
AM_CONDITIONAL([WITH_MPICH_ABI], [test "$enable_mpich_abi" != no])
