// What an MPI_File stands for, and how its entry points are guarded.
#pragma once

#include <string>

#include "api/mpi/comm/comm.hpp"
#include "api/mpi/entry.hpp"
#include "api/mpi/file/representation.hpp"
#include "io/file.hpp"

namespace weft::mpi {

struct File : ErrorScope {
  File(const Comm& comm, ContextId context, const char* filename, int amode);

  // MPI_MODE_SEQUENTIAL leaves a file only its shared pointer.
  void require_random_access() const;
  // Its hints, with those of `info` over them.
  io::Hints hints_with(MPI_Info info) const;
  // The bytes of that many etypes.
  std::uint64_t position_of(const char* name, MPI_Offset offset) const;

  const int amode;
  io::File file;
  Ref<const Type> etype;
  Ref<const Type> filetype;
  const Representation* representation;
  Ref<io::Access> split;             // the split collective that has begun
  const char* split_call = nullptr;  // and the call that began it
};

inline constinit HandleTable<File, MPI_File> files{{MPI_ERR_FILE, "fh", "file", "MPI_FILE_NULL"}};

// It holds the handler of MPI_FILE_NULL, which hears of errors with no open file, and which new files get.
ErrorScope& null_file();
MpiError as_file_error(const std::exception& error);

// Like guarded(), where `body` looks up the file itself, if there is one.
template <class Body>
int guarded_by_file(MPI_File fh, Body&& body, CallName call = {}) {
  const Engine::Call held(engine_for(call), call.text);
  const Ref<File> file = files.find(fh);  // the call may close it
  try {
    body();
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    return report(as_file_error(error), file ? file.get() : &null_file(), call.text);
  }
}

template <class Body>
int guarded_file(MPI_File fh, Body&& body, CallName call = {}) {
  const auto on_file = [&] { body(files.get(fh)); };
  return guarded_by_file(fh, on_file, call);
}

}  // namespace weft::mpi
