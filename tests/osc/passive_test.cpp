// Progress without the target, and many origins at once. A lack of progress shows as a hang.
#include <sched.h>

#include <complex>
#include <thread>

#include "tests/osc/test_window.hpp"

namespace weft::test {
namespace {

constexpr long one = 1;

long read_cell(TestWindow& w, int rank, MPI_Aint offset) {
  long value = 0;
  MPI_Fetch_and_op(nullptr, &value, MPI_LONG, rank, w.at(rank, offset), MPI_NO_OP, w.win);
  MPI_Win_flush(rank, w.win);
  return value;
}

TEST(PassiveTarget, NothingWaitsForATargetThatMakesNoCall) {
  constexpr int count = 20000;
  for_each_kind(8 * (count + 2), [](TestWindow& w) {
    long* cells = w.as<long>();
    std::iota(cells + 2, cells + 2 + count, 5);
    w.barrier();
    if (w.rank == 0) {
      while (__atomic_load_n(&cells[0], __ATOMIC_ACQUIRE) != w.size - 1) sched_yield();
      EXPECT_EQ(cells[1], 2 * (w.size - 1));
      return;
    }
    for (const int type : {MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED}) {
      std::vector<long> fetched(count);
      MPI_Win_lock(type, 0, 0, w.win);
      MPI_Get(fetched.data(), 1, MPI_LONG, 0, w.at(0, 16), 1, MPI_LONG, w.win);
      MPI_Get(&fetched[1], count - 1, MPI_LONG, 0, w.at(0, 24), count - 1, MPI_LONG, w.win);
      MPI_Accumulate(&one, 1, MPI_LONG, 0, w.at(0, 8), 1, MPI_LONG, MPI_SUM, w.win);
      MPI_Win_flush(0, w.win);
      EXPECT_TRUE(std::equal(fetched.begin(), fetched.end(), cells + 2));
      MPI_Win_unlock(0, w.win);
    }
    MPI_Win_lock_all(0, w.win);
    MPI_Accumulate(&one, 1, MPI_LONG, 0, w.at(0), 1, MPI_LONG, MPI_SUM, w.win);
    MPI_Win_unlock_all(w.win);
  });
}

TEST(PassiveTarget, ARankThatPollsItsOwnWindowSeesUpdates) {
  for_each_kind(8, [](TestWindow& w) {
    MPI_Win_lock_all(0, w.win);
    // A token goes round twice, watched first with loads and then with atomics.
    for (const long lap : {1, 2}) {
      const auto pass_on = [&] {
        MPI_Accumulate(&lap, 1, MPI_LONG, w.next, w.at(w.next), 1, MPI_LONG, MPI_REPLACE, w.win);
        MPI_Win_flush(w.next, w.win);
      };
      if (w.rank == 0) pass_on();
      while (lap == 1 && __atomic_load_n(w.as<long>(), __ATOMIC_RELAXED) == 0) MPI_Win_sync(w.win);
      while (read_cell(w, w.rank, 0) != lap) continue;
      if (w.rank != 0) pass_on();
    }
    MPI_Win_unlock_all(w.win);
    EXPECT_EQ(*w.as<long>(), 2);
  });
}

TEST(PassiveTarget, ALockOnTheOwnWindowIsHeldWhenTheCallReturns) {
  for_each_kind(8, [](TestWindow& w) {
    if (w.rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
    w.barrier();
    if (w.rank == 0) {
      for (int turn = 0; turn < 300; ++turn) MPI_Win_sync(w.win);
      *w.as<long>() = 42;
      MPI_Win_unlock(0, w.win);
      return;
    }
    w.rank % 2 == 0 ? MPI_Win_lock_all(0, w.win) : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w.win);
    EXPECT_EQ(read_cell(w, 0, 0), 42);
    w.rank % 2 == 0 ? MPI_Win_unlock_all(w.win) : MPI_Win_unlock(0, w.win);
  });
}

// Every rank locks the outer window before the inner one.
TEST(PassiveTarget, LockAllKeepsItsPlaceInTheOrderOfLocks) {
  const TestWindow inner(WindowKind::allocated, 8);
  for_each_kind(8, [&](TestWindow& outer) {
    const int last = outer.size - 1;
    for (int turn = 0; turn < 20; ++turn) {
      const bool all = outer.rank == 0;
      all ? MPI_Win_lock_all(0, outer.win) : MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, outer.win);
      sched_yield();
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, inner.win);
      EXPECT_EQ(read_cell(outer, last, 0), 0);
      MPI_Win_unlock(0, inner.win);
      all ? MPI_Win_unlock_all(outer.win) : MPI_Win_unlock(last, outer.win);
    }
  });
}

// Rank 1 asks for the lock only after it has heard that rank 0 has it.
TEST(PassiveTarget, ALockIsNotOvertakenByARankThatHearsOfIt) {
  for (const bool all : {false, true}) {
    for_each_kind(8, [&](TestWindow& w) {
      const int target = all ? 1 : w.size - 1;
      if (w.size == 1) return;
      if (w.rank == 0) {
        MPI_Ssend(nullptr, 0, MPI_INT, 1, 0, w.comm);
        all ? MPI_Win_lock_all(0, w.win) : MPI_Win_lock(MPI_LOCK_SHARED, target, 0, w.win);
        MPI_Ssend(nullptr, 0, MPI_INT, 1, 0, w.comm);
        MPI_Put(&one, 1, MPI_LONG, target, w.at(target), 1, MPI_LONG, w.win);
        all ? MPI_Win_unlock_all(w.win) : MPI_Win_unlock(target, w.win);
      } else if (w.rank == 1) {
        for (int word = 0; word < 2; ++word) MPI_Recv(nullptr, 0, MPI_INT, 0, 0, w.comm, MPI_STATUS_IGNORE);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, w.win);
        EXPECT_EQ(read_cell(w, target, 0), 1);
        MPI_Win_unlock(target, w.win);
      }
    });
  }
}

TEST(Contention, WritersExcludeEveryoneAndNobodyStarves) {
  constexpr int writes = 5;
  for_each_kind(16, [](TestWindow& w) {
    const auto read_both = [&] {
      const long first = read_cell(w, 0, 0);
      sched_yield();
      EXPECT_EQ(read_cell(w, 0, 8), first);
      return first;
    };
    const long total = writes * ((w.size + 1) / 2);
    for (int turn = 0; w.rank % 2 == 0 && turn < writes; ++turn) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
      const long next = read_both() + 1;
      for (const MPI_Aint offset : {0, 8}) {
        MPI_Put(&next, 1, MPI_LONG, 0, w.at(0, offset), 1, MPI_LONG, w.win);
        MPI_Win_flush(0, w.win);
        sched_yield();
      }
      MPI_Win_unlock(0, w.win);
    }
    // Readers keep coming until the writers are through, one of them by way of lock_all.
    for (long seen = 0; seen != total;) {
      w.rank == 3 ? MPI_Win_lock_all(0, w.win) : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w.win);
      seen = read_both();
      w.rank == 3 ? MPI_Win_unlock_all(w.win) : MPI_Win_unlock(0, w.win);
    }
  });
}

template <class T>
void add_from_everywhere(TestWindow& w, MPI_Datatype type, MPI_Aint offset) {
  constexpr int count = 41;
  constexpr int half = 150;
  const std::vector<T> ones(count, T(1));
  std::vector<T> values(count);
  for (int turn = 0; turn < 2 * half; ++turn) {
    MPI_Accumulate(ones.data(), count, type, 0, w.at(0, offset), count, type, MPI_SUM, w.win);
    // The first single update changes how a part of the array is updated, while others are under way.
    if (turn < half) continue;
    MPI_Accumulate(ones.data(), 1, type, 0, w.at(0, offset + sizeof(T)), 1, type, MPI_SUM, w.win);
  }
  MPI_Win_flush(0, w.win);
  w.barrier();
  MPI_Get_accumulate(nullptr, 0, type, values.data(), count, type, 0, w.at(0, offset), count, type, MPI_NO_OP,
                     w.win);
  MPI_Win_flush(0, w.win);
  for (int i = 0; i < count; ++i) EXPECT_EQ(values[i], T((i == 1 ? 3 : 2) * half * w.size)) << i;
}

TEST(Contention, SingleAndArrayUpdatesAreAtomicTogether) {
  for_each_kind(5000, [](TestWindow& w) {
    MPI_Win_lock_all(0, w.win);
    add_from_everywhere<int>(w, MPI_INT, 1004);
    add_from_everywhere<short>(w, MPI_SHORT, 2);
    add_from_everywhere<double>(w, MPI_DOUBLE, 2000);
    add_from_everywhere<long>(w, MPI_LONG, 3001);
    add_from_everywhere<std::complex<double>>(w, MPI_C_DOUBLE_COMPLEX, 4000);
    MPI_Win_unlock_all(w.win);
  });
}

TEST(Contention, ThreadsShareOneEpoch) {
  constexpr int thread_count = 3;
  constexpr int turns = 30;
  for_each_kind(8, [](TestWindow& w) {
    std::vector<long> tickets(thread_count * turns);
    MPI_Win_lock_all(0, w.win);
    std::vector<std::thread> threads;
    threads.reserve(thread_count);
    for (int thread = 0; thread < thread_count; ++thread) {
      threads.emplace_back([&, thread] {
        for (int turn = 0; turn < turns; ++turn) {
          MPI_Fetch_and_op(&one, &tickets[thread * turns + turn], MPI_LONG, w.next, w.at(w.next), MPI_SUM,
                           w.win);
          thread == 0 ? MPI_Win_flush_all(w.win) : MPI_Win_flush(w.next, w.win);
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
    std::sort(tickets.begin(), tickets.end());
    for (int i = 0; i < thread_count * turns; ++i) EXPECT_EQ(tickets[i], i);
    MPI_Win_unlock_all(w.win);
  });
}

}  // namespace
}  // namespace weft::test
