#include "transport/shm/direct_copy.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <bit>

namespace weft::shm {
namespace {

template <class Call>
bool copy_between_processes(Call call, pid_t process, const std::byte* local, std::uint64_t remote,
                            std::size_t size) {
  const iovec here{const_cast<std::byte*>(local), size};
  const iovec there{reinterpret_cast<void*>(remote), size};
  return call(process, &here, 1, &there, 1, 0) == static_cast<ssize_t>(size);
}

// A shared body is cut into whole pages, and at least into halves.
struct Parts {
  explicit Parts(std::size_t body_bytes) : size(body_bytes) {
    const std::size_t wanted =
        std::clamp<std::size_t>(round_up(size, max_fetch_bytes) / max_fetch_bytes, 2, UINT16_MAX);
    step = round_up(round_up(size, wanted) / wanted, 4 * KiB);
  }
  std::uint16_t count() const { return static_cast<std::uint16_t>(round_up(size, step) / step); }
  std::size_t bytes_at(std::size_t offset) const { return std::min(step, size - offset); }

  std::size_t size;
  std::size_t step;
};

}  // namespace

std::optional<Invitation> SharedCopies::open(IncomingBulk& bulk) {
  static_assert(shared_copy_count == 32);
  if (~taken_ == 0) return {};
  const std::uint32_t index = std::countr_one(taken_);
  taken_ |= 1U << index;
  SharedCopy& copy = own_.shared_copies[index];
  const std::uint16_t parts = Parts(bulk.size).count();
  copy.parts_written.store(0, std::memory_order_relaxed);
  copy.failed.store(false, std::memory_order_relaxed);
  copy.claims.store({++serial_, 0, parts}, std::memory_order_release);
  bulk.note = index;
  bulk.hold = {&copy, [this, index, parts](SharedCopy* ended) {
                 // A sender that failed in the middle of a part may yet report it.
                 if (ended->claims.exchange({}).back + ended->parts_written == parts)
                   taken_ &= ~(1U << index);
               }};
  return Invitation{reinterpret_cast<std::uint64_t>(bulk.sink->contiguous_sink()), bulk.number, index,
                    serial_};
}

void DirectCopy::attach(Inbox& theirs, bool allowed) {
  theirs_ = &theirs;
  trial_ = allowed && theirs.token_address != 0 ? Trial::due : Trial::failed;
}

bool DirectCopy::works() {
  if (trial_ == Trial::due) {
    std::uint64_t token = 0;
    const bool read =
        copy_between_processes(process_vm_readv, theirs_->process_id, reinterpret_cast<std::byte*>(&token),
                               theirs_->token_address, sizeof token);
    trial_ = read && token == theirs_->token ? Trial::passed : Trial::failed;
  }
  return trial_ == Trial::passed;
}

Fetch DirectCopy::fetch(IncomingBulk& bulk) const {
  const std::size_t bytes = std::min(bulk.bytes_left(), max_fetch_bytes);
  if (!copy_between_processes(process_vm_readv, theirs_->process_id,
                              bulk.sink->contiguous_sink() + bulk.moved_bytes,
                              bulk.key.address + bulk.moved_bytes, bytes))
    return Fetch::impossible;
  bulk.moved_bytes += bytes;
  return bulk.bytes_left() == 0 ? Fetch::whole : Fetch::moved;
}

// A sender that is busy or away leaves all the parts to this side.
Fetch DirectCopy::fetch_shared(IncomingBulk& bulk, SharedCopy& copy) const {
  const Parts parts(bulk.size);
  SharedCopy::Claims seen = copy.claims.load(std::memory_order_relaxed);
  while (seen.front < std::min(seen.back, parts.count())) {
    if (!copy.claims.compare_exchange_weak(
            seen, {seen.serial, static_cast<std::uint16_t>(seen.front + 1), seen.back}))
      continue;
    const std::size_t offset = seen.front * parts.step;
    if (!copy_between_processes(process_vm_readv, theirs_->process_id, bulk.sink->contiguous_sink() + offset,
                                bulk.key.address + offset, parts.bytes_at(offset)))
      copy.failed = true;
    return Fetch::moved;
  }
  if (seen.back + copy.parts_written.load(std::memory_order_acquire) != parts.count()) return Fetch::waiting;
  return copy.failed ? Fetch::impossible : Fetch::whole;
}

bool DirectCopy::help(const Invitation& invitation, const OutgoingBulk& bulk) const {
  const Parts parts(bulk.size);
  SharedCopy& copy = theirs_->shared_copies[invitation.copy % shared_copy_count];
  SharedCopy::Claims seen = copy.claims.load(std::memory_order_relaxed);
  do {
    if (seen.serial != invitation.serial || seen.front >= seen.back || seen.back > parts.count())
      return false;
  } while (!copy.claims.compare_exchange_weak(
      seen, {seen.serial, seen.front, static_cast<std::uint16_t>(seen.back - 1)}));
  const std::size_t offset = (seen.back - 1) * parts.step;
  if (!copy_between_processes(process_vm_writev, theirs_->process_id,
                              bulk.source->contiguous_source() + offset, invitation.sink_address + offset,
                              parts.bytes_at(offset)))
    copy.failed = true;
  copy.parts_written.fetch_add(1, std::memory_order_release);
  return true;
}

}  // namespace weft::shm
