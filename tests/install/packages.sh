#!/bin/bash
# Weft as its users get it: a clone with the README's commands, the tarball, and the Debian package. Each must
# work once its source is gone. Builds lie two levels down, as CI's do, so that ccache spares the work.
source "$SOURCE_DIR/tests/install/common.sh"
((EUID == 0)) || fail "this installs and removes a package, so it needs root"
! dpkg -s weft &> /dev/null || fail "the package weft is installed, and this would remove it"

git clone -q "file://$SOURCE_DIR" clone
(
  cd clone
  # The README's shell blocks in turn. One test stands for the suite, which has just run. ccache cannot help the
  # build in place, so that one takes the quickest way.
  one_test=tests/install/profile_page.unit
  reader=(env "HOME=$scratch/home" BUILD_DIR=build/release "MAKEFLAGS=TESTS=$one_test check_PROGRAMS=$one_test" bash -ex)
  awk '/^```/ {inside = $0 == "```sh"; blocks += inside; next} inside {print > ("../readme." blocks)}' README.md
  "${reader[@]}" ../readme.1 2>&1 | tee ../readme.log
  [[ $(grep -c ': ok$' ../readme.log) == 2 ]] || fail "the demo did not run two examples"
  cat ../readme.[2-9] > ../readme.rest
  enable_mpich_abi=no CXX=clang++ CXXFLAGS='-O0 -w' "${reader[@]}" ../readme.rest
  make -s distclean
  scripts/package
  mv build/weft_*.deb ..
)
rm -rf clone
runs_examples "$scratch/home/weft/bin"

dpkg-deb --fsys-tarfile weft_*.deb | tar -t | grep -v '/$' > files
! grep -v weft files || fail "these files of the package could clash with another MPI's"
trap 'dpkg --purge weft; rm -rf "$scratch"' EXIT
dpkg --install weft_*.deb
runs_examples /usr/lib/weft/bin
prints 0 '/usr/lib/weft/lib' pkg-config --libs weft
mpicc.weft "$examples/heat.c" -o heat -lm
prints 0 'on 2 ranks.*: ok' mpirun.weft -n 2 ./heat
prints 0 ' -lweft_fortran' pkg-config --libs weft-fortran
mpifort.weft "$examples/jacobi.f90" -o jacobi
prints 0 'on 2 ranks.*: ok' mpirun.weft -n 2 ./jacobi

# The tarball, on a machine where Autotools and Python fail and pkg-config knows neither GoogleTest nor verbs.
make -s -C "$BUILD_DIR" dist
mkdir -p tarball/build/bare failing known
tar -xf "$BUILD_DIR"/weft-*.tar.gz -C tarball --strip-components=1
git -C "$SOURCE_DIR" ls-files | grep -v '^\.' | while read -r file; do
  [[ -e tarball/$file ]] || fail "$file is not in the tarball"
done
for tool in aclocal{,-1.16} autoconf autoheader automake{,-1.16} autoreconf libtoolize python3; do
  ln -s /bin/false failing/"$tool"
done
pkg-config --variable pc_path pkg-config | tr : '\n' | while read -r directory; do
  [[ ! -d $directory ]] || find "$directory" -name '*.pc' ! -name 'gtest*' ! -name 'libibverbs*' -exec cp -t known {} +
done
(
  cd tarball/build/bare
  export PATH=$scratch/failing:$PATH PKG_CONFIG_LIBDIR=$scratch/known
  prints 1 'install libibverbs-dev' ../../configure
  prints 0 'no Fortran bindings, because false' ../../configure --without-rdma FC=false
  ../../configure --quiet --without-rdma --prefix="$scratch/bare"
  make -s -j"$(nproc)" install > /dev/null
)
rm -rf tarball
! ldd bare/lib/libmpi_abi.so.1 bare/bin/weft-info | grep libibverbs || fail "--without-rdma still links verbs"
runs_examples "$scratch/bare/bin"
bare/bin/mpifort "$examples/jacobi.f90" -o jacobi
prints 0 'on 2 ranks.*: ok' bare/bin/mpirun -n 2 ./jacobi
