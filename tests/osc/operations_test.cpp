// Every operation, on every kind of window and in every kind of epoch.
#include <complex>

#include "tests/osc/test_window.hpp"

namespace weft::test {
namespace {

enum class Sync { fence, groups, groups_unchecked, exclusive, shared, unchecked, all };

// Runs `body`, which accesses the next rank, and returns when the previous rank's accesses have landed.
void in_epoch(TestWindow& w, Sync sync, const std::function<void()>& body) {
  w.barrier();
  if (sync == Sync::fence) {
    MPI_Win_fence(MPI_MODE_NOPRECEDE, w.win);
    body();
    MPI_Win_fence(MPI_MODE_NOSUCCEED | MPI_MODE_NOPUT, w.win);
  } else if (sync == Sync::groups || sync == Sync::groups_unchecked) {
    const int assertions = sync == Sync::groups ? 0 : MPI_MODE_NOCHECK;
    MPI_Group origins = group_of(w, w.previous);
    MPI_Group targets = group_of(w, w.next);
    MPI_Win_post(origins, assertions, w.win);
    if (assertions) w.barrier();
    MPI_Win_start(targets, assertions, w.win);
    MPI_Group_free(&origins);
    MPI_Group_free(&targets);
    body();
    MPI_Win_complete(w.win);
    for (int ended = 0; assertions && !ended;) MPI_Win_test(w.win, &ended);
    if (!assertions) MPI_Win_wait(w.win);
  } else {
    const int type = sync == Sync::exclusive ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED;
    sync == Sync::all ? MPI_Win_lock_all(0, w.win)
                      : MPI_Win_lock(type, w.next, sync == Sync::unchecked ? MPI_MODE_NOCHECK : 0, w.win);
    body();
    sync == Sync::all ? MPI_Win_unlock_all(w.win) : MPI_Win_unlock(w.next, w.win);
    w.barrier();
  }
}

std::vector<int> sequence(int count, int first) {
  static const std::vector<int> naturals = [] {
    std::vector<int> values(1 << 16);
    std::iota(values.begin(), values.end(), 0);
    return values;
  }();
  return {&naturals.at(first), &naturals.at(first + count)};
}

TEST(WindowData, ArrivesInEveryKindOfEpoch) {
  // One instruction, one message, several messages, and a direct transfer.
  const int counts[] = {1, 300, 2500, 17000};
  const int total = std::accumulate(std::begin(counts), std::end(counts), 0);
  const std::vector<int> ones(total, 1);
  std::vector<int> fetched(total);
  for_each_kind(4 * total, [&](TestWindow& w) {
    const auto each_part = [&](const std::function<void(int, int, MPI_Aint)>& access) {
      for (int first = 0; const int count : counts) {
        access(first, count, w.at(w.next, 4 * first));
        first += count;
      }
    };
    for (int sync = 0; sync <= static_cast<int>(Sync::all); ++sync) {
      SCOPED_TRACE("synchronisation " + std::to_string(sync));
      const std::vector<int> sent = sequence(total, 100 * w.rank + sync);
      in_epoch(w, Sync{sync}, [&] {
        each_part([&](int first, int count, MPI_Aint there) {
          MPI_Put(&sent[first], count, MPI_INT, w.next, there, count, MPI_INT, w.win);
        });
      });
      EXPECT_TRUE(sequence(total, 100 * w.previous + sync) == std::vector(w.as<int>(), w.as<int>() + total));
      in_epoch(w, Sync{sync}, [&] {
        each_part([&](int first, int count, MPI_Aint there) {
          MPI_Accumulate_c(ones.data(), count, MPI_INT, w.next, there, count, MPI_INT, MPI_SUM, w.win);
          MPI_Get_accumulate(ones.data(), count, MPI_INT, &fetched[first], count, MPI_INT, w.next, there,
                             count, MPI_INT, MPI_SUM, w.win);
        });
      });
      EXPECT_TRUE(fetched == sequence(total, sent[0] + 1));
      in_epoch(w, Sync{sync}, [&] {
        each_part([&](int first, int count, MPI_Aint there) {
          MPI_Get_c(&fetched[first], count, MPI_INT, w.next, there, count, MPI_INT, w.win);
        });
      });
      EXPECT_TRUE(fetched == sequence(total, sent[0] + 2));
    }
  });
}

TEST(WindowData, RequestsAndLocalFlushesFreeTheBuffers) {
  for_each_kind(80000, [](TestWindow& w) {
    MPI_Win_lock_all(0, w.win);
    for (const int count : {1, 3000, 20000}) {
      std::vector<int> sent = sequence(count, count);
      std::vector<int> fetched(count);
      const MPI_Aint there = w.at(w.next);
      MPI_Request request;
      MPI_Rput(sent.data(), count, MPI_INT, w.next, there, count, MPI_INT, w.win, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      sent.assign(count, 1);
      MPI_Win_flush_all(w.win);
      MPI_Raccumulate(sent.data(), count, MPI_INT, w.next, there, count, MPI_INT, MPI_SUM, w.win, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      MPI_Accumulate(sent.data(), count, MPI_INT, w.next, there, count, MPI_INT, MPI_SUM, w.win);
      MPI_Win_flush_local(w.next, w.win);
      sent.assign(count, -5);
      MPI_Rget_accumulate(nullptr, 0, MPI_DATATYPE_NULL, fetched.data(), count, MPI_INT, w.next, there, count,
                          MPI_INT, MPI_NO_OP, w.win, &request);
      for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      EXPECT_TRUE(fetched == sequence(count, count + 2));
      MPI_Rget(sent.data(), count, MPI_INT, w.next, there, count, MPI_INT, w.win, &request);
      MPI_Win_flush_local_all(w.win);
      EXPECT_TRUE(sent == fetched);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Win_unlock_all(w.win);
  });
}

TEST(WindowData, DerivedTypesWorkAtBothEndsAndMayBeFreedAtOnce) {
  constexpr int count = 3000;
  std::vector<int> scattered(count);
  for (int i = 0; i < count; ++i) scattered[i] = (i * i % 3) + 3 * (i * 7 % count);
  for_each_kind(4 * 3 * count, [&](TestWindow& w) {
    const auto with_types = [&](const std::function<void(MPI_Datatype, MPI_Datatype)>& access) {
      in_epoch(w, Sync::shared, [&] {
        MPI_Datatype here;
        MPI_Datatype there;
        MPI_Type_vector(count, 1, 2, MPI_INT, &here);
        MPI_Type_create_indexed_block(count, 1, scattered.data(), MPI_INT, &there);
        MPI_Type_commit(&here);
        MPI_Type_commit(&there);
        access(here, there);
        MPI_Type_free(&here);
        MPI_Type_free(&there);
      });
    };
    const std::vector<int> sent = sequence(2 * count, 1);
    std::vector<int> old(2 * count);
    std::vector<int> sums(2 * count);
    with_types(
        [&](auto here, auto there) { MPI_Put(sent.data(), 1, here, w.next, w.at(w.next), 1, there, w.win); });
    with_types([&](auto here, auto there) {
      MPI_Get_accumulate(sent.data(), count, MPI_INT, old.data(), 1, here, w.next, w.at(w.next), 1, there,
                         MPI_SUM, w.win);
    });
    with_types(
        [&](auto here, auto there) { MPI_Get(sums.data(), 1, here, w.next, w.at(w.next), 1, there, w.win); });
    std::vector<int> expected(3 * count);
    for (int i = 0; i < count; ++i) {
      expected[scattered[i]] = sent[2 * i] + sent[i];
      ASSERT_EQ(old[2 * i], sent[2 * i]);
      ASSERT_EQ(sums[2 * i], expected[scattered[i]]);
      ASSERT_EQ(old[2 * i + 1] | sums[2 * i + 1], 0);
    }
    EXPECT_TRUE(std::equal(expected.begin(), expected.end(), w.as<int>()));
  });
}

// Checks an operation against MPI_Reduce_local, for one value and an array, aligned and not.
template <class T>
void check_operations(TestWindow& w, MPI_Datatype type, const std::vector<MPI_Op>& ops, T (*make)(int)) {
  constexpr int count = 37;
  std::vector<T> operand(count);
  std::vector<T> expected(count);
  std::vector<T> fetched(count);
  for (const MPI_Op op : ops) {
    for (const std::size_t offset : {std::size_t{1}, sizeof(T)}) {
      const MPI_Aint there = w.at(w.next, static_cast<MPI_Aint>(offset));
      for (int i = 0; i < count; ++i) std::tie(operand[i], expected[i]) = std::pair(make(i % 3), make(i % 4));
      MPI_Accumulate(expected.data(), count, type, w.next, there, count, type, MPI_REPLACE, w.win);
      T old{};
      MPI_Fetch_and_op(&operand[1], &old, type, w.next, there, op, w.win);
      MPI_Accumulate(operand.data(), count, type, w.next, there, count, type, op, w.win);
      MPI_Get_accumulate(nullptr, 0, type, fetched.data(), count, type, w.next, there, count, type, MPI_NO_OP,
                         w.win);
      MPI_Win_flush(w.next, w.win);
      EXPECT_TRUE(old == expected[0]);
      MPI_Reduce_local(&operand[1], expected.data(), 1, type, op);
      MPI_Reduce_local(operand.data(), expected.data(), count, type, op);
      EXPECT_TRUE(fetched == expected) << sizeof(T) << " bytes at offset " << offset;
    }
  }
}

template <class T>
T number(int value) {
  return static_cast<T>(value);
}

template <class T>
struct Located {
  static Located make(int value) { return {static_cast<T>(value), 7 - value}; }
  bool operator==(const Located&) const = default;

  T value;
  int index;
};

TEST(WindowData, EveryOperationWorksOnTheTypesItAllows) {
  const std::vector<MPI_Op> arithmetic{MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX};
  const std::vector<MPI_Op> integer{MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_BAND,
                                    MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR};
  const std::vector<MPI_Op> located{MPI_MINLOC, MPI_MAXLOC};
  for (const WindowKind kind : {WindowKind::over_malloc, WindowKind::allocated}) {
    TestWindow w(kind, 2048);
    MPI_Win_lock_all(0, w.win);
    // This comes before the first single word, which ends the use of a mutex.
    check_operations(w, MPI_C_DOUBLE_COMPLEX, {MPI_SUM, MPI_PROD}, number<std::complex<double>>);
    check_operations(w, MPI_INT8_T, integer, number<std::int8_t>);
    check_operations(w, MPI_INT, integer, number<int>);
    check_operations(w, MPI_SIGNED_CHAR, integer, number<signed char>);
    check_operations(w, MPI_UNSIGNED_SHORT, integer, number<unsigned short>);
    check_operations(w, MPI_UINT64_T, integer, number<std::uint64_t>);
    check_operations(w, MPI_BYTE, {MPI_BAND, MPI_BOR, MPI_BXOR}, number<char>);
    check_operations(w, MPI_FLOAT, arithmetic, number<float>);
    check_operations(w, MPI_DOUBLE, arithmetic, number<double>);
    check_operations(w, MPI_LONG_DOUBLE, arithmetic, number<long double>);
    check_operations(w, MPI_C_FLOAT_COMPLEX, {MPI_SUM, MPI_PROD}, number<std::complex<float>>);
    check_operations(w, MPI_SHORT_INT, located, Located<short>::make);
    check_operations(w, MPI_2INT, located, Located<int>::make);
    check_operations(w, MPI_DOUBLE_INT, located, Located<double>::make);
    check_operations(w, MPI_LONG_DOUBLE_INT, located, Located<long double>::make);
    MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
    const double operand = 1;
    double old = 0;
    for (const auto& [type, op] : {std::pair(MPI_BYTE, MPI_SUM), std::pair(MPI_DOUBLE, MPI_BAND)}) {
      EXPECT_EQ(class_of(MPI_Fetch_and_op(&operand, &old, type, w.next, w.at(w.next), op, w.win)),
                MPI_ERR_OP);
      EXPECT_EQ(MPI_Fetch_and_op(&operand, &old, type, MPI_PROC_NULL, 0, op, w.win), MPI_SUCCESS);
    }
    MPI_Win_unlock_all(w.win);
  }
}

TEST(WindowData, LongArraysOfPaddedPairsKeepTheirPadding) {
  constexpr int count = 3000;
  for_each_kind(count * sizeof(Located<short>), [](TestWindow& w) {
    const std::vector<Located<short>> sent(count, {5, 9});
    for (int i = 0; i < count; ++i) w.as<short>()[4 * i + 1] = 77;
    in_epoch(w, Sync::fence, [&] {
      MPI_Accumulate(sent.data(), count, MPI_SHORT_INT, w.next, w.at(w.next), count, MPI_SHORT_INT,
                     MPI_MAXLOC, w.win);
    });
    EXPECT_TRUE(std::equal(sent.begin(), sent.end(), w.as<Located<short>>()));
    for (int i = 0; i < count; ++i) ASSERT_EQ(w.as<short>()[4 * i + 1], 77);
  });
}

template <class T>
void check_compare_and_swap(TestWindow& w, MPI_Datatype type, MPI_Aint offset) {
  const T values[] = {0, 1, 2};
  T old[3] = {9, 9, 9};
  MPI_Compare_and_swap(&values[1], &values[0], &old[0], type, w.next, w.at(w.next, offset), w.win);
  MPI_Compare_and_swap(&values[2], &values[0], &old[1], type, w.next, w.at(w.next, offset), w.win);
  MPI_Compare_and_swap(&values[0], &values[1], &old[2], type, w.next, w.at(w.next, offset), w.win);
  MPI_Win_flush(w.next, w.win);
  EXPECT_EQ(std::vector<T>(old, old + 3), (std::vector<T>{0, 1, 1}));
}

TEST(WindowData, CompareAndSwapSwapsOnlyWhatMatches) {
  for_each_kind(32, [](TestWindow& w) {
    in_epoch(w, Sync::shared, [&] {
      for (const MPI_Aint offset : {8, 9}) {
        check_compare_and_swap<char>(w, MPI_BYTE, offset);
        check_compare_and_swap<short>(w, MPI_SHORT, offset);
        check_compare_and_swap<int>(w, MPI_INT, offset);
        check_compare_and_swap<long>(w, MPI_LONG, offset);
      }
    });
    EXPECT_EQ(std::count(w.as<char>(), w.as<char>() + 32, 0), 32);
  });
}

TEST(WindowData, AShortOriginUpdatesTheStartAndFetchesAll) {
  for_each_kind(3 * sizeof(int), [](TestWindow& w) {
    std::iota(w.as<int>(), w.as<int>() + 3, 1);
    const int ten = 10;
    std::vector<int> old(3);
    MPI_Win_fence(0, w.win);
    MPI_Get_accumulate(&ten, 1, MPI_INT, old.data(), 3, MPI_INT, w.next, w.at(w.next), 3, MPI_INT, MPI_SUM,
                       w.win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, w.win);
    EXPECT_EQ(old, (std::vector{1, 2, 3}));
    EXPECT_EQ(std::vector(w.as<int>(), w.as<int>() + 3), (std::vector{11, 2, 3}));
  });
}

TEST(WindowData, NullTargetsAndEmptyTransfersDoNothing) {
  TestWindow w(WindowKind::allocated, 4);
  int value = 3;
  MPI_Request request;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, MPI_PROC_NULL, 0, w.win);
  MPI_Rget(&value, 1, MPI_INT, MPI_PROC_NULL, 99, 1, MPI_INT, w.win, &request);
  MPI_Fetch_and_op(&value, &value, MPI_INT, MPI_PROC_NULL, 99, MPI_SUM, w.win);
  MPI_Win_flush(MPI_PROC_NULL, w.win);
  MPI_Win_unlock(MPI_PROC_NULL, w.win);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  in_epoch(w, Sync::fence, [&] { MPI_Put(nullptr, 0, MPI_INT, w.next, 99, 0, MPI_INT, w.win); });
  EXPECT_EQ(value, 3);
}

}  // namespace
}  // namespace weft::test
