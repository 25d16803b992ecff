// Error classes, codes and their texts. A code stands for one text for good. Many programs compare codes with
// classes, so the first text of each class has the class's own number.
#include <algorithm>
#include <deque>
#include <map>

#include "api/mpi/entry.hpp"
#include "runtime/text.hpp"

namespace weft::mpi {
namespace {

struct ErrorClass {
  int code;
  const char* name;
  const char* text;
};

#define WEFT_CLASS(name, text) \
  { MPI_ERR_##name, "MPI_ERR_" #name, text }
constexpr ErrorClass error_classes[] = {
    {MPI_SUCCESS, "MPI_SUCCESS", "no error"},
    WEFT_CLASS(ABI, "the ABI does not allow this"),
    WEFT_CLASS(ACCESS, "permission denied"),
    WEFT_CLASS(AMODE, "invalid file access mode"),
    WEFT_CLASS(ARG, "invalid argument"),
    WEFT_CLASS(ASSERT, "invalid assertion"),
    WEFT_CLASS(BAD_FILE, "invalid file name"),
    WEFT_CLASS(BASE, "invalid base address"),
    WEFT_CLASS(BUFFER, "invalid buffer"),
    WEFT_CLASS(COMM, "invalid communicator"),
    WEFT_CLASS(CONVERSION, "a data conversion failed"),
    WEFT_CLASS(COUNT, "invalid count"),
    WEFT_CLASS(DIMS, "invalid dimensions"),
    WEFT_CLASS(DISP, "invalid displacement"),
    WEFT_CLASS(DUP_DATAREP, "the data representation already exists"),
    WEFT_CLASS(ERRHANDLER, "invalid error handler"),
    WEFT_CLASS(FILE, "invalid file"),
    WEFT_CLASS(FILE_EXISTS, "the file exists"),
    WEFT_CLASS(FILE_IN_USE, "the file is in use"),
    WEFT_CLASS(GROUP, "invalid group"),
    WEFT_CLASS(INFO, "invalid info object"),
    WEFT_CLASS(INFO_KEY, "invalid info key"),
    WEFT_CLASS(INFO_NOKEY, "no such info key"),
    WEFT_CLASS(INFO_VALUE, "invalid info value"),
    WEFT_CLASS(INTERN, "internal error"),
    WEFT_CLASS(IN_STATUS, "the statuses hold the errors"),
    WEFT_CLASS(IO, "input or output failed"),
    WEFT_CLASS(KEYVAL, "invalid attribute key"),
    WEFT_CLASS(LOCKTYPE, "invalid lock type"),
    WEFT_CLASS(NAME, "no such service name"),
    WEFT_CLASS(NOT_SAME, "ranks disagree about a collective call"),
    WEFT_CLASS(NO_MEM, "out of memory"),
    WEFT_CLASS(NO_SPACE, "out of space"),
    WEFT_CLASS(NO_SUCH_FILE, "no such file"),
    WEFT_CLASS(OP, "invalid operation"),
    WEFT_CLASS(OTHER, "an error of no other class"),
    WEFT_CLASS(PENDING, "the request is still pending"),
    WEFT_CLASS(PORT, "invalid port name"),
    WEFT_CLASS(PROC_ABORTED, "another rank has failed"),
    WEFT_CLASS(QUOTA, "over quota"),
    WEFT_CLASS(RANK, "invalid rank"),
    WEFT_CLASS(READ_ONLY, "the file is read-only"),
    WEFT_CLASS(REQUEST, "invalid request"),
    WEFT_CLASS(RMA_ATTACH, "the memory cannot be attached"),
    WEFT_CLASS(RMA_CONFLICT, "conflicting accesses to a window"),
    WEFT_CLASS(RMA_FLAVOR, "the wrong kind of window"),
    WEFT_CLASS(RMA_RANGE, "an access outside the window"),
    WEFT_CLASS(RMA_SHARED, "the memory cannot be shared"),
    WEFT_CLASS(RMA_SYNC, "wrong synchronization of a window"),
    WEFT_CLASS(ROOT, "invalid root"),
    WEFT_CLASS(SERVICE, "invalid service name"),
    WEFT_CLASS(SESSION, "invalid session"),
    WEFT_CLASS(SIZE, "invalid size"),
    WEFT_CLASS(SPAWN, "processes cannot be spawned"),
    WEFT_CLASS(TAG, "invalid tag"),
    WEFT_CLASS(TOPOLOGY, "invalid topology"),
    WEFT_CLASS(TRUNCATE, "message truncated"),
    WEFT_CLASS(TYPE, "invalid datatype"),
    WEFT_CLASS(UNKNOWN, "unknown error"),
    WEFT_CLASS(UNSUPPORTED_DATAREP, "unsupported data representation"),
    WEFT_CLASS(UNSUPPORTED_OPERATION, "unsupported operation"),
    WEFT_CLASS(VALUE_TOO_LARGE, "the value is too large for its type"),
    WEFT_CLASS(WIN, "invalid window"),
    {MPIX_ERR_PROC_FAILED, "MPIX_ERR_PROC_FAILED", "another rank has failed"},
    {MPIX_ERR_PROC_FAILED_PENDING, "MPIX_ERR_PROC_FAILED_PENDING",
     "a rank has failed that the pending receive may be waiting for"},
    {MPIX_ERR_REVOKED, "MPIX_ERR_REVOKED", "the communicator has been revoked"},
    WEFT_CLASS(LASTCODE, "the last predefined error code"),
};
#undef WEFT_CLASS

struct AddedCode {
  int error_class;  // the code itself, for a class
  std::optional<std::string> text;
};

// Later texts of a class get the codes class + n * code_stride. Those lie past the tools interface's, and
// skip the numbers that programs add.
constexpr int code_stride = 128;
constexpr int first_own_code = 9 * code_stride;
constexpr int first_high_code = 1 << 29;
constexpr std::size_t later_texts_kept = 1024;

struct ClassHistory {
  std::string first_text;
  int last_code = 0;
};

struct ErrorBook {
  std::map<int, AddedCode> added;
  std::map<int, ClassHistory> classes;
  std::deque<std::pair<int, std::string>> later_texts;  // with their codes
};

ErrorBook& error_book() {
  static auto* const book = new ErrorBook;
  return *book;
}

const ErrorClass* find_error_class(int code) {
  for (const ErrorClass& candidate : error_classes) {
    if (candidate.code == code) return &candidate;
  }
  return nullptr;
}

int next_code(int error_class, int last_code) {
  if (last_code == 0) return first_own_code + error_class;
  if (last_code > INT_MAX - code_stride) return first_high_code + error_class;
  const int code = last_code + code_stride;
  return last_code <= MPI_ERR_LASTCODE && code > MPI_ERR_LASTCODE ? first_high_code + error_class : code;
}

std::string details_of(int code) {
  const ErrorBook& book = error_book();
  const auto history = book.classes.find(code);
  if (history != book.classes.end() && !history->second.first_text.empty())
    return ", first " + history->second.first_text;
  const auto later = std::ranges::find(book.later_texts, code, &std::pair<int, std::string>::first);
  return later == book.later_texts.end() ? "" : ", " + later->second;
}

AddedCode& added_code(const char* name, int code) {
  const auto found = error_book().added.find(code);
  if (found != error_book().added.end()) return found->second;
  fail(MPI_ERR_ARG, "%s is %d, but must be one that the program has added", name, code);
}

int class_of_code(const char* name, int code) {
  if (find_error_class(class_of_own_code(code))) return class_of_own_code(code);
  if (!error_book().added.contains(code))
    fail(MPI_ERR_ARG, "%s is %d, which is not an error code", name, code);
  return added_code(name, code).error_class;
}

int add_code(std::optional<int> error_class) {
  const int code = ++last_used_error_code;
  error_book().added[code] = {error_class.value_or(code)};
  return code;
}

void remove_code(const char* name, int code, bool is_class) {
  auto& added = error_book().added;
  const AddedCode& entry = added_code(name, code);
  if ((entry.error_class == code) != is_class) {
    fail(MPI_ERR_ARG, "%s is %d, which was added as %s", name, code, is_class ? "a code" : "a class");
  }
  if (entry.text)
    fail(MPI_ERR_ARG, "%s %d still has a string: call MPI_Remove_error_string first", name, code);
  for (const auto& [other, member] : added) {
    if (other != code && member.error_class == code) {
      fail(MPI_ERR_ARG, "%s %d still has code %d: call MPI_Remove_error_code first", name, code, other);
    }
  }
  added.erase(code);
  last_used_error_code = added.empty() ? MPI_ERR_LASTCODE : added.rbegin()->first;
}

int class_of_errc(Errc code) {
  switch (code) {
    case Errc::invalid: return MPI_ERR_ARG;
    case Errc::truncated: return MPI_ERR_TRUNCATE;
    case Errc::peer_failed:
      return Process::current()->job->survives_losses() ? MPIX_ERR_PROC_FAILED : MPI_ERR_PROC_ABORTED;
    case Errc::revoked: return MPIX_ERR_REVOKED;
    case Errc::out_of_range: return MPI_ERR_RMA_RANGE;
    case Errc::wrong_epoch: return MPI_ERR_RMA_SYNC;
    case Errc::no_memory: return MPI_ERR_NO_MEM;
    case Errc::mismatch: return MPI_ERR_NOT_SAME;
    case Errc::system: return MPI_ERR_OTHER;
    default: return MPI_ERR_INTERN;
  }
}

}  // namespace

MpiError as_mpi_error(const std::exception& error) {
  if (const auto* own = dynamic_cast<const MpiError*>(&error)) return *own;
  if (const auto* lower = dynamic_cast<const Error*>(&error)) {
    MpiError converted(class_of_errc(lower->code()), lower->what());
    if (lower->code() == Errc::peer_failed) converted.lost = lower->peer();
    return converted;
  }
  if (dynamic_cast<const std::bad_alloc*>(&error) || dynamic_cast<const std::length_error*>(&error)) {
    return {MPI_ERR_NO_MEM, "out of memory: ask for less, or raise the limit that 'ulimit -v' shows"};
  }
  return {MPI_ERR_INTERN, error.what()};
}

void fail_on(ErrorScope* scope, const std::exception& error) {
  MpiError scoped = as_mpi_error(error);
  scoped.scope = scope;
  throw std::move(scoped);
}

void fail_in_callback(int code, const std::string& message) {
  MpiError error(code, message);
  error.from_program = true;
  throw std::move(error);
}

int code_for(const MpiError& error, const char* call) {
  if (error.from_program || error.code >= code_stride || error.code <= MPI_SUCCESS ||
      error.code == MPIX_ERR_REVOKED)
    return error.code;
  // One loss is one error, whichever calls it ends.
  std::string text = error.lost != Peer::none ? format("with the cause: %s", error.what())
                                              : format("in %s: %s", call, error.what());
  ErrorBook& book = error_book();
  const auto [entry, is_first] = book.classes.try_emplace(error.code, ClassHistory{text});
  ClassHistory& history = entry->second;
  if (is_first || history.first_text == text) return error.code;
  // Programs that recover compare these, so a second text only takes the first away.
  if (error.code == MPIX_ERR_PROC_FAILED || error.code == MPIX_ERR_PROC_FAILED_PENDING) {
    history.first_text.clear();
    return error.code;
  }
  for (const auto& [code, known] : book.later_texts) {
    if (code % code_stride == error.code && known == text) return code;
  }
  if (book.later_texts.size() == later_texts_kept) book.later_texts.pop_front();
  history.last_code = next_code(error.code, history.last_code);
  book.later_texts.emplace_back(history.last_code, std::move(text));
  return history.last_code;
}

int class_of_own_code(int code) {
  const bool in_range = (code >= first_own_code && code < MPI_ERR_LASTCODE) || code >= first_high_code;
  const auto history = error_book().classes.find(code % code_stride);
  return in_range && history != error_book().classes.end() && code <= history->second.last_code
             ? history->first
             : code;
}

std::string fatal_text(const MpiError& error) {
  const ErrorClass* predefined = find_error_class(class_of_own_code(error.code));
  return predefined ? format("%s (%s)", error.what(), predefined->name)
                    : format("%s (error code %d)", error.what(), error.code);
}

std::string error_text(int code) {
  if (const ErrorClass* predefined = find_error_class(class_of_own_code(code)))
    return format("%s: %s", predefined->name, predefined->text);
  const auto found = error_book().added.find(code);
  return found == error_book().added.end() ? "" : found->second.text.value_or("");
}

WEFT_MPI(Error_class, int errorcode, int* errorclass) {
  return guarded_anytime([&] { at("errorclass", errorclass) = class_of_code("errorcode", errorcode); });
}

WEFT_MPI(Error_string, int errorcode, char* string, int* resultlen) {
  return guarded_anytime([&] {
    class_of_code("errorcode", errorcode);
    const std::string text = error_text(errorcode) + details_of(errorcode);
    at("resultlen", resultlen) = copy_text("string", string, MPI_MAX_ERROR_STRING, text);
  });
}

WEFT_MPI(Add_error_class, int* errorclass) {
  return guarded_anytime([&] { at("errorclass", errorclass) = add_code(std::nullopt); });
}

WEFT_MPI(Add_error_code, int errorclass, int* errorcode) {
  return guarded_anytime([&] {
    if (class_of_code("errorclass", errorclass) != errorclass) {
      fail(MPI_ERR_ARG, "errorclass is %d, which is a code and not a class", errorclass);
    }
    at("errorcode", errorcode) = add_code(errorclass);
  });
}

WEFT_MPI(Add_error_string, int errorcode, const char* string) {
  return guarded_anytime([&] {
    check_pointer("string", string);
    check_range(MPI_ERR_ARG, "the length of string", std::strlen(string), 0, MPI_MAX_ERROR_STRING - 1);
    added_code("errorcode", errorcode).text = string;
  });
}

WEFT_MPI(Remove_error_class, int errorclass) {
  return guarded_anytime([&] { remove_code("errorclass", errorclass, true); });
}

WEFT_MPI(Remove_error_code, int errorcode) {
  return guarded_anytime([&] { remove_code("errorcode", errorcode, false); });
}

WEFT_MPI(Remove_error_string, int errorcode) {
  return guarded_anytime([&] { added_code("errorcode", errorcode).text.reset(); });
}

}  // namespace weft::mpi
