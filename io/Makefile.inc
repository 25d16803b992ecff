core_sources += io/access.hpp io/coverage.hpp io/disk_file.cpp io/disk_file.hpp io/error.cpp io/error.hpp \
  io/file.cpp io/file.hpp io/hints.cpp io/hints.hpp io/independent.cpp io/shared_words.cpp io/shared_words.hpp \
  io/stream.cpp io/stream.hpp io/two_phase.cpp io/two_phase.hpp io/view.cpp io/view.hpp io/worker.cpp io/worker.hpp
