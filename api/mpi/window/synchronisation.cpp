#include "api/mpi/comm/comm.hpp"
#include "api/mpi/window/window.hpp"

namespace weft::mpi {
namespace {

using rma::Where;

// An assertion that means nothing to a call is ignored.
void check_assertions(int assertions) {
  const int known =
      MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED;
  if (assertions & ~known)
    fail(MPI_ERR_ASSERT, "assert is %#x, but must be 0 or a combination of MPI_MODE_ assertions", assertions);
}

bool is_unchecked(int assertions) {
  check_assertions(assertions);
  return assertions & MPI_MODE_NOCHECK;
}

std::vector<Rank> members_in(const osc::Window& window, MPI_Group handle) {
  const Group& group = groups.get(handle);
  std::vector<Rank> ranks(group.size());
  for (Rank i = 0; i < group.size(); ++i) {
    ranks[i] = window.group()->rank_of(group.peer(i));
    if (ranks[i] == Group::absent)
      fail(MPI_ERR_GROUP, "rank %d of group is not a member of %s", i, window.name());
  }
  return ranks;
}

osc::LockMode lock_mode_of(int lock_type) {
  if (lock_type == MPI_LOCK_EXCLUSIVE) return osc::LockMode::exclusive;
  if (lock_type != MPI_LOCK_SHARED)
    fail(MPI_ERR_LOCKTYPE, "lock_type is %d, but must be MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE", lock_type);
  return osc::LockMode::shared;
}

[[gnu::always_inline]] inline int flush_rank(int rank, MPI_Win win, Where where, CallName call = {}) {
  const auto body = [=](osc::Window& window) {
    if (!window.try_flush(rank, where) && check_target("rank", rank, window.size()))
      window.passive().flush(rank, where);
  };
  return on_window(win, body, call);
}

}  // namespace

WEFT_MPI(Win_fence, int assert, MPI_Win win) {
  return on_window(win, [&](osc::Window& window) {
    check_assertions(assert);
    window.active().fence(!(assert& MPI_MODE_NOPRECEDE), !(assert& MPI_MODE_NOSUCCEED));
  });
}

WEFT_MPI(Win_post, MPI_Group group, int assert, MPI_Win win) {
  return on_window(win, [&](osc::Window& window) {
    window.active().post(members_in(window, group), is_unchecked(assert));
  });
}

WEFT_MPI(Win_start, MPI_Group group, int assert, MPI_Win win) {
  return on_window(win, [&](osc::Window& window) {
    window.active().start(members_in(window, group), is_unchecked(assert));
  });
}

WEFT_MPI(Win_complete, MPI_Win win) {
  return on_window(win, [](osc::Window& window) { window.active().complete(); });
}

WEFT_MPI(Win_wait, MPI_Win win) {
  return on_window(win, [](osc::Window& window) { window.active().wait_for_origins(); });
}

WEFT_MPI(Win_test, MPI_Win win, int* flag) {
  return on_window(win, [&](osc::Window& window) {
    check_pointer("flag", flag);
    *flag = window.active().test_origins();
  });
}

WEFT_MPI(Win_lock, int lock_type, int rank, int assert, MPI_Win win) {
  return on_window(win, [=](osc::Window& window) {
    const osc::LockMode mode = lock_mode_of(lock_type);
    if (assert == 0 && window.try_lock(rank, mode)) [[likely]]
      return;
    const bool unchecked = is_unchecked(assert);
    if (check_target("rank", rank, window.size())) window.passive().lock(rank, mode, unchecked);
    watch_deferred_locks();
  });
}

WEFT_MPI(Win_unlock, int rank, MPI_Win win) {
  return on_window(win, [=](osc::Window& window) {
    if (!window.try_unlock(rank) && check_target("rank", rank, window.size())) window.passive().unlock(rank);
  });
}

WEFT_MPI(Win_lock_all, int assert, MPI_Win win) {
  return on_window(win, [&](osc::Window& window) {
    window.passive().lock_all(is_unchecked(assert));
    watch_deferred_locks();
  });
}

WEFT_MPI(Win_unlock_all, MPI_Win win) {
  return on_window(win, [](osc::Window& window) { window.passive().unlock_all(); });
}

WEFT_MPI(Win_flush, int rank, MPI_Win win) { return flush_rank(rank, win, Where::target); }

WEFT_MPI(Win_flush_local, int rank, MPI_Win win) { return flush_rank(rank, win, Where::origin); }

WEFT_MPI(Win_flush_all, MPI_Win win) {
  return on_window(win, [](osc::Window& window) { window.passive().flush_all(Where::target); });
}

WEFT_MPI(Win_flush_local_all, MPI_Win win) {
  return on_window(win, [](osc::Window& window) { window.passive().flush_all(Where::origin); });
}

WEFT_MPI(Win_sync, MPI_Win win) {
  return on_window(win, [](osc::Window& window) { window.sync(); });
}

}  // namespace weft::mpi
