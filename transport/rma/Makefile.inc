libcore_la_SOURCES += transport/rma/channel.cpp transport/rma/channel.hpp transport/rma/ledger.cpp \
  transport/rma/ledger.hpp
