#pragma once

#include <gtest/gtest.h>
#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/mpi_errors.hpp"

#define EXPECT_CLASS(call, expected) EXPECT_EQ(weft::test::class_of(call), expected)

namespace weft::test {

using FileBytes = std::vector<unsigned char>;
using HintList = std::vector<std::pair<std::string, std::string>>;

inline MPI_Info info_with(const HintList& hints) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  for (const auto& [key, value] : hints) MPI_Info_set(info, key.c_str(), value.c_str());
  return info;
}

inline int count_in(const MPI_Status& status, MPI_Datatype type) {
  int count = -1;
  MPI_Get_elements(&status, type, &count);
  return count;
}

// Gives each test a path that all ranks share, in TEST_DIRECTORY or /tmp.
class ScratchFile : public testing::Test {
 protected:
  ScratchFile() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int job = getpid();
    MPI_Bcast(&job, 1, MPI_INT, 0, MPI_COMM_WORLD);
    const char* directory = std::getenv("TEST_DIRECTORY");
    path = std::string(directory ? directory : "/tmp") + "/weft-file-test-" + std::to_string(job);
  }
  ~ScratchFile() override {
    if (fh != MPI_FILE_NULL) MPI_File_close(&fh);
    for (MPI_Datatype& type : made_) MPI_Type_free(&type);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) unlink(path.c_str());
  }

  int try_open(int amode, const HintList& hints = {}, MPI_Comm comm = MPI_COMM_WORLD) {
    MPI_Info info = info_with(hints);
    const int code = MPI_File_open(comm, path.c_str(), amode, info, &fh);
    MPI_Info_free(&info);
    return code;
  }
  void open(int amode = MPI_MODE_CREATE | MPI_MODE_RDWR, HintList hints = {},
            MPI_Comm comm = MPI_COMM_WORLD) {
    hints.insert(hints.begin(), {"weft_sync_on_close", "false"});
    const int code = try_open(amode, hints, comm);
    ASSERT_EQ(code, MPI_SUCCESS) << text_of(code);
  }

  // Commits a type, and frees it after the test.
  MPI_Datatype keep(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return made_.emplace_back(type);
  }
  MPI_Datatype resized(MPI_Datatype item, MPI_Aint extent) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_resized(item, 0, extent, &type);
    return keep(type);
  }
  MPI_Datatype indexed(const std::vector<int>& lengths, const std::vector<int>& places, MPI_Datatype item) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_indexed(static_cast<int>(lengths.size()), lengths.data(), places.data(), item, &type);
    return keep(type);
  }
  int set_view(MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype, const char* datarep = "native") {
    return MPI_File_set_view(fh, disp, etype, filetype, datarep, MPI_INFO_NULL);
  }
  // Each rank sees one int of every `period`.
  void deal_ints(int period) {
    ASSERT_EQ(set_view(rank * sizeof(int), MPI_INT, resized(MPI_INT, period * sizeof(int))), MPI_SUCCESS);
  }

  // These two go round the library.
  FileBytes contents() const {
    FileBytes bytes;
    std::FILE* file = std::fopen(path.c_str(), "rb");
    if (!file) return bytes;
    unsigned char piece[4096];
    while (const std::size_t size = std::fread(piece, 1, sizeof piece, file))
      bytes.insert(bytes.end(), piece, piece + size);
    std::fclose(file);
    return bytes;
  }
  void store(const FileBytes& bytes) const {
    std::FILE* file = std::fopen(path.c_str(), "wb");
    ASSERT_TRUE(file);
    if (!bytes.empty()) std::fwrite(bytes.data(), 1, bytes.size(), file);
    std::fclose(file);
  }

  int rank = 0;
  int ranks = 0;
  std::string path;
  MPI_File fh = MPI_FILE_NULL;

 private:
  std::vector<MPI_Datatype> made_;
};

}  // namespace weft::test
