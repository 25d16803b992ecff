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

# WEFT_REQUIRE_VERSION(what, header, condition, remedy)
AC_DEFUN([WEFT_REQUIRE_VERSION],
  [AC_MSG_CHECKING([for $1 or later])
   AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <$2>
#if !($3)
#error too old
#endif]])], [AC_MSG_RESULT([yes])], [AC_MSG_ERROR([Weft needs $1 or later: $4])])])
WEFT_REQUIRE_VERSION([glibc 2.28], [features.h], [__GLIBC_PREREQ(2, 28)], [this C library is too old])
WEFT_REQUIRE_VERSION([the headers of Linux 4.18], [linux/version.h], [LINUX_VERSION_CODE >= KERNEL_VERSION(4, 18, 0)],
  [these are too old])
AC_LANG_PUSH([C++])
weft_cxxflags=$CXXFLAGS CXXFLAGS="$CXXFLAGS -std=c++20"
WEFT_REQUIRE_VERSION([C++20 as in g++ 11], [version], [__cpp_lib_to_chars && __cpp_using_enum],
  [$CXX or its library is too old; set CXX, or on RHEL 8 enable a gcc-toolset])
CXXFLAGS=$weft_cxxflags
AC_LANG_POP
# Before glibc 2.34 these have libraries of their own.
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([openpty], [util])

# WEFT_REQUIRE(PREFIX, pkg-config module, Debian package, oldest version)
AC_DEFUN([WEFT_REQUIRE],
  [PKG_CHECK_MODULES([$1], [$2 >= m4_default([$4], [0])], [],
    [AS_IF([found=$($PKG_CONFIG --modversion $2 2> /dev/null)],
      [AC_MSG_ERROR([Weft needs $2 $4 or later: $found is too old; put a newer one in PKG_CONFIG_PATH])],
      [AC_MSG_ERROR([$2 is missing: install $3, or run scripts/install-deps])])])])
WEFT_REQUIRE([PMIX], [pmix], [libpmix-dev], [3.2])
WEFT_REQUIRE([HWLOC], [hwloc], [libhwloc-dev], [2.1])
WEFT_REQUIRE([EVENT], [libevent_core], [libevent-dev], [2.1])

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
