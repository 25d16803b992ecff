core_sources += transport/shm/bodies.cpp transport/shm/cells.hpp transport/shm/copy_choice.hpp \
  transport/shm/direct_copy.cpp transport/shm/direct_copy.hpp transport/shm/layout.hpp \
  transport/shm/network.cpp transport/shm/network.hpp transport/shm/ring_reader.cpp \
  transport/shm/ring_reader.hpp transport/shm/shm_link.cpp transport/shm/shm_link.hpp
