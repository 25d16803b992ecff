// Reads and writes, in all their forms.
#include <cstring>

#include "api/mpi/file/file.hpp"
#include "api/mpi/request.hpp"
#include "api/mpi/status.hpp"

namespace weft::mpi {
namespace {

// Where in the view an access starts, and who takes part.
enum class Placing : std::uint8_t { at, at_all, individual, all, shared, ordered };

struct FileArguments {
  io::Direction direction;
  Placing placing;
  MPI_Offset offset;
  const void* buf;
  MPI_Count count;
  MPI_Datatype datatype;
};

io::Stream stream_of(const File& found, const FileArguments& given) {
  const char* path = found.name.c_str();
  if (given.direction == io::Direction::write && !found.file.mode().writable)
    fail(MPI_ERR_READ_ONLY, "cannot write %s: it was opened with MPI_MODE_RDONLY", path);
  if (given.direction == io::Direction::read && !found.file.mode().readable)
    fail(MPI_ERR_ACCESS, "cannot read %s: it was opened with MPI_MODE_WRONLY", path);
  const Buffer data = buffer_of(given.buf, given.count, given.datatype);
  if (data.size == 0) return {};
  const Ref<Type> type = &types.get(given.datatype);
  io::Stream stream(data, found.representation->conversion(given.direction, given.buf, given.count, *type));
  if (stream.size() % found.file.view().etype_bytes() != 0) {
    fail(MPI_ERR_TYPE, "the data has %ju bytes, but must be made of the etypes of %s, which have %zu",
         uintmax_t{stream.size()}, path, found.file.view().etype_bytes());
  }
  return stream;
}

// Fills in an access and moves its pointer. `check` looks at the call's other arguments. Any error stays with
// the access, since other ranks may be waiting for this one.
template <class Check>
void describe_access(File& found, const FileArguments& given, io::Access& access, Check check) {
  using enum Placing;
  io::File& file = found.file;
  const Placing placing = given.placing;
  access.direction = given.direction;
  access.collective = placing == at_all || placing == all || placing == ordered;
  access.view = file.view();
  std::uint64_t position = 0;
  access.failure = io::attempt([&] {
    check();
    if (placing != shared && placing != ordered) found.require_random_access();
    if (placing == at || placing == at_all) position = found.position_of("offset", given.offset);
    access.stream = stream_of(found, given);
  });
  const std::uint64_t size = access.stream.size();
  if (placing == ordered) position = file.advance_in_order(size);
  if (access.failure) return;
  access.failure = io::attempt([&] {
    const bool own_pointer = placing == individual || placing == all;
    if (placing == shared && size != 0) position = file.advance_shared(size);
    access.range = access.view.range(own_pointer ? file.pointer : position, size, given.direction);
    if (own_pointer) file.pointer = access.range.end;
  });
}

void report_access(File& found, io::Access& access, MPI_Status* status) {
  if (access.stream.holds() && !access.failure)
    access.failure = io::attempt([&] { found.file.away([&] { access.stream.convert_held(); }); });
  if (status && status != MPI_STATUS_IGNORE)
    set_status_outcome(*status, access.failure ? 0 : access.stream.memory_bytes(), false);
  if (access.failure) std::rethrow_exception(access.failure);
}

template <class Check>
Ref<io::Access> start_access(File& found, const FileArguments& given, Check check) {
  auto access = make_ref<io::Access>();
  describe_access(found, given, *access, check);
  const std::exception_ptr failure = access->failure;
  if (!failure || access->collective) found.file.start(access);
  if (failure) std::rethrow_exception(failure);
  return access;
}

class FileRequest final : public Request {
 public:
  FileRequest(File& file, Ref<io::Access> access) : Request(&file), file_(file), access_(std::move(access)) {}

  bool done() override { return access_->done; }
  void outcome(MPI_Status& status) override {
    try {
      report_access(file_, *access_, &status);
    } catch (const io::FileError& error) {
      throw as_file_error(error);
    }
  }
  void cancel() override {}  // it is always too late
  WaitNote note() const override { return file_.file.note(access_->collective); }

 private:
  File& file_;
  Ref<io::Access> access_;
};

int access_file(MPI_File fh, const FileArguments& given, MPI_Status* status, CallName call = {}) {
  const auto body = [&](File& found) {
    io::Access access;
    describe_access(found, given, access, [&] { check_status(status); });
    found.file.perform(access);
    report_access(found, access, status);
  };
  return guarded_file(fh, body, call);
}

int request_access(MPI_File fh, const FileArguments& given, MPI_Request* request, CallName call = {}) {
  const auto body = [&](File& found) {
    auto access = start_access(found, given, [&] { at("request", request) = MPI_REQUEST_NULL; });
    *request = add_request(std::make_unique<FileRequest>(found, std::move(access)));
  };
  return guarded_file(fh, body, call);
}

// `name` is what the calls that begin and end it have in common.
int begin_split(MPI_File fh, const FileArguments& given, const char* name, CallName call = {}) {
  const auto body = [&](File& found) {
    found.split = start_access(found, given, [&] {
      if (found.split)
        fail(MPI_ERR_IO, "%s_begin on %s has not been ended yet", found.split_call, found.name.c_str());
    });
    found.split_call = name;
  };
  return guarded_file(fh, body, call);
}

int end_split(MPI_File fh, MPI_Status* status, const char* name, CallName call = {}) {
  const auto body = [&](File& found) {
    check_status(status);
    if (!found.split || std::strcmp(found.split_call, name) != 0)
      fail(MPI_ERR_IO, "there is no %s_begin on %s to end", name, found.name.c_str());
    const Ref<io::Access> access = std::exchange(found.split, nullptr);
    process().engine.wait([&] { return access->done; }, found.file.note(true));
    report_access(found, *access, status);
  };
  return guarded_file(fh, body, call);
}

}  // namespace

// clang-format off
#define WEFT_FILE_DATA(Data) Data* buf, Count count, MPI_Datatype datatype
#define WEFT_FILE_GIVEN(verb, placing, offset) {io::Direction::verb, Placing::placing, offset, buf, count, datatype}

// `first` is the parameters before the data.
#define WEFT_FILE_BLOCKING(verb, suffix, Data, first, placing, offset)                                      \
  WEFT_MPI_COUNTED(File_##verb##suffix, (WEFT_UNWRAP first, WEFT_FILE_DATA(Data), MPI_Status* status),      \
                   { return access_file(fh, WEFT_FILE_GIVEN(verb, placing, offset), status); })

#define WEFT_FILE_NONBLOCKING(verb, suffix, Data, first, placing, offset)                                   \
  WEFT_MPI_COUNTED(File_i##verb##suffix, (WEFT_UNWRAP first, WEFT_FILE_DATA(Data), MPI_Request* request),   \
                   { return request_access(fh, WEFT_FILE_GIVEN(verb, placing, offset), request); })

#define WEFT_FILE_SPLIT(verb, suffix, Data, first, placing, offset)                                         \
  WEFT_MPI_COUNTED(File_##verb##suffix##_begin, (WEFT_UNWRAP first, WEFT_FILE_DATA(Data)),                  \
                   { return begin_split(fh, WEFT_FILE_GIVEN(verb, placing, offset), "MPI_File_" #verb #suffix); }) \
  WEFT_MPI(File_##verb##suffix##_end, MPI_File fh, Data*, MPI_Status* status) {                             \
    return end_split(fh, status, "MPI_File_" #verb #suffix);                                                \
  }

#define WEFT_FILE_ACCESSES(verb, Data)                                                                      \
  WEFT_FILE_BLOCKING(verb, _at, Data, (MPI_File fh, MPI_Offset offset), at, offset)                         \
  WEFT_FILE_BLOCKING(verb, _at_all, Data, (MPI_File fh, MPI_Offset offset), at_all, offset)                 \
  WEFT_FILE_BLOCKING(verb, , Data, (MPI_File fh), individual, 0)                                            \
  WEFT_FILE_BLOCKING(verb, _all, Data, (MPI_File fh), all, 0)                                               \
  WEFT_FILE_BLOCKING(verb, _shared, Data, (MPI_File fh), shared, 0)                                         \
  WEFT_FILE_BLOCKING(verb, _ordered, Data, (MPI_File fh), ordered, 0)                                       \
  WEFT_FILE_NONBLOCKING(verb, _at, Data, (MPI_File fh, MPI_Offset offset), at, offset)                      \
  WEFT_FILE_NONBLOCKING(verb, _at_all, Data, (MPI_File fh, MPI_Offset offset), at_all, offset)              \
  WEFT_FILE_NONBLOCKING(verb, , Data, (MPI_File fh), individual, 0)                                         \
  WEFT_FILE_NONBLOCKING(verb, _all, Data, (MPI_File fh), all, 0)                                            \
  WEFT_FILE_NONBLOCKING(verb, _shared, Data, (MPI_File fh), shared, 0)                                      \
  WEFT_FILE_SPLIT(verb, _at_all, Data, (MPI_File fh, MPI_Offset offset), at_all, offset)                    \
  WEFT_FILE_SPLIT(verb, _all, Data, (MPI_File fh), all, 0)                                                  \
  WEFT_FILE_SPLIT(verb, _ordered, Data, (MPI_File fh), ordered, 0)

WEFT_FILE_ACCESSES(read, void)
WEFT_FILE_ACCESSES(write, const void)
// clang-format on

}  // namespace weft::mpi
