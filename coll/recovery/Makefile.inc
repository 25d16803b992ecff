core_sources += coll/recovery/agreement.cpp coll/recovery/ballot.cpp coll/recovery/ballot.hpp \
  coll/recovery/membership.cpp coll/recovery/membership.hpp coll/recovery/recovery.cpp coll/recovery/recovery.hpp
