bin_PROGRAMS += bench/weft-bench
bench_weft_bench_SOURCES = bench/main.cpp bench/line_probe.hpp bench/turns.hpp bench/options.cpp bench/options.hpp \
  bench/trial.cpp bench/trial.hpp bench/mpi_rows.cpp bench/step_rows.cpp bench/file_rows.cpp bench/shmem_rows.cpp
bench_weft_bench_LDADD = libmpi_abi.la -lpthread
bench_weft_bench_LDFLAGS = $(relocatable_ldflags)
dist_man_MANS += bench/weft-bench.1
EXTRA_DIST += bench/floor_rows.cpp bench/whole_job.c $(wildcard $(srcdir)/bench/*.py) ruff.toml
