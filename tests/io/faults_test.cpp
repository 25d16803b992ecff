// Which system calls files make, and what comes of one that fails, falls short or takes long.
#include <numeric>
#include <set>

#include "tests/io/scratch_file.hpp"
#include "tests/io/system_calls.hpp"

namespace weft::test {
namespace {

constexpr int ints_per_rank = 48;

class FileFaults : public ScratchFile {
 protected:
  FileFaults() : out(ints_per_rank), in(ints_per_rank) {
    interception.path = path.c_str();
    std::iota(out.begin(), out.end(), rank * 1000);
  }
  ~FileFaults() override {
    interception.hook = nullptr;
    interception.path = nullptr;
    interception.is_nfs = false;
  }

  // Two aggregators, and three rounds.
  HintList small_domains() const {
    return {{"cb_nodes", "2"}, {"cb_buffer_size", std::to_string(32 * ranks)}, {"striping_unit", "16"}};
  }

  // A file's life, as far as the first call that fails on any rank. Returns that call's code here.
  int live(bool& was_collective) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Offset size = 0;
    MPI_Status* ignore = MPI_STATUS_IGNORE;
    const auto wait = [&](int code) { return code != MPI_SUCCESS ? code : MPI_Wait(&request, ignore); };
    const auto read_back = [&](int code, int count) {
      EXPECT_TRUE(code != MPI_SUCCESS || std::equal(in.begin(), in.begin() + count, out.begin()));
      std::fill(in.begin(), in.end(), -1);
      return code;
    };
    const std::pair<bool, std::function<int()>> steps[] = {
        {true, [&] { return try_open(MPI_MODE_CREATE | MPI_MODE_RDWR, small_domains()); }},
        {true, [&] { return MPI_File_set_size(fh, 0); }},
        {true, [&] { return MPI_File_preallocate(fh, 10); }},
        {true,
         [&] {
           return deal_ints(ranks), MPI_File_write_all(fh, out.data(), ints_per_rank, MPI_INT, ignore);
         }},
        {true, [&] { return MPI_File_sync(fh); }},
        {true,
         [&] {
           return read_back(wait(MPI_File_iread_at_all(fh, 0, in.data(), ints_per_rank, MPI_INT, &request)),
                            ints_per_rank);
         }},
        {false, [&] { return wait(MPI_File_iwrite_at(fh, 0, out.data(), 2, MPI_INT, &request)); }},
        {false, [&] { return read_back(MPI_File_read_at(fh, 0, in.data(), 2, MPI_INT, ignore), 2); }},
        {false, [&] { return MPI_File_get_size(fh, &size); }},
        {true, [&] { return MPI_File_close(&fh); }},
        {false, [&] { return rank == 0 ? MPI_File_delete(path.c_str(), MPI_INFO_NULL) : MPI_SUCCESS; }}};
    for (const auto& [collective, step] : steps) {
      const int code = step();
      int failures = code != MPI_SUCCESS;
      MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
      was_collective = collective && ranks > 1;
      if (failures == 0) continue;
      if (fh != MPI_FILE_NULL) MPI_File_close(&fh);
      return code;
    }
    return MPI_SUCCESS;
  }

  void live_well() {
    bool was_collective = false;
    const int code = live(was_collective);
    EXPECT_EQ(code, MPI_SUCCESS) << text_of(code);
  }

  std::vector<int> out;
  std::vector<int> in;
};

TEST_F(FileFaults, EachSystemCallFailsInTurn) {
  const std::pair<int, int> faults[] = {{ENOSPC, MPI_ERR_NO_SPACE},
                                        {EDQUOT, MPI_ERR_QUOTA},
                                        {EIO, MPI_ERR_IO},
                                        {EACCES, MPI_ERR_ACCESS},
                                        {EROFS, MPI_ERR_READ_ONLY}};
  interception.is_nfs = true;
  std::set<std::string_view> failed;
  for (const int victim : std::set{0, ranks / 2}) {
    for (int turn = 0, struck = 1; struck != 0; ++turn) {
      const auto [reason, error_class] = faults[turn % std::size(faults)];
      struck = 0;
      interception.hook = [&, left = turn, reason = reason](SystemCall& call) mutable {
        if (rank != victim || call.name == "unlock" || left-- != 0) return 0;
        struck = 1;
        failed.insert(call.name);
        return reason;
      };
      bool was_collective = false;
      const int code = live(was_collective);
      MPI_Bcast(&struck, 1, MPI_INT, victim, MPI_COMM_WORLD);
      const bool hears = struck != 0 && (rank == victim || was_collective);
      ASSERT_EQ(class_of(code), hears ? error_class : MPI_SUCCESS)
          << "turn " << turn << " of rank " << victim;
      const std::string cause = path + ": " + std::strerror(reason);
      EXPECT_TRUE(!hears || text_of(code).find(cause) != std::string::npos) << text_of(code);
    }
  }
  const std::set<std::string_view> all = {"open",  "fstat",  "fstatfs", "ftruncate", "posix_fallocate",
                                          "lock",  "pwrite", "pread",   "fsync",     "close",
                                          "unlink"};
  EXPECT_TRUE(rank != 0 || failed == all);
}

TEST_F(FileFaults, ShortAndInterruptedCallsAreContinued) {
  interception.is_nfs = true;
  interception.hook = [interrupt = false](SystemCall& call) mutable {
    call.bytes = std::min<std::size_t>(call.bytes, 3);
    interrupt = !interrupt;
    return interrupt ? EINTR : 0;
  };
  live_well();
}

TEST_F(FileFaults, CloseSyncsWhatWasWritten) {
  ASSERT_EQ(try_open(MPI_MODE_CREATE | MPI_MODE_WRONLY), MPI_SUCCESS);
  if (rank == ranks - 1) MPI_File_write(fh, "a", 1, MPI_CHAR, MPI_STATUS_IGNORE);
  interception.hook = [](SystemCall& call) { return call.name == "fsync" ? EDQUOT : 0; };
  EXPECT_CLASS(MPI_File_close(&fh), MPI_ERR_QUOTA);
  EXPECT_EQ(fh, MPI_FILE_NULL);
}

TEST_F(FileFaults, NoHoleIsWrittenAndNoLockTaken) {
  open(MPI_MODE_CREATE | MPI_MODE_RDWR, small_domains());
  deal_ints(ranks + 1);
  long written = 0;
  interception.hook = [&](SystemCall& call) {
    EXPECT_EQ(call.name, "pwrite");
    written += static_cast<long>(call.bytes);
    return 0;
  };
  MPI_File_write_all(fh, out.data(), ints_per_rank, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_write(fh, out.data(), ints_per_rank, MPI_INT, MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, &written, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_EQ(written, 2L * ints_per_rank * ranks * 4);
}

TEST_F(FileFaults, OnlyAggregatorsWriteAndInWholeStripes) {
  open(MPI_MODE_CREATE | MPI_MODE_RDWR, small_domains());
  deal_ints(ranks);
  int writes = 0;
  interception.hook = [&](SystemCall& call) {
    writes = 1;
    EXPECT_TRUE(call.offset % 16 == 0 && call.bytes % 16 == 0 && (ranks == 1 || call.bytes <= 32U * ranks));
    return 0;
  };
  MPI_File_write_all(fh, out.data(), ints_per_rank, MPI_INT, MPI_STATUS_IGNORE);
  int writers = 0;
  MPI_Allreduce(&writes, &writers, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_EQ(writers, std::min(ranks, 2));

  // These have holes, but do not interleave.
  writes = 0;
  interception.hook = [&](SystemCall&) { return ++writes, 0; };
  set_view(rank * 100, MPI_INT, resized(MPI_INT, 8));
  MPI_File_write_all(fh, out.data(), 3, MPI_INT, MPI_STATUS_IGNORE);
  EXPECT_EQ(writes, 3);
}

TEST_F(FileFaults, AllRanksLockWholePagesIfOneIsOnNfs) {
  interception.is_nfs = rank == ranks - 1;
  interception.hook = [held = SystemCall{}](SystemCall& call) mutable {
    const std::size_t page = getpagesize();
    if (call.name == "lock" || call.name == "unlock") held = call;
    EXPECT_TRUE(held.offset % page == 0 && held.bytes % page == 0);
    if (call.name == "pread" || call.name == "pwrite") {
      EXPECT_TRUE(held.name == "lock" && held.offset <= call.offset &&
                  call.offset + call.bytes <= held.offset + held.bytes);
    }
    return 0;
  };
  live_well();
}

// Rank 0's write ends only when the last rank has sent it a message and put to its window.
TEST_F(FileFaults, ASlowDiskHoldsUpNoMessageAndNoWindow) {
  if (ranks == 1) GTEST_SKIP();
  open();
  std::atomic<int> released = 0;
  std::atomic<bool> entered = false;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(&released, sizeof released, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  interception.hook = [&](SystemCall&) {
    store({1});
    while (released == 0) usleep(500);
    entered = true;
    return 0;
  };
  std::vector<char> message(1 << 20);
  const int count = static_cast<int>(message.size());
  if (rank == 0) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(message.data(), count, MPI_CHAR, ranks - 1, 0, MPI_COMM_WORLD, &request);
    MPI_File_write(fh, "a", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    EXPECT_TRUE(entered);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else if (rank == ranks - 1) {
    while (contents().empty()) usleep(500);
    MPI_Ssend(message.data(), count, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(&ranks, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
  }
  MPI_Win_free(&window);
}

}  // namespace
}  // namespace weft::test
