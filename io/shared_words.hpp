// The shared file pointer and the lock of atomic mode: words in the memory of a file's rank 0, which need no
// call from it. Everything here needs the engine held.
#pragma once

#include <memory>
#include <optional>

#include "coll/team.hpp"
#include "io/disk_file.hpp"
#include "transport/remote_memory.hpp"
#include "transport/rma/ledger.hpp"
#include "transport/segments.hpp"

namespace weft::io {

class SharedWords {
 public:
  SharedWords(coll::Team& team, RemoteMemory& memory, Segments& segments)
      : team_(team), ledger_(memory, {.object = team.name}), segments_(segments) {}
  ~SharedWords();

  // Rank 0 creates them, and the others join with its key.
  RegionKey create();
  void join(const RegionKey& key) { key_ = key; }

  // Each returns the pointer as it was.
  std::uint64_t advance_pointer(std::uint64_t bytes) { return apply(pointer, AtomicOp::add, bytes); }
  std::uint64_t set_pointer(std::uint64_t position) { return apply(pointer, AtomicOp::swap, position); }

  // Mellor-Crummey and Scott's fair reader-writer lock: it admits ranks in the order they came.
  void lock(Direction direction);
  void unlock(Direction direction);

 private:
  enum Word : std::uint8_t { pointer, requests, completions, word_count };

  std::uint64_t apply(Word word, AtomicOp op, std::uint64_t operand);

  coll::Team& team_;
  rma::Ledger ledger_;
  Segments& segments_;
  RegionKey key_;
  std::unique_ptr<Segment> own_;
  std::optional<PeerMapping> mapping_;  // tried on first use
};

}  // namespace weft::io
