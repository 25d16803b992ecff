// Patterns for the names of ranks' output files and the tags of their lines. Hydra's fields are %r for the
// rank, %h for its host, %p for the number of that host, %g for the job, %t for the thread (0) and %%. Weft
// adds %R for the rank with leading zeros, %J for the job counted from 1, %N for the rank or, if spawned,
// JOB.RANK, and %S and %s for stdout and out, or stderr and err.
#pragma once

#include "runtime/job/words.hpp"

namespace weft::launcher {

struct PatternFields {
  int job;
  int rank;
  const Words& hosts;  // by rank
  bool is_error_stream;
};

// Throws on a field that it does not know.
std::string expand_pattern(const std::string& pattern, const PatternFields& fields);
std::string literal_pattern(const std::string& text);
bool names_the_job(const std::string& pattern);

// The time of day, to begin a line.
std::string timestamp();

}  // namespace weft::launcher
