#include "osc/targets.hpp"

#include <cstdio>

#include "runtime/text.hpp"

namespace weft::osc {

Targets::Targets(Storage& storage)
    : own_rank_(storage.rank()),
      storage_(storage),
      transport_(storage.service().transport()),
      ledger_(storage.service().memory(),
              {.kind = WaitNote::Kind::window,
               .context = storage.id(),
               .object = name(),
               .member_count = storage.size()},
              [this](Peer peer, const rma::Fault& fault) { explain(peer, fault); }) {}

void Targets::rename(const std::string& name) {
  std::snprintf(name_.data(), name_.size(), "%s", name.c_str());
}

Target* Targets::find(Rank rank) {
  Target*& slot = recent_[static_cast<unsigned>(rank) % recent_.size()];
  if (slot && slot->rank == rank) return slot;
  const auto found = targets_.find(rank);
  return found == targets_.end() ? nullptr : slot = &found->second;
}

Target& Targets::operator[](Rank rank) {
  if (Target* known = find(rank)) return *known;
  Target& made = targets_.try_emplace(rank, rank, ledger_.to(storage_.group()->peer(rank))).first->second;
  made.unit_bytes = storage_.shape_of(rank).unit_bytes;
  if (storage_.has_part_of(rank)) {
    made.met = true;
    made.control = &storage_.control_of(rank);
    map_whole(made, storage_.base_of(rank));
  }
  return *find(rank);
}

void Targets::map_whole(Target& target, std::byte* base) {
  target.base = base;
  // The slow path is the one that keeps the profile and reports failures.
  if (base && !transport_.engine().profile() && !has_failed(target))
    target.fast_bytes = storage_.shape_of(target.rank).size;
}

// In a window over several hosts a neighbour is asked on first use, so that no rank keeps a table of keys.
Target& Targets::meet(Rank rank) {
  Target& target = (*this)[rank];
  if (target.met) [[likely]]
    return target;
  Heap& heap = storage_.service().heap();
  if (!heap.shares_with(target.peer())) {
    target.met = true;
    return target;
  }
  const Location location = storage_.is_on_one_host() ? storage_.location_of(rank) : locate(target, 0);
  if (std::exchange(target.met, true)) return target;
  target.control_mapping = heap.map(target.peer(), location.control);
  target.control = reinterpret_cast<Control*>(target.control_mapping.get());
  const Area* area = storage_.flavour() == Flavour::dynamic ? nullptr : remember(target, location);
  if (area) map_whole(target, area->mapped.get());
  return target;
}

Location Targets::locate(Target& target, std::int64_t offset) {
  Location location{};
  target.channel.wait(target.channel.ask({rma::Action::locate, {storage_.id(), offset}, sizeof(location)},
                                         {reinterpret_cast<std::byte*>(&location)}));
  return location;
}

const Area* Targets::remember(Target& target, const Location& location) {
  if (location.size == 0) return nullptr;
  if (location.memory.is_mappable() &&
      !fits(location.memory.offset, location.size, location.memory.pages.size))
    fail(Errc::protocol, "rank %d describes window memory that lies outside its pages", target.rank);
  const auto [entry, is_new] = target.areas.try_emplace(location.start, Area{location.start, location.size});
  Area& area = entry->second;
  area.size = location.size;
  area.region = location.region;
  if (is_new && target.control) area.mapped = storage_.service().heap().map(target.peer(), location.memory);
  return &area;
}

const Area* Targets::find_attached(Target& target, std::int64_t offset) {
  if (target.rank == own_rank_) return storage_.exposure().areas().holding(offset);
  const std::uint64_t version = target.control ? target.control->detaches.load() : synchronisations_;
  if (std::exchange(target.areas_version, version) != version) target.areas.clear();
  if (const Area* known = target.areas.holding(offset)) return known;
  const Area* area = remember(target, locate(target, offset));
  return area && area->holds(offset, 1) ? area : nullptr;
}

void Targets::give_way() {
  credit_ = polling_credit;
  transport_.engine().progress();
}

void Targets::await(std::span<rma::Channel* const> channels, rma::Where where) {
  fence_mapped(where);
  rma::Ledger::await(channels, where);
  forget_attached();
}

void Targets::flush(Target& target, rma::Where where) {
  fence_mapped(where);
  target.channel.await(target.channel.flush(where));
  forget_attached();
  target.channel.report();
}

void Targets::flush_all(rma::Where where) {
  fence_mapped(where);
  forget_attached();
  if (!ledger_.is_settled()) ledger_.complete(where);
}

void Targets::on_failure(Rank lost) {
  Target* target = find(lost);
  if (!target) return;
  // Stores through a mapping seemed to succeed, and the next flush has to say that they did not.
  if (target->is_open()) target->channel.unsettle();
  target->open_bytes = target->fast_bytes = 0;
}

void Targets::explain(Peer peer, const rma::Fault& fault) {
  const Rank rank = storage_.group()->rank_of(peer);
  if (fault.reason == rma::Fault::Reason::outside) fail_outside(rank, fault.offset, fault.bytes);
  if (fault.reason == rma::Fault::Reason::withdrawn) {
    // The target may have given the window up.
    if (const Rank lost = storage_.exposure().locks().lost_member(); lost != Group::absent)
      throw transport_.failure(storage_.group()->peer(lost));
    fail(Errc::out_of_range, "target rank %d has detached or freed the memory of %s", rank, name());
  }
  if (fault.lost < 0 || fault.lost >= storage_.size())
    fail(Errc::protocol, "rank %d blames a stranger", rank);
  // The target may have heard first; every operation is to end with the same cause.
  const Peer lost = storage_.group()->peer(fault.lost);
  if (!transport_.failed(lost)) transport_.fail(lost, format("rank %d of %s has lost it", rank, name()));
  throw transport_.failure(lost);
}

void Targets::fail_outside(Rank rank, std::int64_t offset, std::uint64_t bytes) const {
  const auto length = static_cast<unsigned long long>(bytes);
  if (storage_.flavour() == Flavour::dynamic) {
    fail(Errc::out_of_range,
         "%llu bytes at offset %lld (address %#llx) are not attached to %s at target rank %d", length,
         static_cast<long long>(offset), static_cast<unsigned long long>(offset), name(), rank);
  }
  const Shape& shape = storage_.shape_of(rank);
  fail(Errc::out_of_range,
       "%llu bytes at offset %lld (displacement %lld in units of %llu) lie outside %s, which has %llu "
       "bytes at target rank %d",
       length, static_cast<long long>(offset),
       static_cast<long long>(offset) / static_cast<long long>(shape.unit_bytes),
       static_cast<unsigned long long>(shape.unit_bytes), name(), static_cast<unsigned long long>(shape.size),
       rank);
}

}  // namespace weft::osc
