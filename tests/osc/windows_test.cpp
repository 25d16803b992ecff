// The shapes and properties of windows, and what they do with bad input.
#include <sys/wait.h>
#include <unistd.h>

#include "tests/osc/test_window.hpp"

namespace weft::test {
namespace {

#define EXPECT_CLASS(call, error_class) EXPECT_EQ(class_of(call), error_class)

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int world_size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

template <class T>
T* attribute_of(MPI_Win win, int key) {
  T* value = nullptr;
  int found = 0;
  MPI_Win_get_attr(win, key, &value, &found);
  EXPECT_TRUE(found);
  return value;
}

TEST(WindowShape, SizesAndUnitsMayDifferAndBeZero) {
  const int rank = world_rank();
  char* memory = nullptr;
  MPI_Win win;
  // Rank r has r units of r + 1 bytes.
  MPI_Win_allocate_c(rank * (rank + 1), rank + 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  EXPECT_EQ(attribute_of<char>(win, MPI_WIN_BASE), memory);
  EXPECT_EQ(*attribute_of<MPI_Aint>(win, MPI_WIN_SIZE), rank * (rank + 1));
  EXPECT_EQ(*attribute_of<int>(win, MPI_WIN_DISP_UNIT), rank + 1);
  EXPECT_EQ(*attribute_of<int>(win, MPI_WIN_CREATE_FLAVOR), MPI_WIN_FLAVOR_ALLOCATE);
  EXPECT_EQ(*attribute_of<int>(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
  MPI_Win_fence(0, win);
  const auto mark = static_cast<char>(rank + 1);
  for (int target = 0; target < world_size(); ++target) {
    EXPECT_CLASS(MPI_Put(&mark, 1, MPI_CHAR, target, rank, 1, MPI_CHAR, win),
                 rank < target ? MPI_SUCCESS : MPI_ERR_RMA_RANGE);
  }
  MPI_Win_fence(0, win);
  for (int origin = 0; origin < rank; ++origin) EXPECT_EQ(memory[origin * (rank + 1)], origin + 1);
  MPI_Win_free(&win);
}

TEST(WindowShape, AQueryOfNoRankGivesTheLowestPartOrNothing) {
  for (const WindowKind kind : {WindowKind::over_malloc, WindowKind::allocated}) {
    const TestWindow w(kind, sizeof(int));
    *w.as<int>() = 100 + w.rank;
    MPI_Win_fence(0, w.win);
    MPI_Aint bytes = 0;
    int unit = 0;
    int* there = nullptr;
    MPI_Win_shared_query(w.win, MPI_PROC_NULL, &bytes, &unit, &there);
    EXPECT_EQ(bytes == 0 ? 100 : *there, 100);
    EXPECT_TRUE(w.rank != 0 || bytes != 0);
  }
}

TEST(WindowMemory, AFreedBlockIsReusedOnlyWhereItFitsAndWindowsStillStartAsZeros) {
  constexpr int bytes = 1 << 20;
  char* first = nullptr;
  char* larger = nullptr;
  char* again = nullptr;
  MPI_Alloc_mem(bytes, MPI_INFO_NULL, &first);
  std::memset(first, 1, bytes);
  MPI_Free_mem(first);
  MPI_Alloc_mem(bytes + 1, MPI_INFO_NULL, &larger);
  char* zeros = nullptr;
  MPI_Win win;
  MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &zeros, &win);
  MPI_Alloc_mem(bytes - 1, MPI_INFO_NULL, &again);
  EXPECT_NE(larger, first);
  EXPECT_EQ(again, first);
  EXPECT_EQ(std::count(zeros, zeros + bytes, 0), bytes);
  MPI_Win_free(&win);
  for (char* block : {larger, again}) MPI_Free_mem(block);
}

TEST(WindowMemory, AForkedChildHasACopyOfItsOwn) {
  for (const WindowKind kind : {WindowKind::over_alloc_mem, WindowKind::allocated}) {
    for (const std::size_t bytes : {1, 9 << 20}) {
      const TestWindow w(kind, bytes);
      volatile char& last = w.as<char>()[bytes - 1];
      last = 1;
      int changed[2];
      ASSERT_EQ(pipe(changed), 0);
      const pid_t child = fork();
      char word = 0;
      if (child == 0) {
        const bool inherited = read(changed[0], &word, 1) == 1 && last == 1;
        last = 3;
        _exit(inherited ? 0 : 1);
      }
      last = 2;
      EXPECT_EQ(write(changed[1], &word, 1), 1);
      int status = -1;
      waitpid(child, &status, 0);
      EXPECT_EQ(status, 0);
      EXPECT_EQ(last, 2);
      for (const int end : changed) close(end);
    }
  }
}

TEST(WindowShape, SharedPartsAreContiguousUnlessTheyNeedNotBe) {
  const TestWindow host(WindowKind::shared, 1);
  MPI_Info info;
  MPI_Info_create(&info);
  for (const bool gaps : {false, true}) {
    MPI_Info_set(info, "alloc_shared_noncontig", gaps ? "true" : "false");
    char* own = nullptr;
    MPI_Win win;
    MPI_Win_allocate_shared(host.rank % 2 * 3, 1, info, host.comm, &own, &win);
    MPI_Win_fence(0, win);
    if (host.rank % 2 == 1) own[2] = static_cast<char>(host.rank);
    MPI_Win_fence(0, win);
    char* first = nullptr;
    MPI_Aint size = 0;
    int unit = 0;
    MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &first);
    EXPECT_EQ(size, host.size > 1 ? 3 : 0);
    for (int rank = 0; rank < host.size; ++rank) {
      char* part = nullptr;
      MPI_Win_shared_query(win, rank, &size, &unit, &part);
      EXPECT_EQ(size, rank % 2 * 3);
      EXPECT_TRUE(size == 0 ? !part : part[2] == rank);
      EXPECT_TRUE(size == 0 || (part == first + rank / 2 * 3) == (!gaps || rank == 1));
    }
    MPI_Win_free(&win);
  }
  MPI_Info_free(&info);
}

TEST(WindowShape, AQueryOfOtherKindsGivesWhatCanBeMapped) {
  for (const WindowKind kind : {WindowKind::over_malloc, WindowKind::allocated}) {
    TestWindow w(kind, 4);
    *w.as<int>() = w.rank + 1;
    w.barrier();
    MPI_Win_lock_all(0, w.win);
    int* part = nullptr;
    MPI_Aint size = 0;
    int unit = 0;
    MPI_Win_shared_query(w.win, w.next, &size, &unit, &part);
    EXPECT_TRUE(size == 0 ? w.size > 1 : *part == w.next + 1);
    EXPECT_TRUE(size == 0 || w.size == 1 || kind == WindowKind::allocated);
    MPI_Win_unlock_all(w.win);
  }
}

TEST(WindowShape, OneTransferMaySpanSeveralAttachments) {
  for (const WindowKind kind : {WindowKind::dynamic_malloc, WindowKind::dynamic_alloc_mem}) {
    TestWindow w(kind, 64);
    MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
    long* cells = w.as<long>();
    const long sent[] = {1, 2, 3, 4};
    const auto put = [&](MPI_Aint cell, int count, MPI_Datatype type) {
      MPI_Win_lock(MPI_LOCK_SHARED, w.next, 0, w.win);
      const int code = MPI_Put(sent, type == MPI_LONG ? count : 4, MPI_LONG, w.next, w.at(w.next, 8 * cell),
                               count, type, w.win);
      const int later = MPI_Win_unlock(w.next, w.win);
      w.barrier();
      return code != MPI_SUCCESS ? code : later;
    };
    EXPECT_CLASS(put(7, 1, MPI_LONG), MPI_SUCCESS);
    MPI_Win_detach(w.win, cells);
    for (const int cell : {0, 1, 2, 4, 6}) MPI_Win_attach(w.win, cells + cell, 8);
    EXPECT_CLASS(MPI_Win_attach(w.win, cells + 3, 9), MPI_ERR_RMA_ATTACH);
    EXPECT_CLASS(MPI_Win_detach(w.win, cells + 3), MPI_ERR_BASE);
    w.barrier();

    MPI_Datatype every_other;
    MPI_Type_vector(4, 1, 2, MPI_LONG, &every_other);
    MPI_Type_commit(&every_other);
    EXPECT_CLASS(put(0, 1, every_other), MPI_SUCCESS);
    EXPECT_CLASS(put(1, 2, MPI_LONG), MPI_SUCCESS);
    EXPECT_CLASS(put(1, 1, every_other), MPI_ERR_RMA_RANGE);
    EXPECT_CLASS(put(2, 2, MPI_LONG), MPI_ERR_RMA_RANGE);
    EXPECT_CLASS(put(7, 1, MPI_LONG), MPI_ERR_RMA_RANGE) << "it has been detached";
    EXPECT_EQ(std::vector<long>(cells, cells + 8), (std::vector<long>{1, 1, 2, 0, 3, 0, 4, 1}));
    MPI_Type_free(&every_other);
  }
}

TEST(WindowMemory, BlocksAreAlignedDistinctAndReused) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_minimum_memory_alignment", "8388608");
  std::vector<std::pair<char*, MPI_Aint>> blocks;
  const auto release = [&](std::size_t i) {
    const auto [block, size] = blocks[i];
    EXPECT_TRUE(size == 0 || (block[0] == size % 101 && block[size - 1] == size % 101));
    MPI_Free_mem(block);
    blocks.erase(blocks.begin() + static_cast<std::ptrdiff_t>(i));
  };
  for (MPI_Aint turn = 0; turn < 1500; ++turn) {
    const MPI_Aint size = turn * turn * 7919 % (turn % 10 == 1 ? 9000000 : 5000);
    char* block = nullptr;
    MPI_Alloc_mem(size, turn % 500 == 3 ? info : MPI_INFO_NULL, &block);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block) % (turn % 500 == 3 ? 8388608 : 16), 0U);
    if (size != 0) block[0] = block[size - 1] = static_cast<char>(size % 101);
    blocks.emplace_back(block, size);
    if (turn % 4 == 0) release(turn * 31 % blocks.size());
  }
  while (!blocks.empty()) release(blocks.size() / 2);
  MPI_Info_free(&info);
}

int last_class = 0;

void note_class(MPI_Win* /*win*/, int* code, ...) { last_class = class_of(*code); }

TEST(WindowProperties, NamesHintsAttributesAndHandlers) {
  static int deletions = 0;
  int key = 0;
  const auto on_delete = [](MPI_Win, int, void* value, void*) {
    deletions += *static_cast<int*>(value);
    return int{MPI_SUCCESS};
  };
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, +on_delete, &key, nullptr);
  int weights[] = {1, 10};
  {
    TestWindow w(WindowKind::over_malloc, 4);
    char text[MPI_MAX_INFO_VAL];
    int length = -1;
    MPI_Win_get_name(w.win, text, &length);
    EXPECT_EQ(length, 0);
    MPI_Win_get_name(MPI_WIN_NULL, text, &length);
    EXPECT_STREQ(text, "MPI_WIN_NULL");
    MPI_Win_set_name(w.win, "halo");
    MPI_Win_get_name(w.win, text, &length);
    EXPECT_STREQ(text, "halo");
    EXPECT_EQ(MPI_Win_fromint(MPI_Win_toint(w.win)), w.win);

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Info_set(info, "unknown", "1");
    MPI_Win_set_info(w.win, info);
    MPI_Info_free(&info);
    MPI_Win_get_info(w.win, &info);
    const auto hint = [&](const char* name) {
      int found = 0;
      length = sizeof(text);
      MPI_Info_get_string(info, name, &length, text, &found);
      return std::string(found ? text : "absent");
    };
    EXPECT_EQ(hint("accumulate_ordering") + " " + hint("no_locks") + " " + hint("unknown"),
              "none false absent");
    MPI_Info_free(&info);

    MPI_Win_set_attr(w.win, key, &weights[0]);
    MPI_Win_delete_attr(w.win, key);
    MPI_Win_set_attr(w.win, key, &weights[1]);
    EXPECT_EQ(attribute_of<int>(w.win, key), &weights[1]);
    MPI_Win_free_keyval(&key);

    MPI_Errhandler handler;
    MPI_Win_get_errhandler(w.win, &handler);
    EXPECT_EQ(handler, MPI_ERRORS_ARE_FATAL);
    MPI_Win_create_errhandler(note_class, &handler);
    MPI_Win_set_errhandler(w.win, handler);
    MPI_Errhandler_free(&handler);
    MPI_Win_unlock_all(w.win);
    EXPECT_EQ(last_class, MPI_ERR_RMA_SYNC);
    MPI_Win_call_errhandler(w.win, MPI_ERR_OTHER);
    EXPECT_EQ(last_class, MPI_ERR_OTHER);
  }
  EXPECT_EQ(deletions, 11);
}

TEST(WindowErrors, AnAccessOutsideIsNamedAndTouchesNothing) {
  static constexpr int bytes = 100000;
  for_each_kind(bytes, [](TestWindow& w) {
    MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
    MPI_Win_set_name(w.win, "halo");
    std::string data(2 * bytes, 1);
    MPI_Datatype spread;
    MPI_Type_vector(bytes / 2 + 1, 1, 2, MPI_CHAR, &spread);
    MPI_Type_commit(&spread);
    MPI_Win_lock_all(0, w.win);
    // Only the target of a dynamic window may know, and then the flush reports it.
    const auto expect_outside = [&](int code) {
      const int later = MPI_Win_flush(w.next, w.win);
      if (code == MPI_SUCCESS) code = later;
      EXPECT_CLASS(code, MPI_ERR_RMA_RANGE);
      std::string text = text_of(code);
      EXPECT_NE(text.find("window halo"), text.npos) << text;
      EXPECT_NE(text.find("rank " + std::to_string(w.next)), text.npos) << text;
      return text;
    };
    EXPECT_CLASS(MPI_Get(data.data(), 1, MPI_CHAR, w.next, w.at(w.next, bytes - 1), 1, MPI_CHAR, w.win),
                 MPI_SUCCESS);
    MPI_Win_flush(w.next, w.win);
    data[0] = 1;
    for (const auto& [offset, count] : {std::pair(bytes, 1), {bytes - 4, 8}, {-1, 2}, {1, bytes}}) {
      const MPI_Aint there = w.at(w.next, offset);
      const std::string text =
          expect_outside(MPI_Put(data.data(), count, MPI_CHAR, w.next, there, count, MPI_CHAR, w.win));
      EXPECT_NE(text.find("offset " + std::to_string(there)), text.npos) << text;
      expect_outside(MPI_Get(data.data(), count, MPI_CHAR, w.next, there, count, MPI_CHAR, w.win));
      expect_outside(
          MPI_Accumulate(data.data(), count, MPI_BYTE, w.next, there, count, MPI_BYTE, MPI_BOR, w.win));
    }
    expect_outside(MPI_Put(data.data(), bytes / 2 + 1, MPI_CHAR, w.next, w.at(w.next), 1, spread, w.win));
    expect_outside(MPI_Put(data.data(), 8, MPI_CHAR, w.next, PTRDIFF_MAX - 2, 8, MPI_CHAR, w.win));
    expect_outside(
        MPI_Fetch_and_op(&data[0], &data[8], MPI_LONG, w.next, w.at(w.next, bytes), MPI_SUM, w.win));
    EXPECT_CLASS(MPI_Win_unlock_all(w.win), MPI_SUCCESS);
    w.barrier();
    EXPECT_TRUE(std::string(w.as<char>(), bytes) == std::string(bytes, 0));
    EXPECT_TRUE(data == std::string(2 * bytes, 1));
    MPI_Type_free(&spread);
  });
}

TEST(WindowErrors, ARefusedAccessLeavesNoMemoryOfWhatWasAttached) {
  constexpr int bytes = 100000;
  TestWindow w(WindowKind::dynamic_malloc, bytes);
  MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
  const std::string data(bytes + 1, 1);
  const auto put = [&](int count) {
    return MPI_Put(data.data(), count, MPI_CHAR, w.next, w.at(w.next), count, MPI_CHAR, w.win);
  };
  MPI_Win_fence(0, w.win);
  EXPECT_CLASS(put(bytes + 1), MPI_ERR_RMA_RANGE);
  MPI_Win_fence(0, w.win);
  MPI_Win_detach(w.win, w.memory);
  MPI_Win_fence(0, w.win);
  EXPECT_CLASS(put(bytes), MPI_ERR_RMA_RANGE);
  EXPECT_CLASS(MPI_Win_fence(0, w.win), MPI_SUCCESS);
}

TEST(WindowErrors, CallsOutsideTheirEpochAreRefused) {
  for_each_kind(4, [](TestWindow& w) {
    MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
    MPI_Group target = group_of(w, w.next);
    MPI_Group origin = group_of(w, w.previous);
    int value = 0;
    const auto get = [&](int rank) {
      return MPI_Get(&value, 1, MPI_INT, rank, w.at(rank), 1, MPI_INT, w.win);
    };
    const auto expect_refused = [](std::initializer_list<int> codes) {
      for (const int& code : codes) EXPECT_CLASS(code, MPI_ERR_RMA_SYNC) << "call " << &code - codes.begin();
    };
    const auto expect_no_epoch = [&] {
      expect_refused({get(w.next), MPI_Win_unlock(w.next, w.win), MPI_Win_unlock_all(w.win),
                      MPI_Win_flush(w.next, w.win), MPI_Win_flush_local_all(w.win), MPI_Win_complete(w.win),
                      MPI_Win_wait(w.win), MPI_Win_test(w.win, &value)});
    };
    const auto expect_open_epoch = [&](bool only_next) {
      EXPECT_CLASS(get(w.next), MPI_SUCCESS);
      expect_refused({MPI_Win_free(&w.win), MPI_Win_lock(MPI_LOCK_SHARED, w.next, 0, w.win),
                      MPI_Win_lock_all(0, w.win), MPI_Win_start(target, 0, w.win)});
      if (only_next && w.size > 1) expect_refused({get(w.rank), MPI_Win_flush(w.rank, w.win)});
    };
    expect_no_epoch();
    MPI_Win_lock(MPI_LOCK_SHARED, w.next, 0, w.win);
    expect_open_epoch(true);
    expect_refused({MPI_Win_fence(0, w.win), MPI_Win_unlock_all(w.win)});
    MPI_Win_unlock(w.next, w.win);
    expect_no_epoch();
    MPI_Win_lock_all(0, w.win);
    expect_open_epoch(false);
    expect_refused({MPI_Win_unlock(w.next, w.win)});
    MPI_Win_unlock_all(w.win);
    expect_no_epoch();
    MPI_Win_fence(0, w.win);
    expect_open_epoch(false);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, w.win);
    expect_no_epoch();
    MPI_Win_post(origin, 0, w.win);
    MPI_Win_start(target, 0, w.win);
    expect_open_epoch(true);
    MPI_Win_complete(w.win);
    expect_refused({MPI_Win_post(origin, 0, w.win), MPI_Win_free(&w.win)});
    MPI_Win_wait(w.win);
    expect_no_epoch();
    MPI_Group_free(&target);
    MPI_Group_free(&origin);
  });
}

TEST(WindowErrors, BadArgumentsGetTheirClass) {
  TestWindow w(WindowKind::allocated, 64);
  MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
  for (const MPI_Comm comm : {MPI_COMM_WORLD, MPI_COMM_SELF})
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  long data[4] = {};
  void* base = nullptr;
  MPI_Win win;
  EXPECT_CLASS(MPI_Win_create(data, -1, 1, MPI_INFO_NULL, w.comm, &win), MPI_ERR_SIZE);
  EXPECT_CLASS(MPI_Win_create(data, 8, 0, MPI_INFO_NULL, w.comm, &win), MPI_ERR_DISP);
  EXPECT_CLASS(MPI_Win_create(nullptr, 8, 1, MPI_INFO_NULL, w.comm, &win), MPI_ERR_BASE);
  const MPI_Aint too_much = w.rank == w.size - 1 ? MPI_Aint{1} << 60 : 8;
  EXPECT_CLASS(MPI_Win_allocate(too_much, 1, MPI_INFO_NULL, w.comm, &base, &win), MPI_ERR_NO_MEM);
  EXPECT_CLASS(MPI_Alloc_mem(PTRDIFF_MAX, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM);
  EXPECT_CLASS(MPI_Free_mem(w.memory), MPI_ERR_BASE);
  EXPECT_CLASS(MPI_Win_attach(w.win, data, 8), MPI_ERR_RMA_FLAVOR);
  EXPECT_CLASS(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN);
  EXPECT_CLASS(MPI_Win_fence(-1, w.win), MPI_ERR_ASSERT);
  EXPECT_CLASS(MPI_Win_lock(-7, 0, 0, w.win), MPI_ERR_LOCKTYPE);
  EXPECT_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, w.size, 0, w.win), MPI_ERR_RANK);
  EXPECT_CLASS(MPI_Win_post(MPI_GROUP_NULL, 0, w.win), MPI_ERR_GROUP);

  MPI_Win_lock_all(0, w.win);
  MPI_Op own_op;
  MPI_Op_create([](void*, void*, int*, MPI_Datatype*) {}, 1, &own_op);
  MPI_Datatype pair;
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Put(data, 1, MPI_LONG, w.next, 0, 1, MPI_LONG, w.win);
  EXPECT_CLASS(MPI_Put(data, 1, pair, w.next, 0, 1, pair, w.win), MPI_ERR_TYPE) << "not committed";
  MPI_Type_commit(&pair);
  EXPECT_CLASS(MPI_Put(data, 1, MPI_LONG, w.size, 0, 1, MPI_LONG, w.win), MPI_ERR_RANK);
  EXPECT_CLASS(MPI_Put(data, -1, MPI_LONG, w.next, 0, -1, MPI_LONG, w.win), MPI_ERR_COUNT);
  EXPECT_CLASS(MPI_Put(nullptr, 1, MPI_LONG, w.next, 0, 1, MPI_LONG, w.win), MPI_ERR_BUFFER);
  EXPECT_CLASS(MPI_Put(data, 2, MPI_LONG, w.next, 0, 1, MPI_LONG, w.win), MPI_ERR_TRUNCATE);
  EXPECT_CLASS(MPI_Get(data, 1, MPI_LONG, w.next, 0, 2, MPI_LONG, w.win), MPI_ERR_TRUNCATE);
  EXPECT_CLASS(MPI_Rget(data, 1, MPI_LONG, w.next, 0, 1, MPI_LONG, w.win, nullptr), MPI_ERR_ARG);
  for (const MPI_Op op : {own_op, MPI_NO_OP, MPI_MAXLOC, MPI_OP_NULL})
    EXPECT_CLASS(MPI_Accumulate(data, 1, MPI_LONG, w.next, 0, 1, MPI_LONG, op, w.win), MPI_ERR_OP);
  EXPECT_CLASS(MPI_Accumulate(data, 1, MPI_DOUBLE, w.next, 0, 1, MPI_LONG, MPI_SUM, w.win), MPI_ERR_TYPE);
  EXPECT_CLASS(MPI_Fetch_and_op(data, data + 1, pair, w.next, 0, MPI_REPLACE, w.win), MPI_ERR_TYPE);
  EXPECT_CLASS(MPI_Fetch_and_op(data, nullptr, MPI_LONG, w.next, 0, MPI_SUM, w.win), MPI_ERR_BUFFER);
  EXPECT_CLASS(MPI_Compare_and_swap(data, data + 1, data + 2, MPI_DOUBLE, w.next, 0, w.win), MPI_ERR_TYPE);
  MPI_Win_unlock_all(w.win);
  MPI_Op_free(&own_op);
  MPI_Type_free(&pair);
  for (const MPI_Comm comm : {MPI_COMM_WORLD, MPI_COMM_SELF})
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
}

}  // namespace
}  // namespace weft::test
