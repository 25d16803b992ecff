AC_INIT([Weft], [0.1.0], [], [weft])
AC_CONFIG_SRCDIR([runtime/engine.hpp])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O2 -g1}" "${CXXFLAGS=-O2 -g1}"
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

# WEFT_REQUIRE(PREFIX, pkg-config modules, Debian package)
AC_DEFUN([WEFT_REQUIRE],
  [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 is missing: install $3, or run scripts/install-deps])])])
WEFT_REQUIRE([PMIX], [pmix], [libpmix-dev])
WEFT_REQUIRE([HWLOC], [hwloc], [libhwloc-dev])
WEFT_REQUIRE([EVENT], [libevent_core], [libevent-dev])

AC_ARG_WITH([rdma], [AS_HELP_STRING([--without-rdma], [leave out RoCE and InfiniBand])], [], [with_rdma=yes])
AS_IF([test "$with_rdma" != no], [WEFT_REQUIRE([VERBS], [libibverbs], [libibverbs-dev])])
AM_CONDITIONAL([WITH_RDMA], [test "$with_rdma" != no])

m4_include([api/fortran/configure.m4])
m4_include([api/abi/configure.m4])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings fatal])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

# Only "make check" needs GoogleTest.
PKG_CHECK_MODULES([GTEST], [gtest], [have_gtest=yes], [have_gtest=no])
AM_CONDITIONAL([HAVE_GTEST], [test "$have_gtest" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
