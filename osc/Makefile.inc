include transport/rma/Makefile.inc

core_sources += osc/access.cpp osc/access.hpp osc/active.cpp osc/active.hpp osc/areas.hpp osc/control.hpp \
  osc/epoch.cpp osc/epoch.hpp osc/exposure.cpp osc/exposure.hpp osc/heap.cpp osc/heap.hpp osc/lock.hpp \
  osc/lock_server.cpp osc/lock_server.hpp osc/operation.cpp osc/operation.hpp osc/passive.cpp osc/passive.hpp \
  osc/protocol.hpp osc/service.cpp osc/service.hpp osc/storage.cpp osc/storage.hpp osc/targets.cpp \
  osc/targets.hpp osc/window.cpp osc/window.hpp
