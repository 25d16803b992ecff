core_sources += spml/context.cpp spml/context.hpp spml/direct_map.hpp \
  spml/heap.cpp spml/heap.hpp spml/locks.cpp spml/locks.hpp spml/spml.cpp spml/spml.hpp \
  spml/symmetric_memory.cpp spml/symmetric_memory.hpp spml/team.cpp spml/team.hpp spml/wait.hpp
