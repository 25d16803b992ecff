core_sources += transport/atomic.hpp transport/bulk.hpp transport/burst.hpp transport/datagram_stream.cpp \
  transport/datagram_stream.hpp transport/descriptors.cpp transport/descriptors.hpp transport/link.cpp \
  transport/link.hpp transport/memory_wire.hpp transport/message.hpp transport/message_queue.hpp \
  transport/networks.cpp transport/networks.hpp transport/plain_body.hpp transport/receiving.cpp \
  transport/region.hpp transport/region_server.cpp transport/region_server.hpp transport/remote_memory.cpp \
  transport/remote_memory.hpp transport/segments.cpp transport/segments.hpp transport/self_link.cpp \
  transport/self_link.hpp transport/sending.cpp transport/traffic.hpp transport/transport.cpp \
  transport/transport.hpp transport/wire.hpp
