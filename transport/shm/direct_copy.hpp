// Cross-memory attach: the kernel copies a body from the sender's address space into the receiver's.
#pragma once

#include <optional>

#include "transport/link.hpp"
#include "transport/shm/layout.hpp"

namespace weft::shm {

// The places in this rank's inbox where two sides share a copy.
class SharedCopies {
 public:
  explicit SharedCopies(Inbox& own) : own_(own) {}

  // Sets one up for a transfer, which holds it until it ends. Empty if all are in use.
  std::optional<Invitation> open(IncomingBulk& bulk);
  SharedCopy& of(const IncomingBulk& bulk) const { return own_.shared_copies[bulk.note]; }

 private:
  Inbox& own_;
  std::uint32_t taken_ = 0;  // a bit for each
  std::uint32_t serial_ = 0;
};

// This rank's reach into one peer's memory.
class DirectCopy {
 public:
  void attach(Inbox& theirs, bool allowed);
  bool works();

  // The next step of a fetch that this side does alone, or shares.
  Fetch fetch(IncomingBulk& bulk) const;
  Fetch fetch_shared(IncomingBulk& bulk, SharedCopy& copy) const;
  // Writes one part of a body that the peer is fetching. Returns false if none was left.
  bool help(const Invitation& invitation, const OutgoingBulk& bulk) const;

 private:
  Inbox* theirs_ = nullptr;
  enum class Trial : std::uint8_t { due, passed, failed } trial_ = Trial::failed;
};

}  // namespace weft::shm
