core_sources += coll/algorithms.hpp coll/allgather.cpp coll/alltoall.cpp coll/binomial_tree.hpp \
  coll/board.cpp coll/board.hpp coll/board_reduce.cpp coll/board_stock.cpp coll/board_stock.hpp coll/boards.cpp \
  coll/boards.hpp coll/broadcast.cpp coll/call.hpp coll/check.cpp coll/choice.hpp coll/collectives.cpp \
  coll/collectives.hpp coll/gather.cpp coll/members.cpp coll/members.hpp coll/owners.cpp coll/perform.cpp \
  coll/reduce.cpp coll/reduction_tree.hpp coll/run.cpp coll/run.hpp coll/schedule.cpp coll/schedule.hpp \
  coll/coroutine.hpp coll/team.cpp coll/team.hpp coll/two_groups.cpp coll/workspace.hpp
runtime_sources += runtime/places.cpp runtime/places.hpp
