#include "io/error.hpp"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "coll/team.hpp"
#include "datatype/reduction.hpp"
#include "runtime/text.hpp"

namespace weft::io {
namespace {

// MPI's error strings are short, and the reason comes after the path.
constexpr std::size_t longest_path_shown = 256;

Fault fault_of(int reason) {
  switch (reason) {
    case ENOENT: return Fault::missing;
    case EEXIST: return Fault::exists;
    case EACCES:
    case EPERM: return Fault::forbidden;
    case EROFS: return Fault::read_only;
    case ENAMETOOLONG:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
    case ESPIPE: return Fault::bad_name;
    case ENOSPC: return Fault::no_space;
    case EDQUOT: return Fault::quota;
    case EBUSY:
    case ETXTBSY: return Fault::in_use;
    case ENOMEM: return Fault::no_memory;
    default: return Fault::io;
  }
}

struct Verdict {
  Fault fault;
  char text[511];
};

Verdict verdict_on(const std::exception_ptr& failure) {
  Verdict verdict{Fault::argument, {}};
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    const auto* lower = dynamic_cast<const Error*>(&error);
    if (lower) verdict.fault = lower->code() == Errc::no_memory ? Fault::no_memory : Fault::io;
    if (dynamic_cast<const std::bad_alloc*>(&error)) verdict.fault = Fault::no_memory;
    if (const auto* own = dynamic_cast<const FileError*>(&error)) verdict.fault = own->fault;
    std::snprintf(verdict.text, sizeof verdict.text, "%s", error.what());
  }
  return verdict;
}

}  // namespace

void fail(Fault fault, const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const std::string message = vformat(pattern, arguments);
  va_end(arguments);
  throw FileError(fault, message);
}

void fail_on_path(int reason, const char* action, const std::string& path) {
  const std::string shown =
      path.size() <= longest_path_shown ? path : "..." + path.substr(path.size() - longest_path_shown);
  fail(fault_of(reason), "cannot %s %s: %s", action, shown.c_str(),
       std::generic_category().message(reason).c_str());
}

void agree(coll::Team& team, const std::exception_ptr& failure, const char* argument, std::int64_t value) {
  std::int64_t least[] = {failure ? team.rank() : team.size(), value, ~value};
  const Buffer votes = Buffer::of(least, sizeof least);
  team.allreduce(votes, votes, Reduction(Op::min, Element::int64));
  const auto first = static_cast<Rank>(least[0]);
  if (first == team.size()) {
    if (least[1] != ~least[2]) fail(Fault::not_same, "%s must be the same on every rank", argument);
    return;
  }
  Verdict verdict = failure ? verdict_on(failure) : Verdict{};
  const Fault own = verdict.fault;
  team.broadcast(Buffer::of(&verdict, sizeof verdict), first);
  if (failure && own == verdict.fault) std::rethrow_exception(failure);
  fail(verdict.fault, "on rank %d: %.*s", first, static_cast<int>(sizeof verdict.text), verdict.text);
}

}  // namespace weft::io
