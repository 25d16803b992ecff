// MPI's files. Each rank moves the row's size, and the time is that of the slowest.
#include <unistd.h>

#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

#include "trial.hpp"

namespace bench {
namespace {

enum class Action { read, overwrite, write_new };

class ScratchFile {
 public:
  explicit ScratchFile(const Trial& trial) {
    int job = getpid();
    MPI_Bcast(&job, 1, MPI_INT, 0, MPI_COMM_WORLD);
    path_ = trial.directory() + "/weft-bench." + std::to_string(job);
    check(MPI_File_open(MPI_COMM_WORLD, path_.c_str(),
                        MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                        MPI_INFO_NULL, &handle));
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    if (std::uncaught_exceptions() == 0) {
      MPI_File_close(&handle);
    } else {
      unlink(path_.c_str());
    }
  }

  void check(int code) const {
    if (code == MPI_SUCCESS) return;
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, text, &length);
    throw std::runtime_error(text + std::string("; --directory says where files go"));
  }

  MPI_File handle = MPI_FILE_NULL;

 private:
  std::string path_;
};

// A square of doubles, about as large as the row's size on each rank, dealt out in squares of `block` over a
// grid of the ranks, as ScaLAPACK does.
MPI_Datatype block_cyclic(const Trial& trial, int block) {
  int grid[2] = {};
  MPI_Dims_create(trial.ranks, 2, grid);
  std::swap(grid[0], grid[1]);
  const std::size_t blocks = trial.bytes / sizeof(double) / block / block;
  std::size_t rows = 1;
  while (blocks % (2 * rows) == 0 && 4 * rows * rows <= blocks) rows *= 2;
  const int sizes[] = {static_cast<int>(rows) * block * grid[0],
                       static_cast<int>(blocks / rows) * block * grid[1]};
  const int cyclic[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC}, blocking[] = {block, block};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_darray(trial.ranks, trial.rank, 2, sizes, cyclic, blocking, grid, MPI_ORDER_C, MPI_DOUBLE,
                         &type);
  MPI_Type_commit(&type);
  return type;
}

// With no `block`, each rank has one stretch of the file.
void time_file(Trial& trial, Action action, bool collective, int block = 0) {
  const ScratchFile file(trial);
  const Buffer out(trial.bytes, trial.rank), in(trial.bytes);
  const int count = trial.count() / static_cast<int>(sizeof(double));
  MPI_Datatype filetype = block != 0 ? block_cyclic(trial, block) : MPI_DOUBLE;
  const auto start = static_cast<MPI_Offset>(block != 0 ? 0 : trial.rank * trial.bytes);
  file.check(MPI_File_set_view(file.handle, start, MPI_DOUBLE, filetype, "native", MPI_INFO_NULL));
  if (block != 0) MPI_Type_free(&filetype);
  const auto write = [&] {
    file.check((collective ? MPI_File_write_at_all : MPI_File_write_at)(file.handle, 0, out.data(), count,
                                                                        MPI_DOUBLE, MPI_STATUS_IGNORE));
  };
  const auto read = [&](bool together) {
    file.check((together ? MPI_File_read_at_all : MPI_File_read_at)(file.handle, 0, in.data(), count,
                                                                    MPI_DOUBLE, MPI_STATUS_IGNORE));
  };
  const auto empty = [&] {
    MPI_Barrier(MPI_COMM_WORLD);
    file.check(MPI_File_set_size(file.handle, 0));
    MPI_Barrier(MPI_COMM_WORLD);
  };

  if (action == Action::read) {
    write();
    file.check(MPI_File_sync(file.handle));
    trial.time(Trial::Who::all, 1, [&] { read(collective); });
  } else {
    trial.time(Trial::Who::all, 1, [&] {
      if (action == Action::write_new) trial.untimed(empty);
      write();
    });
    read(false);
  }
  trial.expect(in.holds(trial.rank));
}

// clang-format off
[[maybe_unused]] const bool has_file_rows = add_suite({{
    {"file-write", "MPI_File_write_at of one stretch from each rank, over old data",
     [](Trial& t) { time_file(t, Action::overwrite, false); }, {32 * mib}, 8},
    {"file-write-all", "the same with MPI_File_write_at_all",
     [](Trial& t) { time_file(t, Action::overwrite, true); }, {32 * mib}, 8},
    {"file-write-new", "the same to an empty file",
     [](Trial& t) { time_file(t, Action::write_new, true); }, {32 * mib}, 8},
    {"file-read", "MPI_File_read_at of one stretch to each rank",
     [](Trial& t) { time_file(t, Action::read, false); }, {32 * mib}, 8},
    {"file-read-all", "the same with MPI_File_read_at_all",
     [](Trial& t) { time_file(t, Action::read, true); }, {32 * mib}, 8},
    {"file-write-cyclic", "MPI_File_write_at_all of a matrix dealt out in blocks of 32 by 32 doubles",
     [](Trial& t) { time_file(t, Action::overwrite, true, 32); }, {32 * mib}, 8 * kib},
    {"file-write-cyclic-fine", "the same in blocks of 4 by 4",
     [](Trial& t) { time_file(t, Action::overwrite, true, 4); }, {mib}, 8 * kib},
    {"file-write-cyclic-new", "blocks of 32 by 32, to an empty file",
     [](Trial& t) { time_file(t, Action::write_new, true, 32); }, {32 * mib}, 8 * kib},
    {"file-read-cyclic", "MPI_File_read_at_all of blocks of 32 by 32",
     [](Trial& t) { time_file(t, Action::read, true, 32); }, {32 * mib}, 8 * kib},
}});
// clang-format on

}  // namespace
}  // namespace bench
