// The transfers and scratch memory of one call. They are kept for the next, so a short call allocates
// neither.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pml/transfer.hpp"

namespace weft::coll {

// What a receive makes of a message shorter than its buffer. A longer one, or an empty one, is an error
// unless it says `any`.
enum class Fit : std::uint8_t { exact, at_most, any };

struct Posted {
  Transfer transfer;
  std::optional<Fit> fit;  // none for a send
  std::size_t expected_bytes = 0;
  Posted* next = nullptr;
};

class Workspace {
 public:
  struct Mark {
    std::size_t short_bytes = 0;
    std::size_t long_count = 0;
  };

  Posted& take() {
    if (free_) return *std::exchange(free_, free_->next);
    if (used_ == posted_.size()) posted_.push_back(std::make_unique<Posted>());
    return *posted_[used_++];
  }
  void give_back(Posted& posted) { posted.next = std::exchange(free_, &posted); }
  std::span<const std::unique_ptr<Posted>> used() const { return {posted_.data(), used_}; }

  std::byte* scratch(std::size_t bytes) {
    if (bytes > sizeof short_ - short_bytes_)
      return long_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(bytes)).get();
    return short_ + std::exchange(short_bytes_, short_bytes_ + round_up(bytes, alignof(std::max_align_t)));
  }
  Mark mark() const { return {short_bytes_, long_.size()}; }
  void free_scratch(const Mark& since) {
    short_bytes_ = since.short_bytes;
    long_.resize(since.long_count);
  }

  void clear() {
    constexpr std::size_t most_kept = 128;
    if (used_ > most_kept) posted_.resize(most_kept);
    used_ = 0;
    free_ = nullptr;
    short_bytes_ = 0;
    long_.clear();
  }

 private:
  std::vector<std::unique_ptr<Posted>> posted_;
  std::size_t used_ = 0;
  Posted* free_ = nullptr;
  std::vector<std::unique_ptr<std::byte[]>> long_;
  std::size_t short_bytes_ = 0;
  alignas(std::max_align_t) std::byte short_[1 * KiB];
};

}  // namespace weft::coll
