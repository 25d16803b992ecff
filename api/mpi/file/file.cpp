// Opening and closing files, their properties and their error handlers.
#include "api/mpi/file/file.hpp"

#include <bit>

#include "api/mpi/errhandler.hpp"

namespace weft::mpi {
namespace {

int class_of_fault(io::Fault fault) {
  switch (fault) {
    case io::Fault::missing: return MPI_ERR_NO_SUCH_FILE;
    case io::Fault::exists: return MPI_ERR_FILE_EXISTS;
    case io::Fault::forbidden: return MPI_ERR_ACCESS;
    case io::Fault::read_only: return MPI_ERR_READ_ONLY;
    case io::Fault::bad_name: return MPI_ERR_BAD_FILE;
    case io::Fault::no_space: return MPI_ERR_NO_SPACE;
    case io::Fault::quota: return MPI_ERR_QUOTA;
    case io::Fault::in_use: return MPI_ERR_FILE_IN_USE;
    case io::Fault::no_memory: return MPI_ERR_NO_MEM;
    case io::Fault::mode: return MPI_ERR_AMODE;
    case io::Fault::not_same: return MPI_ERR_NOT_SAME;
    case io::Fault::conversion: return MPI_ERR_CONVERSION;
    case io::Fault::argument: return MPI_ERR_ARG;
    default: return MPI_ERR_IO;
  }
}

void check_amode(int amode, const char* filename) {
  constexpr unsigned accesses = MPI_MODE_RDONLY | MPI_MODE_RDWR | MPI_MODE_WRONLY;
  constexpr int known = accesses | MPI_MODE_APPEND | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE |
                        MPI_MODE_EXCL | MPI_MODE_SEQUENTIAL | MPI_MODE_UNIQUE_OPEN;
  const auto refuse_if = [&](bool wrong, const char* rule) {
    if (wrong) io::fail(io::Fault::mode, "cannot open %s: amode is %d, but %s", filename, amode, rule);
  };
  refuse_if((amode & ~known) != 0, "may hold only the MPI_MODE_ constants of files");
  refuse_if(!std::has_single_bit(amode & accesses), "needs one of MPI_MODE_RDONLY, _RDWR and _WRONLY");
  refuse_if((amode & MPI_MODE_RDONLY) && (amode & (MPI_MODE_CREATE | MPI_MODE_EXCL)),
            "MPI_MODE_RDONLY does not go with MPI_MODE_CREATE or _EXCL");
  refuse_if((amode & MPI_MODE_RDWR) && (amode & MPI_MODE_SEQUENTIAL),
            "MPI_MODE_RDWR does not go with MPI_MODE_SEQUENTIAL");
}

void check_filename(const char* filename) {
  check_pointer("filename", filename);
  if (io::path_in(filename).empty()) io::fail(io::Fault::bad_name, "filename is empty");
}

io::Mode mode_of(int amode) {
  return {.readable = (amode & MPI_MODE_WRONLY) == 0,
          .writable = (amode & MPI_MODE_RDONLY) == 0,
          .create = (amode & MPI_MODE_CREATE) != 0,
          .exclusive = (amode & MPI_MODE_EXCL) != 0,
          .append = (amode & MPI_MODE_APPEND) != 0,
          .delete_on_close = (amode & MPI_MODE_DELETE_ON_CLOSE) != 0};
}

void open_file(Comm& comm, const char* filename, int amode, MPI_Info info, MPI_File* fh) {
  comm.require_intra();
  const std::exception_ptr failure = io::attempt([&] {
    at("fh", fh) = MPI_FILE_NULL;
    check_filename(filename);
    check_amode(amode, filename);
    hints_of(info);
  });
  io::agree(comm.team(), failure, "amode", amode);
  const auto made = make_ref<File>(comm, agree_on_context(comm), filename, amode);
  made->file.open(made->hints_with(info));
  *fh = files.add(made);
}

std::exception_ptr check_new_size(const File& found, MPI_Offset size) {
  return io::attempt([&] {
    check_range(MPI_ERR_ARG, "size", size, 0);
    found.require_random_access();
    if (!found.file.mode().writable)
      fail(MPI_ERR_READ_ONLY, "cannot resize %s: it was opened with MPI_MODE_RDONLY", found.name.c_str());
  });
}

MPI_Info hints_in_use(File& found) {
  io::Hints hints = found.file.hints();
  hints.aggregators = std::ssize(io::choose_aggregators(found.file.team(), hints));
  Info info;
  info.entries = hints.list();
  if (found.name.size() < MPI_MAX_INFO_VAL) info.set("filename", found.name);
  info.set("mpi_memory_alloc_kinds", memory_kinds);
  return add_info(info);
}

ErrorScope& file_or_null(MPI_File fh) { return fh == MPI_FILE_NULL ? null_file() : files.get(fh); }

}  // namespace

File::File(const Comm& comm, ContextId context, const char* filename, int amode)
    : amode(amode),
      file(process().collectives, process().memory, process().segments, comm.group, comm.rank, context,
           filename, mode_of(amode)),
      etype(&types.get(MPI_BYTE)),
      filetype(etype),
      representation(&Representation::named("native")) {
  name = filename;
  errhandler = null_file().errhandler;
}

void File::require_random_access() const {
  if (amode & MPI_MODE_SEQUENTIAL) {
    fail(MPI_ERR_UNSUPPORTED_OPERATION,
         "%s was opened with MPI_MODE_SEQUENTIAL, which allows only reads and writes at the shared pointer",
         name.c_str());
  }
}

io::Hints File::hints_with(MPI_Info info) const {
  io::Hints hints = file.hints();
  for (const auto& [key, value] : hints_of(info).entries) hints.take(key, value);
  return hints;
}

std::uint64_t File::position_of(const char* name, MPI_Offset offset) const {
  const auto etype_bytes = static_cast<MPI_Offset>(file.view().etype_bytes());
  check_range(MPI_ERR_ARG, name, offset, 0, no_upper_bound / etype_bytes);
  return offset * etype_bytes;
}

ErrorScope& null_file() {
  static auto* const scope = [] {
    auto* made = new Ref<ErrorScope>(new ErrorScope);
    (*made)->handle_bits = bits_of(MPI_FILE_NULL);
    set_errhandler(**made, ScopeKind::file, MPI_ERRORS_RETURN);
    return made;
  }();
  return **scope;
}

MpiError as_file_error(const std::exception& error) {
  const auto* own = dynamic_cast<const io::FileError*>(&error);
  return own ? MpiError(class_of_fault(own->fault), own->what()) : as_mpi_error(error);
}

WEFT_MPI(File_open, MPI_Comm comm, const char* filename, int amode, MPI_Info info, MPI_File* fh) {
  return guarded_by_file(MPI_FILE_NULL, [&] { open_file(comm_of(comm), filename, amode, info, fh); });
}

WEFT_MPI(File_close, MPI_File* fh) {
  return guarded_by_file(fh ? *fh : MPI_FILE_NULL, [&] {
    File& found = files.get(at("fh", fh));
    files.remove(std::exchange(*fh, MPI_FILE_NULL));
    found.file.close();
  });
}

WEFT_MPI(File_delete, const char* filename, MPI_Info info) {
  return guarded_by_file(MPI_FILE_NULL, [&] {
    check_filename(filename);
    hints_of(info);
    const WaitNote note{.object = filename};
    const Engine::Away away(process().engine, &note);
    io::remove_file(io::path_in(filename));
  });
}

WEFT_MPI(File_sync, MPI_File fh) {
  return guarded_file(fh, [&](File& found) { found.file.sync(); });
}

WEFT_MPI(File_set_size, MPI_File fh, MPI_Offset size) {
  return guarded_file(fh, [&](File& found) { found.file.resize(check_new_size(found, size), size); });
}

WEFT_MPI(File_preallocate, MPI_File fh, MPI_Offset size) {
  return guarded_file(fh, [&](File& found) { found.file.preallocate(check_new_size(found, size), size); });
}

WEFT_MPI(File_get_size, MPI_File fh, MPI_Offset* size) {
  return guarded_file(fh, [&](File& found) { at("size", size) = found.file.size(); });
}

WEFT_MPI(File_get_group, MPI_File fh, MPI_Group* group) {
  return guarded_file(fh, [&](File& found) {
    check_pointer("group", group);
    *group = add_group(&found.file.team().group());
  });
}

WEFT_MPI(File_get_amode, MPI_File fh, int* amode) {
  return guarded_file(fh, [&](File& found) { at("amode", amode) = found.amode; });
}

WEFT_MPI(File_set_info, MPI_File fh, MPI_Info info) {
  return guarded_file(fh, [&](File& found) {
    io::Hints hints;
    const std::exception_ptr failure = io::attempt([&] { hints = found.hints_with(info); });
    found.file.set_hints(failure, hints);
  });
}

WEFT_MPI(File_get_info, MPI_File fh, MPI_Info* info_used) {
  return guarded_file(fh, [&](File& found) {
    check_pointer("info_used", info_used);
    *info_used = hints_in_use(found);
  });
}

WEFT_MPI(File_set_atomicity, MPI_File fh, int flag) {
  return guarded_file(fh, [&](File& found) { found.file.set_atomic(flag != 0); });
}

WEFT_MPI(File_get_atomicity, MPI_File fh, int* flag) {
  return guarded_file(fh, [&](File& found) { at("flag", flag) = found.file.atomic(); });
}

WEFT_MPI(File_create_errhandler, MPI_File_errhandler_function* function, MPI_Errhandler* errhandler) {
  return guarded([&] { at("errhandler", errhandler) = create_errhandler(ScopeKind::file, function); });
}

WEFT_MPI(File_set_errhandler, MPI_File file, MPI_Errhandler errhandler) {
  return guarded_by_file(file, [&] { set_errhandler(file_or_null(file), ScopeKind::file, errhandler); });
}

WEFT_MPI(File_get_errhandler, MPI_File file, MPI_Errhandler* errhandler) {
  return guarded_by_file(file, [&] { at("errhandler", errhandler) = get_errhandler(file_or_null(file)); });
}

WEFT_MPI(File_call_errhandler, MPI_File fh, int errorcode) {
  return guarded_by_file(fh, [&] { call_errhandler(file_or_null(fh), errorcode); });
}

WEFT_MPI_CONVERSIONS(File, MPI_File, files)

}  // namespace weft::mpi
