// What can go wrong with a file, and how the ranks that share it come to one verdict.
#pragma once

#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>

namespace weft::coll {
class Team;
}

namespace weft::io {

enum class Fault : std::uint8_t {
  io,  // any other of the system's, or a view that breaks the rules
  missing,
  exists,
  forbidden,
  read_only,
  bad_name,
  no_space,
  quota,
  in_use,
  no_memory,
  mode,
  not_same,
  conversion,
  argument,
};

class FileError : public std::runtime_error {
 public:
  FileError(Fault fault, const std::string& message) : std::runtime_error(message), fault(fault) {}

  Fault fault;
};

[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void fail(Fault fault, const char* pattern, ...);
// Throws "cannot ACTION PATH: REASON", where `reason` is a value of errno.
[[noreturn, gnu::cold]] void fail_on_path(int reason, const char* action, const std::string& path);

// A rank whose step fails must still meet the others, so it holds the exception until then.
template <class Step>
std::exception_ptr attempt(Step&& step) {
  try {
    step();
    return nullptr;
  } catch (const std::exception&) {
    return std::current_exception();
  }
}

// A barrier, after which every member throws if any has a failure: that of the lowest rank. If they all must
// have given the same `value`, `argument` is its name.
void agree(coll::Team& team, const std::exception_ptr& failure, const char* argument = nullptr,
           std::int64_t value = 0);

}  // namespace weft::io
