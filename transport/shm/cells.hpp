// The two ends of an inbox's cells.
#pragma once

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "transport/shm/layout.hpp"

namespace weft::shm {

class CellWriter {
 public:
  explicit CellWriter(PeerName self) : self_(self) {}

  // Whether at most one cell is left of this sender's share.
  bool nearly_has_share(const Inbox& inbox) {
    if (held_.size() >= share - 1)
      std::erase_if(held_, [&](auto index) { return inbox.cells[index].sender.load() != self_; });
    return held_.size() >= share - 1;
  }

  // Null if there is no cell to be had. A cell that is not committed serves the next call.
  std::byte* reserve(Inbox& inbox) {
    if (!cell_ && (!nearly_has_share(inbox) || held_.size() < share)) cell_ = take(inbox);
    return cell_ ? cell_->payload.data() : nullptr;
  }
  void commit(Inbox& inbox, Kind kind, std::size_t bytes) {
    Cell& cell = *std::exchange(cell_, nullptr);
    cell.sender.store(self_, std::memory_order_relaxed);
    cell.bytes = static_cast<std::uint16_t>(bytes);
    cell.kind = kind;
    const auto index = static_cast<std::uint16_t>(&cell - inbox.cells.data());
    if (std::ranges::find(held_, index) == held_.end()) held_.push_back(index);
    cell.older = inbox.newest_cell.load(std::memory_order_relaxed);
    while (!inbox.newest_cell.compare_exchange_weak(cell.older, index + 1)) {
    }
  }

 private:
  // The rest are left to other senders.
  static constexpr std::size_t share = 16;

  // The lowest, so that few pages are ever touched.
  static Cell* take(Inbox& inbox) {
    for (std::size_t word = 0; word < inbox.cells_taken.size(); ++word) {
      std::uint64_t taken = inbox.cells_taken[word].load(std::memory_order_relaxed);
      while (~taken != 0) {
        if (inbox.cells_taken[word].compare_exchange_weak(taken, taken | (taken + 1)))
          return &inbox.cells[word * 64 + std::countr_one(taken)];
      }
    }
    return nullptr;
  }

  PeerName self_;
  Cell* cell_ = nullptr;
  std::vector<std::uint16_t> held_;  // some may have been read since
};

class CellReader {
 public:
  CellReader(Inbox& inbox, PeerName self) : inbox_(inbox), self_(self) {}

  bool has_cell() const {
    return !unread_.empty() || inbox_.newest_cell.load(std::memory_order_relaxed) != 0;
  }

  // Passes the oldest cell to read(const Cell&), and frees it. has_cell() must hold.
  template <class Read>
  void read_oldest(Read&& read) {
    for (std::uint32_t next = unread_.empty() ? inbox_.newest_cell.exchange(0) : 0;
         next - 1 < cell_count && unread_.size() < cell_count; next = inbox_.cells[next - 1].older)
      unread_.push_back(static_cast<std::uint16_t>(next - 1));
    if (unread_.empty()) return;
    const std::uint32_t index = unread_.back();
    unread_.pop_back();
    read(inbox_.cells[index]);
    inbox_.cells[index].sender.store(self_, std::memory_order_relaxed);
    inbox_.cells_taken[index / 64].fetch_and(~(std::uint64_t{1} << index % 64), std::memory_order_release);
  }

 private:
  Inbox& inbox_;
  PeerName self_;
  std::vector<std::uint16_t> unread_;  // the newest first
};

}  // namespace weft::shm
