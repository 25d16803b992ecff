// Queues that allocate nothing for their entries.
#pragma once

#include <utility>
#include <vector>

#include "pml/envelope.hpp"

namespace weft {

struct QueueEntry {
  Envelope key{};
  QueueEntry* next = nullptr;
  QueueEntry* previous = nullptr;
};

// First in, first out; any entry can also leave from the middle.
class Queue {
 public:
  QueueEntry* front() const { return first_; }

  void push(QueueEntry& entry) {
    entry.next = nullptr;
    if (first_) {
      entry.previous = std::exchange(first_->previous, &entry);
      entry.previous->next = &entry;
    } else {
      first_ = entry.previous = &entry;
    }
  }
  void push_front(QueueEntry& entry) {
    entry.next = first_;
    entry.previous = first_ ? std::exchange(first_->previous, &entry) : &entry;
    first_ = &entry;
  }
  void remove(QueueEntry& entry) {
    (entry.next ? entry.next : first_)->previous = entry.previous;
    (&entry == first_ ? first_ : entry.previous->next) = entry.next;
  }
  QueueEntry* pop() {
    QueueEntry* entry = first_;
    if (entry) remove(*entry);
    return entry;
  }

 private:
  QueueEntry* first_ = nullptr;  // its `previous` is the last
};

// Entries by key, those of one key in the order they came. Each bucket is one queue.
template <std::size_t entries_per_bucket>
class QueueTable {
 public:
  std::size_t size() const { return size_; }

  void push(QueueEntry& entry) {
    if (++size_ > capacity_) [[unlikely]]
      grow();
    bucket(entry.key).push(entry);
  }
  void remove(QueueEntry& entry) {
    --size_;
    bucket(entry.key).remove(entry);
  }
  QueueEntry* find(const Envelope& key) {
    QueueEntry* entry = bucket(key).front();
    while (entry && entry->key != key) entry = entry->next;
    return entry;
  }

  // `visit` may remove the entry that it is given.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Queue& queue : buckets_) {
      for (QueueEntry* entry = queue.front(); entry;) visit(*std::exchange(entry, entry->next));
    }
  }

 private:
  Queue& bucket(const Envelope& key) {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    const std::uint64_t pair =
        std::uint64_t{static_cast<std::uint32_t>(key.source)} << 32 | static_cast<std::uint32_t>(key.tag);
    return buckets_[((key.context * golden + pair) * golden) >> shift_];
  }
  [[gnu::noinline]] void grow() {
    std::vector<Queue> old = std::exchange(buckets_, std::vector<Queue>(buckets_.size() * 2));
    --shift_;
    capacity_ = buckets_.size() * entries_per_bucket;
    for (Queue& queue : old) {
      while (QueueEntry* entry = queue.pop()) bucket(entry->key).push(*entry);
    }
  }

  std::vector<Queue> buckets_ = std::vector<Queue>(256);
  unsigned shift_ = 56;
  std::size_t capacity_ = 256;
  std::size_t size_ = 0;
};

}  // namespace weft
