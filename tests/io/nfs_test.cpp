// For ranks that reach TEST_DIRECTORY through different NFS clients, each with a cache of its own.
#include <fcntl.h>

#include "tests/io/scratch_file.hpp"

namespace weft::test {
namespace {

constexpr int ints_in_file = 3000;

class NfsClients : public ScratchFile {
 protected:
  NfsClients() {
    if (rank == 0) store(FileBytes(ints_in_file * sizeof(int)));
    MPI_Barrier(MPI_COMM_WORLD);
  }

  void sync_barrier_sync() {
    EXPECT_EQ(MPI_File_sync(fh), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT_EQ(MPI_File_sync(fh), MPI_SUCCESS);
  }
  std::vector<int> read_whole() {
    std::vector<int> values(ints_in_file);
    set_view(0, MPI_INT, MPI_INT);
    EXPECT_EQ(MPI_File_read_at(fh, 0, values.data(), ints_in_file, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
    return values;
  }
};

// The other tests would prove nothing in a lab where this did not happen.
TEST_F(NfsClients, LoseEachOthersPlainWrites) {
  const int fd = ::open(path.c_str(), O_RDWR);
  char page[4096];
  ASSERT_EQ(pread(fd, page, sizeof page, 0), std::ssize(page));
  for (int turn = 0; turn < ranks; ++turn) {
    MPI_Barrier(MPI_COMM_WORLD);
    ASSERT_TRUE(turn != rank || pwrite(fd, "x", 1, rank) == 1);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  close(fd);
  MPI_Barrier(MPI_COMM_WORLD);
  const FileBytes bytes = contents();
  EXPECT_NE(FileBytes(bytes.begin(), bytes.begin() + ranks), FileBytes(ranks, 'x'));
}

TEST_F(NfsClients, KeepEachOthersWritesWithinAPage) {
  constexpr int run = 50;
  // The two aggregators' domains meet inside pages.
  open(MPI_MODE_RDWR, {{"cb_nodes", "2"}, {"cb_buffer_size", "1000"}, {"striping_unit", "1000"}});
  int turn = 0;
  for (const auto write : {MPI_File_write, MPI_File_write_all}) {
    read_whole();
    const std::vector<int> mine(ints_in_file / ranks, ++turn * 100 + rank);
    set_view(rank * run * sizeof(int), MPI_INT,
             resized(indexed({run}, {0}, MPI_INT), ranks * run * sizeof(int)));
    EXPECT_EQ(write(fh, mine.data(), ints_in_file / ranks, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
    sync_barrier_sync();
    const std::vector<int> all = read_whole();
    for (int i = 0; i < ints_in_file; ++i) ASSERT_EQ(all[i], turn * 100 + i / run % ranks) << "at " << i;
  }
}

TEST_F(NfsClients, SeeAWriteAtOnceInAtomicMode) {
  open(MPI_MODE_RDWR);
  MPI_File_set_atomicity(fh, 1);
  for (int turn = 1; turn <= 6; ++turn) {
    const MPI_Offset end = (ints_in_file + turn) * sizeof(int);
    if (turn % ranks == rank) MPI_File_write_at(fh, end - 4, &turn, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    int seen = 0;
    MPI_Offset size = 0;
    MPI_File_get_size(fh, &size);
    MPI_File_read_at(fh, end - 4, &seen, 1, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT_EQ(std::pair(seen, size), std::pair(turn, end));
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

TEST_F(NfsClients, OpenANameThatWasMissingAMomentAgo) {
  if (rank == 0) unlink(path.c_str());
  path += "-new";
  EXPECT_NE(access(path.c_str(), F_OK), 0);
  EXPECT_EQ(try_open(MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY), MPI_SUCCESS);
}

}  // namespace
}  // namespace weft::test
