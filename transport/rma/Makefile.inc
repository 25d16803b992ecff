core_sources += transport/rma/channel.cpp transport/rma/channel.hpp transport/rma/ledger.cpp \
  transport/rma/ledger.hpp
