#include "spml/context.hpp"

#include <algorithm>
#include <array>

#include "runtime/runs.hpp"

namespace weft::spml {
namespace {

void require_buffer(const char* argument, const void* buffer, std::size_t bytes) {
  if (!buffer) fail(Errc::invalid, "%s is null, with %zu bytes to move", argument, bytes);
}

void skip_lead(Target& target, const Footprint& footprint) {
  if (target.mapped) target.mapped += footprint.lead_bytes;
  target.place.offset += static_cast<std::int64_t>(footprint.lead_bytes);
}

class StridedResult final : public rma::Unpacker {
 public:
  StridedResult(std::byte* first, const Strides& strides) : first_(first), strides_(strides) {}
  void unpack(std::size_t offset, ConstBytes in) override {
    const std::size_t block_bytes = strides_.block_bytes;
    copy_strided(first_ + static_cast<std::ptrdiff_t>(offset / block_bytes) * strides_.local_stride_bytes,
                 strides_.local_stride_bytes, in.data(), block_bytes, in.size() / block_bytes, block_bytes);
  }

 private:
  std::byte* first_;
  Strides strides_;
};

// Calls step(run, index of its first block) for runs that fit one piece, or singly for long blocks.
template <class Step>
void for_each_piece(std::int64_t offset, const Strides& strides, Step step) {
  const std::size_t most =
      std::max<std::size_t>(1, (rma::max_piece_bytes - sizeof(Run)) / strides.block_bytes);
  for (std::size_t first = 0; first < strides.count; first += most) {
    const auto index = static_cast<std::ptrdiff_t>(first);
    step(Run{offset + index * strides.remote_stride_bytes, strides.remote_stride_bytes,
             std::min(most, strides.count - first), strides.block_bytes},
         index);
  }
}

}  // namespace

Footprint::Footprint(std::size_t count, std::size_t block_bytes, std::ptrdiff_t stride_bytes) {
  const auto step = static_cast<std::size_t>(stride_bytes);
  const std::size_t span = count == 0 ? 0 : saturating_product(count - 1, stride_bytes < 0 ? -step : step);
  bytes = count == 0 || block_bytes == 0 ? 0 : span + std::min(block_bytes, SIZE_MAX - span);
  lead_bytes = stride_bytes < 0 && bytes != SIZE_MAX ? span : 0;
}

Peer peer_of(const Group& group, int pe) {
  if (pe < 0 || pe >= group.size())
    fail(Errc::invalid, "PE %d is out of range: the PEs are 0 to %d", pe, group.size() - 1);
  return group.peer(pe);
}

// Follows each operation that a fence orders. Messages to one PE keep their order, but a store through a
// mapping or a long put could pass them.
void Context::posted(rma::Channel& channel, rma::Ticket ticket, Completion completion) {
  if (channel.may_be_held() || memory_.is_neighbour(channel.peer())) {
    ++posts_;
    needs_fence_.store(true, std::memory_order_relaxed);
  }
  if (completion == Completion::at_return) channel.wait(ticket);
}

// With no bytes, only the PE is checked.
Target Context::reach(const char* argument, const void* address, std::size_t bytes, int pe, Access access) {
  const Peer peer = peer_of(*group_, pe);
  return bytes == 0 ? Target{nullptr, peer} : memory_.reach(argument, address, bytes, peer, access);
}

void Context::count(const Target& target, std::size_t bytes) const {
  if (Profile* profile = memory_.transport().engine().profile()) profile->add_transfer(target.peer, bytes);
}

void Context::put(void* dest, const void* source, std::size_t bytes, int pe, Completion completion) {
  put(dest, reach("dest", dest, bytes, pe, Access::write), source, bytes, completion);
}

void Context::put(void* dest, const Target& target, const void* source, std::size_t bytes,
                  Completion completion) {
  if (bytes == 0) return;
  require_buffer("source", source, bytes);
  count(target, bytes);
  if (target.mapped) {
    copy_bytes(target.mapped, source, bytes);
    return memory_.wake_if_watched(dest, bytes, target.peer);
  }
  rma::Channel& channel = ledger_.to(target.peer);
  posted(channel, channel.put(target.place, {static_cast<const std::byte*>(source), bytes}), completion);
}

void Context::get(void* dest, const void* source, std::size_t bytes, int pe, Completion completion) {
  const Target target = reach("source", source, bytes, pe, Access::read);
  if (bytes == 0) return;
  require_buffer("dest", dest, bytes);
  count(target, bytes);
  if (target.mapped) {
    copy_bytes(dest, target.mapped, bytes);
    return order_loads();
  }
  rma::Channel& channel = ledger_.to(target.peer);
  const rma::Ticket ticket = channel.get(target.place, {static_cast<std::byte*>(dest), bytes});
  if (completion == Completion::at_return) channel.wait(ticket);
}

void Context::put_strided(void* dest, const void* source, const Strides& strides, int pe) {
  const Footprint footprint(strides.count, strides.block_bytes, strides.remote_stride_bytes);
  Target target = reach("dest", footprint.start(dest), footprint.bytes, pe, Access::write);
  if (footprint.bytes == 0) return;
  require_buffer("source", source, strides.count * strides.block_bytes);
  count(target, strides.count * strides.block_bytes);
  skip_lead(target, footprint);
  if (target.mapped) {
    copy_strided(target.mapped, strides.remote_stride_bytes, source, strides.local_stride_bytes,
                 strides.count, strides.block_bytes);
    return memory_.wake_if_watched(footprint.start(dest), footprint.bytes, target.peer);
  }
  rma::Channel& channel = ledger_.to(target.peer);
  rma::Ticket last = 0;
  for_each_piece(target.place.offset, strides, [&](const Run& run, std::ptrdiff_t first) {
    const std::byte* local = displaced(source, first * strides.local_stride_bytes);
    const rma::Place place{target.place.region, run.offset};
    if (run.count == 1) return void(last = std::max(last, channel.put(place, {local, run.bytes})));
    std::array<std::byte, rma::max_piece_bytes> packed;
    copy_strided(packed.data(), run.bytes, local, strides.local_stride_bytes, run.count, run.bytes);
    const ConstBytes operand(packed.data(), run.count * run.bytes);
    channel.send({rma::Action::put, place, operand.size(), operand, {}, {&run, 1}});
  });
  channel.await(last);
  posted(channel, 0, Completion::at_return);
}

void Context::get_strided(void* dest, const void* source, const Strides& strides, int pe) {
  const Footprint footprint(strides.count, strides.block_bytes, strides.remote_stride_bytes);
  Target target = reach("source", footprint.start(source), footprint.bytes, pe, Access::read);
  if (footprint.bytes == 0) return;
  require_buffer("dest", dest, strides.count * strides.block_bytes);
  count(target, strides.count * strides.block_bytes);
  skip_lead(target, footprint);
  if (target.mapped) {
    copy_strided(dest, strides.local_stride_bytes, target.mapped, strides.remote_stride_bytes, strides.count,
                 strides.block_bytes);
    return order_loads();
  }
  rma::Channel& channel = ledger_.to(target.peer);
  const Ref<rma::Unpacker> result = new StridedResult(static_cast<std::byte*>(dest), strides);
  for_each_piece(target.place.offset, strides, [&](const Run& run, std::ptrdiff_t first) {
    const rma::Place place{target.place.region, run.offset};
    if (run.count == 1) {
      channel.get(place, {displaced(dest, first * strides.local_stride_bytes), run.bytes});
    } else {
      channel.ask({rma::Action::get, place, run.count * run.bytes, {}, {}, {&run, 1}},
                  {nullptr, first * run.bytes, result});
    }
  });
  channel.await(channel.flush(rma::Where::origin));
  channel.report();
}

void Context::atomic(const void* word, const Atomic& atomic, void* old_value, int pe, Completion completion) {
  const bool reads = atomic.op == AtomicOp::read;
  const char* argument = reads ? "source" : "dest";
  const Target target = reach(argument, word, atomic.width, pe, reads ? Access::read : Access::write);
  if (target.place.offset % atomic.width != 0) memory_.locate_word(argument, word, atomic.width);
  this->atomic(word, target, atomic, old_value, completion);
}

void Context::atomic(const void* word, const Target& target, const Atomic& atomic, void* old_value,
                     Completion completion) {
  count(target, atomic.width);
  if (target.mapped) {
    const std::uint64_t wide = apply_atomic(target.mapped, atomic);
    const auto narrow = static_cast<std::uint32_t>(wide);
    if (old_value)
      std::memcpy(old_value, atomic.width == 8 ? static_cast<const void*>(&wide) : &narrow, atomic.width);
    if (atomic.op != AtomicOp::read) memory_.wake_if_watched(word, atomic.width, target.peer);
    return;
  }
  rma::Channel& channel = ledger_.to(target.peer);
  const rma::Ticket ticket = channel.atomic(target.place, atomic, old_value);
  if (old_value && completion == Completion::at_return) return channel.wait(ticket);
  posted(channel, ticket, completion);
}

void Context::put_and_signal(void* dest, const void* source, std::size_t bytes, std::uint64_t* signal,
                             const Atomic& update, int pe, Completion completion) {
  const Target data = reach("dest", dest, bytes, pe, Access::write);
  Target flag = memory_.reach(memory_.locate_word("sig_addr", signal, sizeof *signal), data.peer);
  // A signal follows its data by the same path.
  if (bytes != 0 && !data.mapped) flag.mapped = nullptr;
  put(dest, data, source, bytes, completion);
  atomic(signal, flag, update, nullptr, completion);
}

void Context::fence() {
  const std::uint64_t covered = posts_;
  std::vector<rma::Channel*> overtakable = ledger_.unsettled();
  std::erase_if(overtakable, [&](rma::Channel* channel) {
    channel->fence();
    return !memory_.is_neighbour(channel->peer());
  });
  rma::Ledger::complete(overtakable, rma::Where::target);
  fenced(covered);
}

void Context::quiet() {
  const std::uint64_t covered = posts_;
  ledger_.complete(rma::Where::target);
  fenced(covered);
}

// Other threads may have posted during the wait.
void Context::fenced(std::uint64_t covered) {
  if (posts_ == covered) needs_fence_.store(false, std::memory_order_release);
}

void Context::quiet(std::span<const int> pes) {
  std::vector<rma::Channel*> chosen;
  for (const int pe : pes) {
    if (rma::Channel* channel = ledger_.find(peer_of(*group_, pe))) chosen.push_back(channel);
  }
  rma::Ledger::complete(chosen, rma::Where::target);
}

}  // namespace weft::spml
