runtime_sources += runtime/job/crash.cpp runtime/job/crash.hpp runtime/job/daemon_job.cpp \
  runtime/job/daemon_job.hpp runtime/job/job.cpp runtime/job/job.hpp runtime/job/job_table.cpp \
  runtime/job/job_table.hpp runtime/job/lone_job.cpp runtime/job/lone_job.hpp runtime/job/network_names.cpp \
  runtime/job/network_names.hpp runtime/job/node_map.hpp runtime/job/pmix_info.hpp runtime/job/pmix_job.cpp \
  runtime/job/pmix_job.hpp runtime/job/process_job.cpp runtime/job/process_job.hpp runtime/job/rank_line.cpp \
  runtime/job/rank_line.hpp runtime/job/settings.cpp runtime/job/settings.hpp runtime/job/wire.hpp \
  runtime/job/words.cpp runtime/job/words.hpp
runtime/job/%.lo: AM_CPPFLAGS += -DWEFT_LIB_TO_BIN='"$(call relative_path,$(libdir),$(bindir))"'
