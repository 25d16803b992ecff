// Tells when pages of the program's own memory go away, by munmap, mremap, madvise or brk, so that a
// registration of them can be kept until then. The kernel reports these through a userfaultfd, and holds up
// the caller until the report has been read, which a thread of its own does at once.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

#include "runtime/posix.hpp"

namespace weft::rdma {

struct AddressRange {
  bool holds(const AddressRange& other) const { return start <= other.start && other.end <= end; }
  bool overlaps(const AddressRange& other) const { return start < other.end && other.start < end; }
  std::size_t size() const { return end - start; }

  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

class UnmapWatch {
 public:
  UnmapWatch() = default;
  ~UnmapWatch();

  // False where the kernel would not tell of every way in which the range can lose its pages.
  bool watch(const AddressRange& range);
  bool has_losses() const { return has_losses_.load(std::memory_order_acquire); }
  // Tells `lost` of every loss so far. Returns false if one more is under way, and nothing can be trusted.
  bool collect(const std::function<void(const AddressRange&)>& lost);

 private:
  bool start();
  void listen();

  Fd reports_;
  bool refused_ = false;
  // Reading the mappings takes longer than copying a message, so a refusal is remembered for a while.
  std::vector<AddressRange> unwatchable_;
  std::int64_t unwatchable_until_ns_ = 0;
  std::unique_ptr<Bell> stop_;
  std::thread listener_;
  // Nobody allocates or frees while holding this, since a thread inside free() may be waiting for the
  // listener.
  std::mutex mutex_;
  std::array<AddressRange, 64> losses_;
  std::size_t loss_count_ = 0;
  std::atomic<bool> has_losses_ = false;
};

}  // namespace weft::rdma
