core_sources += pml/budget.cpp pml/budget.hpp pml/envelope.hpp pml/group.cpp pml/group.hpp \
  pml/matcher.cpp pml/matcher.hpp pml/pml.cpp pml/pml.hpp pml/queue_table.hpp pml/receive.cpp pml/send.cpp \
  pml/transfer.hpp pml/wire.hpp
