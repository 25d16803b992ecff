verbs_sources = transport/rdma/card.cpp transport/rdma/card.hpp transport/rdma/connections.cpp \
  transport/rdma/datagram_pair.cpp transport/rdma/datagram_pair.hpp transport/rdma/datagrams.cpp \
  transport/rdma/link_state.hpp transport/rdma/ports.cpp transport/rdma/queue_pair.cpp \
  transport/rdma/queue_pair.hpp transport/rdma/range_index.hpp transport/rdma/rdma_link.cpp \
  transport/rdma/rdma_link.hpp transport/rdma/rdma_network.cpp transport/rdma/registrations.cpp \
  transport/rdma/registrations.hpp transport/rdma/reliable_pair.cpp transport/rdma/reliable_pair.hpp \
  transport/rdma/unmap_watch.cpp transport/rdma/unmap_watch.hpp transport/rdma/verbs.cpp \
  transport/rdma/verbs.hpp transport/rdma/zero_copy.cpp
EXTRA_DIST += $(verbs_sources) transport/rdma/absent.cpp
core_sources += transport/rdma/rdma.hpp
if WITH_RDMA
core_sources += $(verbs_sources)
libcore_la_LIBADD += $(VERBS_LIBS)
else
core_sources += transport/rdma/absent.cpp
endif
