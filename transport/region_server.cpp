#include "transport/region_server.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cinttypes>

#include "transport/atomic.hpp"
#include "transport/plain_body.hpp"

namespace weft::rma {
namespace {

// The program may be reading on another CPU, and must see puts in the order they were applied.
void order_puts() { std::atomic_thread_fence(std::memory_order_release); }

void require_sound(bool sound) {
  if (!sound) fail(Errc::protocol, "it sent a request for memory that contradicts itself");
}

}  // namespace

RegionServer::RegionServer(Transport& transport) : transport_(transport) {
  transport.on_message<&RegionServer::on_request>(request_kind, *this);
  transport.on_bulk(request_kind, [this](Peer from, ConstBytes header, std::size_t size) {
    return on_long_put(from, header, size);
  });
  transport.on_failure([this](Peer lost) {
    backlogs_.erase(backlogs_.lower_bound({lost, 0}), backlogs_.upper_bound({lost, UINT32_MAX}));
  });
}

void RegionServer::remove(RegionId id) {
  regions_.erase(id);
  latest_ = {};
}

Bytes RegionServer::range_of(RegionId id) const {
  const auto found = regions_.find(id);
  return found == regions_.end() ? Bytes() : found->second.range;
}

std::pair<RegionId, Bytes> RegionServer::around(ConstBytes bytes) const {
  for (const auto& [id, region] : regions_) {
    const auto offset = reinterpret_cast<std::uintptr_t>(bytes.data()) -
                        reinterpret_cast<std::uintptr_t>(region.range.data());
    if (fits(offset, bytes.size(), region.range.size())) return {id, region.range};
  }
  return {};
}

void RegionServer::on_request(Peer from, ConstBytes message) {
  transport_.note_request();
  if (backlogs_.empty()) [[likely]]
    return serve(from, message);
  ConstBytes header = message;
  const Origin origin{from, take<Request>(header).channel};
  const auto backlog = backlogs_.find(origin);
  if (backlog == backlogs_.end()) return serve(from, message);
  backlog->second.items.emplace_back(message.begin(), message.end());
  drain(origin);
}

// A body is never held back, since its origin sends none that would have to be.
Sink* RegionServer::on_long_put(Peer from, ConstBytes header, std::size_t size) {
  const auto request = take<Request>(header);
  require_sound(request.action == Action::put);
  const Origin origin{from, request.channel};
  const Region* region = find(origin, request);
  if (!region || !admit(origin, request, *region, request.offset, size)) return nullptr;
  order_puts();
  auto& items = backlogs_[origin].items;
  const auto arrived = [this, origin, &items, item = items.emplace(items.end())](Errc result) {
    if (result != Errc::ok) return;
    order_puts();
    items.erase(item);
    drain(origin);
  };
  return make_sink(displaced(region->range.data(), request.offset), arrived);
}

void RegionServer::resume(const Origin& origin, const std::optional<Fault>& refusal) {
  const auto backlog = backlogs_.find(origin);
  if (backlog == backlogs_.end()) return;
  backlog->second.stalled = false;
  backlog->second.refusal = refusal;
  // This may run for a request of another peer, which is not to blame.
  try {
    drain(origin);
  } catch (const Error& error) {
    transport_.fail(origin.peer, error.what());
  }
}

// What it serves may stall or resume this very channel, so it keeps nothing across a turn.
void RegionServer::drain(const Origin& origin) {
  for (auto found = backlogs_.find(origin); found != backlogs_.end(); found = backlogs_.find(origin)) {
    auto& [items, stalled, refusal] = found->second;
    if (!stalled && !refusal && items.empty()) return void(backlogs_.erase(found));
    if (stalled || items.empty() || items.front().empty()) return;
    const std::vector<std::byte> message = std::move(items.front());
    items.pop_front();
    ConstBytes header = message;
    if (const auto request = take<Request>(header); !refusal) {
      serve(origin.peer, message);
    } else if (request.action == Action::unlock) {
      refusal.reset();
    } else {
      reject(origin, request, *refusal);
    }
  }
}

void RegionServer::serve(Peer from, ConstBytes message) {
  const auto request = take<Request>(message);
  const Origin origin{from, request.channel};
  if (request.action == Action::flush) return answer(origin, {});
  const Region* region = find(origin, request);
  if (!region) return;
  std::byte* block = displaced(region->range.data(), request.offset);
  const auto is_inside = [&](std::uint64_t bytes) {
    return admit(origin, request, *region, request.offset, bytes);
  };
  switch (request.action) {
    case Action::put:
      if (request.run_count != 0) break;
      if (!is_inside(message.size())) return;
      order_puts();
      return copy_bytes(block, message.data(), message.size());
    case Action::get:
      if (request.run_count != 0) break;
      require_sound(request.bytes <= max_piece_bytes);
      if (is_inside(request.bytes)) answer(origin, {block, request.bytes});
      return;
    case Action::long_get:
      if (const auto size = take<std::uint64_t>(message); is_inside(size)) {
        const Reply reply{origin.channel, true, false};
        transport_.send_bulk(from, reply_kind, bytes_of(reply), make_source(block, [](Errc) {}), size);
      }
      return;
    case Action::update:
    case Action::fetch:
      if (is_inside(request.bytes)) update_word(origin, request, block, message);
      return;
    case Action::accumulate:
    case Action::fetch_accumulate: break;
    default: require_sound(region->owner); return region->owner->serve(origin, request, {}, message);
  }
  move_runs(origin, request, *region, message);
}

void RegionServer::move_runs(const Origin& origin, const Request& request, const Region& region,
                             ConstBytes body) {
  std::array<Run, max_piece_runs> storage;
  require_sound(request.run_count <= storage.size() && request.bytes <= max_piece_bytes);
  storage[0] = {request.offset, 0, 1, request.bytes};
  for (std::size_t i = 0; i < request.run_count; ++i) storage[i] = take<Run>(body);
  const std::span<const Run> runs(storage.data(), std::max<std::size_t>(request.run_count, 1));
  std::size_t described_bytes = 0;
  for (const Run& run : runs) {
    std::int64_t last = 0;
    require_sound(run.count - 1 < request.bytes && run.bytes - 1 < request.bytes &&
                  !__builtin_mul_overflow(run.stride, run.count - 1, &last) &&
                  !__builtin_add_overflow(run.offset, last, &last));
    described_bytes += run.count * run.bytes;
    const std::int64_t low = std::min(run.offset, last);
    const std::uint64_t width = static_cast<std::uint64_t>(std::max(run.offset, last)) - low + run.bytes;
    if (fits(low, width, region.range.size()) || (region.owner && region.owner->covers(low, width))) continue;
    for (std::int64_t i = 0; i < static_cast<std::int64_t>(run.count); ++i) {
      if (!admit(origin, request, region, run.offset + i * run.stride, run.bytes)) return;
    }
  }
  require_sound(described_bytes == request.bytes);

  if (request.action == Action::put) {
    require_sound(body.size() == request.bytes);
    order_puts();
    scatter_runs(region.range.data(), runs, body.data());
  } else if (request.action == Action::get) {
    std::array<std::byte, max_piece_bytes> packed;
    gather_runs(region.range.data(), runs, packed.data());
    answer(origin, {packed.data(), request.bytes});
  } else {
    require_sound(region.owner);
    region.owner->serve(origin, request, runs, body);
  }
}

void RegionServer::update_word(const Origin& origin, const Request& request, std::byte* word,
                               ConstBytes body) {
  const auto update = take<Update>(body);
  const std::size_t width = request.bytes;
  require_sound((width == 4 || width == 8) && reinterpret_cast<std::uintptr_t>(word) % width == 0 &&
                update.op <= static_cast<std::uint64_t>(AtomicOp::bit_xor));
  const std::uint64_t old = apply_atomic(
      word,
      {static_cast<AtomicOp>(update.op), static_cast<std::uint8_t>(width), update.operand, update.compare});
  const auto narrow = static_cast<std::uint32_t>(old);
  if (request.wants_answer()) answer(origin, width == 8 ? bytes_of(old) : bytes_of(narrow));
}

// Nobody waits for an unlock to arrive, so the barrier that frees its window can overtake it.
const RegionServer::Region* RegionServer::find(const Origin& origin, const Request& request) {
  if (request.region == latest_.first && latest_.second) [[likely]]
    return latest_.second;
  if (const auto found = regions_.find(request.region); found != regions_.end())
    return (latest_ = {found->first, &found->second}).second;
  if (request.action != Action::unlock) reject(origin, request, {Fault::Reason::withdrawn});
  return nullptr;
}

bool RegionServer::admit_beyond(const Origin& origin, const Request& request, const Region& region,
                                std::int64_t offset, std::uint64_t bytes) {
  // Origins know the size of any other region.
  if (!region.owner) {
    fail(Errc::protocol, "it accessed %" PRIu64 " bytes at offset %" PRId64 " of a region of %zu", bytes,
         offset, region.range.size());
  }
  if (region.owner->covers(offset, bytes)) return true;
  reject(origin, request, {Fault::Reason::outside, 0, offset, bytes});
  return false;
}

void RegionServer::answer(const Origin& origin, ConstBytes data) {
  transport_.send(origin.peer, reply_kind, bytes_of(Reply{origin.channel, true, false}), data);
}

void RegionServer::reject(const Origin& origin, const Request& request, const Fault& fault) {
  const Reply reply{origin.channel, request.wants_answer(), true};
  transport_.send(origin.peer, reply_kind, bytes_of(reply), bytes_of(fault));
}

}  // namespace weft::rma
