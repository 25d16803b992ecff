// What the random accesses leave out: modes, pointers, sizes, hints, errors, and things done at the same
// time.
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <thread>

#include "tests/io/scratch_file.hpp"

namespace weft::test {
namespace {

constexpr int create_rdwr = MPI_MODE_CREATE | MPI_MODE_RDWR;

class Files : public ScratchFile {
 protected:
  MPI_Offset ask(int (*query)(MPI_File, MPI_Offset*)) const {
    MPI_Offset answer = -1;
    EXPECT_EQ(query(fh, &answer), MPI_SUCCESS);
    return answer;
  }
  std::string hint(const char* key) const {
    MPI_Info info = MPI_INFO_NULL;
    MPI_File_get_info(fh, &info);
    char value[MPI_MAX_INFO_VAL] = "";
    int length = sizeof value, found = 0;
    MPI_Info_get_string(info, key, &length, value, &found);
    MPI_Info_free(&info);
    return value;
  }
  void store_first(const FileBytes& bytes) const {
    if (rank == 0) store(bytes);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Datatype pair_of(MPI_Datatype first, MPI_Aint distance, MPI_Datatype second) {
    const int lengths[] = {1, 1};
    const MPI_Aint places[] = {0, distance};
    const MPI_Datatype members[] = {first, second};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(2, lengths, places, members, &type);
    return keep(type);
  }
};

TEST_F(Files, OpenGivesEveryRankTheSameVerdict) {
  const int missing = try_open(MPI_MODE_RDONLY);
  EXPECT_CLASS(missing, MPI_ERR_NO_SUCH_FILE);
  EXPECT_NE(text_of(missing).find(path + ": No such file or directory"), std::string::npos);
  EXPECT_EQ(fh, MPI_FILE_NULL);
  for (const int amode : {0, MPI_MODE_RDONLY | MPI_MODE_RDWR, MPI_MODE_RDONLY | MPI_MODE_CREATE,
                          MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL, MPI_MODE_RDWR | 1 << 20})
    EXPECT_CLASS(try_open(rank == ranks - 1 ? amode : create_rdwr), MPI_ERR_AMODE);
  if (ranks > 1) {
    EXPECT_CLASS(try_open(rank == 0 ? create_rdwr : MPI_MODE_RDWR), MPI_ERR_NOT_SAME);
  }
  open(create_rdwr | MPI_MODE_EXCL);
  MPI_File_close(&fh);
  EXPECT_CLASS(try_open(create_rdwr | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS);
  for (const std::string& name : {std::string("/"), std::string(), path + "/below", std::string(5000, 'x')})
    EXPECT_CLASS(MPI_File_open(MPI_COMM_WORLD, name.c_str(), MPI_MODE_RDONLY, MPI_INFO_NULL, &fh),
                 MPI_ERR_BAD_FILE);
  EXPECT_CLASS(MPI_File_sync(fh), MPI_ERR_FILE);
}

TEST_F(Files, TakeAPrefixAndAreDeleted) {
  for (const std::string prefix : {"ufs:", "nfs:", "lustre:"}) {
    ASSERT_EQ(MPI_File_open(MPI_COMM_WORLD, (prefix + path).c_str(), create_rdwr | MPI_MODE_DELETE_ON_CLOSE,
                            MPI_INFO_NULL, &fh),
              MPI_SUCCESS);
    EXPECT_EQ(access(path.c_str(), F_OK), 0);
    EXPECT_EQ(MPI_File_close(&fh), MPI_SUCCESS);
    EXPECT_CLASS(MPI_File_delete((prefix + path).c_str(), MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
  }
}

TEST_F(Files, RefuseWhatTheirModeForbids) {
  char byte = 0;
  open(MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
  EXPECT_CLASS(MPI_File_read_shared(fh, &byte, 1, MPI_BYTE, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
  EXPECT_CLASS(MPI_File_write_at(fh, 0, &byte, 1, MPI_BYTE, MPI_STATUS_IGNORE),
               MPI_ERR_UNSUPPORTED_OPERATION);
  EXPECT_CLASS(set_view(0, MPI_INT, MPI_INT), MPI_ERR_ARG);
  MPI_File_write_ordered(fh, "abc", 3, MPI_CHAR, MPI_STATUS_IGNORE);
  EXPECT_EQ(set_view(MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT), MPI_SUCCESS);
  MPI_Offset offset = 0;
  MPI_File_get_byte_offset(fh, 1, &offset);
  EXPECT_EQ(offset, 3 * ranks + 4);
  MPI_File_close(&fh);
  open(MPI_MODE_RDONLY | MPI_MODE_APPEND);
  EXPECT_EQ(ask(MPI_File_get_position), 3 * ranks);
  EXPECT_EQ(ask(MPI_File_get_position_shared), 3 * ranks);
  EXPECT_CLASS(MPI_File_write_all(fh, &byte, 1, MPI_BYTE, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY);
  EXPECT_CLASS(MPI_File_set_size(fh, 0), MPI_ERR_READ_ONLY);
}

TEST_F(Files, GrowAndShrink) {
  store_first(FileBytes(10, 7));
  open();
  MPI_File_preallocate(fh, 5);
  EXPECT_EQ(ask(MPI_File_get_size), 10);
  MPI_File_preallocate(fh, 5000);
  EXPECT_EQ(ask(MPI_File_get_size), 5000);
  MPI_File_set_size(fh, 3);
  EXPECT_EQ(ask(MPI_File_get_size), 3);
  EXPECT_EQ(contents(), FileBytes(3, 7));
  EXPECT_CLASS(MPI_File_set_size(fh, rank == 0 ? -1 : 1), MPI_ERR_ARG);
  EXPECT_CLASS(MPI_File_set_size(fh, rank), ranks > 1 ? MPI_ERR_NOT_SAME : MPI_SUCCESS);
}

TEST_F(Files, TellTheHintsInUse) {
  open(create_rdwr, {{"cb_nodes", "2"}, {"cb_buffer_size", "-4"}, {"colour", "red"}, {"file_perm", "0600"}});
  EXPECT_EQ(hint("cb_nodes"), ranks > 1 ? "2" : "1");
  EXPECT_EQ(hint("cb_buffer_size"), std::to_string(4 << 20));
  EXPECT_EQ(hint("colour"), "");
  EXPECT_EQ(hint("filename"), path);
  struct stat status {};
  stat(path.c_str(), &status);
  EXPECT_EQ(status.st_mode & 0777, 0600U);
  MPI_Info info = info_with({{"romio_cb_write", rank == 0 ? "disable" : "enable"}});
  MPI_File_set_info(fh, info);
  MPI_Info_free(&info);
  EXPECT_EQ(hint("romio_cb_write"), "disable");
}

MPI_File heard_on;
void hear(MPI_File* file, int*, ...) { heard_on = *file; }
void forgive(MPI_File*, int* code, ...) { *code = MPI_SUCCESS; }

TEST_F(Files, InheritTheHandlerOfTheNullFile) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_File_get_errhandler(MPI_FILE_NULL, &handler);
  EXPECT_EQ(handler, MPI_ERRORS_RETURN);
  MPI_File_create_errhandler(hear, &handler);
  MPI_File_set_errhandler(MPI_FILE_NULL, handler);
  MPI_Errhandler_free(&handler);
  EXPECT_CLASS(try_open(MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
  EXPECT_EQ(heard_on, MPI_FILE_NULL);
  open();
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
  EXPECT_CLASS(MPI_File_seek(fh, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
  EXPECT_EQ(heard_on, fh);
  EXPECT_EQ(MPI_File_f2c(MPI_File_c2f(fh)), fh);
  MPI_File_create_errhandler(forgive, &handler);
  MPI_File_set_errhandler(fh, handler);
  MPI_Errhandler_free(&handler);
  EXPECT_EQ(MPI_File_seek(fh, -1, MPI_SEEK_CUR), MPI_SUCCESS);
}

TEST_F(Files, RefuseViewsThatGoBackwards) {
  MPI_Datatype overlapping = indexed({3, 1}, {0, 1}, MPI_INT);
  store_first({0, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0});
  open();
  for (MPI_Datatype type :
       {indexed({1, 1}, {3, 0}, MPI_INT), indexed({1}, {-1}, MPI_INT), resized(MPI_INT, -4), overlapping}) {
    const int code = set_view(0, MPI_INT, rank == ranks - 1 ? type : MPI_INT);
    EXPECT_CLASS(code, MPI_ERR_IO);
    EXPECT_NE(text_of(code).find(path), std::string::npos);
  }
  EXPECT_CLASS(set_view(0, MPI_INT, MPI_SHORT), MPI_ERR_ARG);
  EXPECT_CLASS(set_view(0, MPI_INT, MPI_INT, "unheard of"), MPI_ERR_UNSUPPORTED_DATAREP);
  std::vector<int> values(4);
  ASSERT_EQ(set_view(0, MPI_INT, resized(indexed({1, 1}, {0, 2}, MPI_INT), 4)), MPI_SUCCESS);
  EXPECT_EQ(MPI_File_read_at(fh, 0, values.data(), 2, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
  EXPECT_CLASS(MPI_File_read_at(fh, 0, values.data(), 3, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_IO);
  MPI_File_close(&fh);
  open(MPI_MODE_RDONLY);
  ASSERT_EQ(set_view(0, MPI_INT, overlapping), MPI_SUCCESS);
  MPI_File_read_all(fh, values.data(), 4, MPI_INT, MPI_STATUS_IGNORE);
  EXPECT_EQ(values, (std::vector{0, 1, 2, 1}));
}

TEST_F(Files, LetOtherRanksGoOnWhenOneHasBadArguments) {
  open();
  deal_ints(ranks);
  const int values[] = {1, 2};
  const bool bad = rank == ranks - 1;
  MPIO_Request request = MPI_REQUEST_NULL;
  EXPECT_CLASS(MPI_File_write_all(fh, values, bad ? -1 : 2, MPI_INT, MPI_STATUS_IGNORE),
               bad ? MPI_ERR_COUNT : 0);
  EXPECT_CLASS(MPI_File_iwrite_at_all(fh, bad ? -1 : 0, values, 2, MPI_INT, &request), bad ? MPI_ERR_ARG : 0);
  EXPECT_EQ(MPIO_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
  EXPECT_CLASS(MPI_File_write_all(fh, values, bad ? 1 : 2, MPI_SHORT, MPI_STATUS_IGNORE),
               bad ? MPI_ERR_TYPE : 0);
  EXPECT_CLASS(MPI_File_write_at(fh, INT64_MAX / 4, values, 2, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ARG);
  EXPECT_CLASS(MPI_File_write_all_end(fh, values, MPI_STATUS_IGNORE), MPI_ERR_IO);
}

TEST_F(Files, SeekInTheirView) {
  store_first(FileBytes(4 * 7 + 1, 1));
  open();
  set_view(4, MPI_INT, resized(MPI_INT, 12));
  MPI_File_seek(fh, -1, MPI_SEEK_END);
  EXPECT_EQ(ask(MPI_File_get_position), 2);
  MPI_File_seek(fh, 5, MPI_SEEK_CUR);
  EXPECT_EQ(ask(MPI_File_get_position), 7);
  MPI_File_seek_shared(fh, 1, MPI_SEEK_END);
  MPI_File_seek_shared(fh, -2, MPI_SEEK_CUR);
  EXPECT_CLASS(MPI_File_seek_shared(fh, -3, MPI_SEEK_CUR), MPI_ERR_ARG);
  EXPECT_EQ(ask(MPI_File_get_position_shared), 2);

  MPI_Offset disp = 0;
  MPI_Datatype etype = MPI_DATATYPE_NULL, filetype = MPI_DATATYPE_NULL;
  MPI_Aint lb = 0, extent = 0;
  char datarep[MPI_MAX_DATAREP_STRING];
  MPI_File_get_view(fh, &disp, &etype, &filetype, datarep);
  MPI_Type_get_extent(keep(filetype), &lb, &extent);
  EXPECT_EQ(std::tuple(disp, etype, extent, std::string(datarep)), std::tuple(4, MPI_INT, 12, "native"));
}

// The view has 2^45 blocks, and the data lies far apart in a sparse file.
TEST_F(Files, ReachFarThroughAHugeView) {
  MPI_Datatype type = resized(MPI_INT, 4 * ranks);
  for (int level = 0; level < 3; ++level) {
    MPI_Type_vector(1 << 15, 1, 2, type, &type);
    keep(type);
  }
  open();
  ASSERT_EQ(set_view(4 * rank, MPI_INT, type), MPI_SUCCESS);
  ASSERT_EQ(set_view(4 * rank, MPI_INT, resized(MPI_INT, MPI_Aint{5} << 30)), MPI_SUCCESS);
  const std::vector out = {rank, rank + 1, rank + 2};
  std::vector in(4, -1);
  MPI_Status status;
  EXPECT_EQ(MPI_File_write_all(fh, out.data(), 3, MPI_INT, &status), MPI_SUCCESS);
  EXPECT_EQ(ask(MPI_File_get_size), (MPI_Offset{10} << 30) + 4 * ranks);
  MPI_File_read_at_all(fh, 0, in.data(), 4, MPI_INT, &status);
  EXPECT_EQ(count_in(status, MPI_INT), 3);
  EXPECT_EQ(in, (std::vector{rank, rank + 1, rank + 2, -1}));
}

// There are more runs of blocks than one round takes, and more scattered data than is staged at once.
TEST_F(Files, TakeALongAccessInPieces) {
  const int tiles = 80000 / ranks;
  FileBytes out(6 * tiles), in(out.size());
  for (std::size_t i = 0; i < out.size(); i += 2) out[i] = i % 251 + rank;
  MPI_Datatype every_second = resized(MPI_BYTE, 2);
  open();
  set_view(0, MPI_BYTE, resized(indexed({1, 2}, {rank, ranks + 1 + 2 * rank}, MPI_BYTE), 3 * ranks + 1));
  if (ranks > 1) {
    MPI_File_write_at_all(fh, 0, out.data(), 3 * tiles, every_second, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(fh, 0, in.data(), 3 * tiles, every_second, MPI_STATUS_IGNORE);
    EXPECT_TRUE(in == out);
  }
  set_view(0, MPI_BYTE, MPI_BYTE);
  if (rank != 0) return;
  constexpr int count = (1 << 20) + 99;
  out.assign(2 * count, 0);
  in.assign(out.size(), 0);
  for (std::size_t i = 0; i < out.size(); i += 2) out[i] = i % 251;
  MPI_File_write_at(fh, 0, out.data(), count, every_second, MPI_STATUS_IGNORE);
  MPI_File_read_at(fh, 0, in.data(), count, every_second, MPI_STATUS_IGNORE);
  EXPECT_TRUE(in == out);
}

TEST_F(Files, HoldStructsInExternal32) {
  struct Record {
    char letter;
    long number;
  } record{'a', -2};
  MPI_Datatype in_memory = pair_of(MPI_CHAR, offsetof(Record, number), MPI_LONG);
  MPI_Datatype in_file = pair_of(MPI_CHAR, 1, MPI_LONG);
  open();
  set_view(0, in_file, in_file, "external32");
  MPI_Aint extent = 0;
  MPI_File_get_type_extent(fh, in_file, &extent);
  EXPECT_EQ(extent, 5);
  MPI_File_write_ordered(fh, &record, 1, in_memory, MPI_STATUS_IGNORE);
  record = {};
  MPI_File_read_at(fh, rank, &record, 1, in_memory, MPI_STATUS_IGNORE);
  EXPECT_EQ(record.number, -2);
  MPI_File_close(&fh);
  FileBytes expected;
  for (int i = 0; i < ranks; ++i) expected.insert(expected.end(), {'a', 0xff, 0xff, 0xff, 0xfe});
  EXPECT_EQ(contents(), expected);
}

TEST_F(Files, ReportAConversionThatFails) {
  static std::thread::id converter;
  const auto refuse = [](void*, MPI_Datatype, int, void*, MPI_Offset, void*) {
    converter = std::this_thread::get_id();
    return 1;
  };
  const auto four_bytes = [](MPI_Datatype, MPI_Aint* extent, void*) { return *extent = 4, 0; };
  EXPECT_EQ(MPI_Register_datarep("refusing", refuse, MPI_CONVERSION_FN_NULL, four_bytes, nullptr),
            MPI_SUCCESS);
  EXPECT_CLASS(MPI_Register_datarep("refusing", refuse, refuse, four_bytes, nullptr), MPI_ERR_DUP_DATAREP);
  open();
  set_view(4 * rank, MPI_INT, resized(MPI_INT, 4 * ranks), "refusing");
  int values[2] = {};
  MPI_Request request = MPI_REQUEST_NULL;
  EXPECT_EQ(MPI_File_write_all(fh, values, 2, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
  EXPECT_CLASS(MPI_File_read_at_all(fh, 0, values, 2, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_CONVERSION);
  MPI_File_iread_at_all(fh, 0, values, 2, MPI_INT, &request);
  EXPECT_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_CONVERSION);
  EXPECT_EQ(converter, std::this_thread::get_id());
}

// Rank 0, which holds the pointer, makes no call until the others have written.
TEST_F(Files, ShareAPointerWithNoCallFromItsHolder) {
  constexpr int records = 20;
  open();
  std::vector<std::thread> threads;
  for (int thread = 0; rank != 0 && thread < 2; ++thread) {
    threads.emplace_back([&] {
      const auto mark = static_cast<unsigned char>(rank);
      for (int i = 0; i < records / 2; ++i) MPI_File_write_shared(fh, &mark, 1, MPI_BYTE, MPI_STATUS_IGNORE);
    });
  }
  for (std::thread& thread : threads) thread.join();
  while (rank == 0 && std::ssize(contents()) < records * (ranks - 1)) usleep(1000);
  MPI_File_close(&fh);
  const FileBytes bytes = contents();
  for (int writer = 1; writer < ranks; ++writer)
    EXPECT_EQ(std::count(bytes.begin(), bytes.end(), writer), records);
}

TEST_F(Files, AdvanceWhileTheProgramComputes) {
  open(create_rdwr, {{"cb_buffer_size", "1024"}, {"striping_unit", "8"}});
  deal_ints(ranks);
  const std::vector<int> ones(300, 0x01010101);
  MPI_Request requests[3];
  for (MPI_Request& request : requests) {
    (&request == requests + 1 ? MPI_File_iwrite : MPI_File_iwrite_all)(fh, ones.data(), 300, MPI_INT,
                                                                       &request);
  }
  while (contents() != FileBytes(3 * 300 * sizeof(int) * ranks, 1)) usleep(2000);
  EXPECT_EQ(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
}

TEST_F(Files, DoNotKeepAnIndependentAccessBehindACollectiveOne) {
  open();
  MPI_Request requests[2];
  if (rank != 0) MPI_Barrier(MPI_COMM_WORLD);
  MPI_File_iwrite_at_all(fh, 0, "a", 1, MPI_CHAR, requests);
  MPI_File_iwrite_at(fh, 1, "b", 1, MPI_CHAR, requests + 1);
  MPI_Wait(requests + 1, MPI_STATUS_IGNORE);
  if (rank == 0) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  MPI_File_close(&fh);
  EXPECT_EQ(contents(), (FileBytes{'a', 'b'}));
}

TEST_F(Files, NeverShowPartOfAWriteInAtomicMode) {
  constexpr int count = 100;
  open(create_rdwr, {{"romio_ds_read", "disable"}});
  set_view(0, MPI_INT, resized(MPI_INT, 8));
  MPI_File_set_atomicity(fh, 1);
  for (int turn = 0; turn < 12; ++turn) {
    std::vector<int> values(count, turn * ranks + rank);
    (turn % 4 == 0 ? MPI_File_write_at_all : MPI_File_write_at)(fh, 0, values.data(), count, MPI_INT,
                                                                MPI_STATUS_IGNORE);
    MPI_File_read_at(fh, 0, values.data(), count, MPI_INT, MPI_STATUS_IGNORE);
    ASSERT_EQ(values, std::vector(count, values[0]));
  }
}

}  // namespace
}  // namespace weft::test
