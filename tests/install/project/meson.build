project('user', 'c', 'fortran')
maths = meson.get_compiler('c').find_library('m')
executable('heat', 'heat.c', dependencies: [dependency('mpi', language: 'c'), maths])
executable('jacobi', 'jacobi.f90', dependencies: dependency('mpi', language: 'fortran'))
