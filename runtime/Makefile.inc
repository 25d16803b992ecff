runtime_sources += runtime/arena.cpp runtime/arena.hpp \
  runtime/bytes.cpp runtime/bytes.hpp runtime/cpu.hpp runtime/engine.cpp runtime/engine.hpp \
  runtime/error.cpp runtime/error.hpp runtime/helper.cpp runtime/helper.hpp runtime/log.cpp runtime/log.hpp \
  runtime/biased_lock.cpp runtime/biased_lock.hpp runtime/peer.hpp \
  runtime/peer_table.cpp runtime/peer_table.hpp runtime/posix.cpp runtime/posix.hpp \
  runtime/profile.hpp runtime/ref.hpp runtime/text.cpp runtime/text.hpp runtime/version.hpp runtime/waiting.cpp
