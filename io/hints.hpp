// The hints that a file heeds. They are plain bytes, so that rank 0 can give its own to all.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/bytes.hpp"

namespace weft::io {

enum class Choice : std::uint8_t { automatic, enable, disable };

struct Hints {
  // Ignores a key or a value that it does not know.
  void take(std::string_view key, std::string_view value);
  std::vector<std::pair<std::string, std::string>> list() const;

  std::int64_t aggregators = 0;  // zero for aggregators_per_host on each host
  std::int64_t aggregators_per_host = 1;
  std::int64_t buffer_bytes = 4 * MiB;
  std::int64_t stripe_bytes = 0;  // zero until the file system has been asked
  std::int64_t sieve_bytes = 1 * MiB;
  unsigned permissions = 0666;
  Choice buffer_reads = Choice::automatic;
  Choice buffer_writes = Choice::automatic;
  Choice sieve_reads = Choice::automatic;
  bool sync_on_close = true;
};

}  // namespace weft::io
