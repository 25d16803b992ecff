#include "transport/rdma/registrations.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace weft::rdma {
namespace {

constexpr int borrowed_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ;
constexpr std::size_t max_borrowed = 4096;

std::uint64_t space_of(ibv_pd* domain) { return reinterpret_cast<std::uintptr_t>(domain); }

AddressRange range_of(ConstBytes bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(bytes.data());
  return {start, start + bytes.size()};
}

// Queue pairs yet to be made count against `ulimit -l` too, so leave most of it to them.
std::size_t budget_within_limit(const Verbs& verbs, std::size_t budget_bytes) {
  rlimit limit{};
  if (verbs.may_lock_freely() || getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return budget_bytes;
  return std::min<std::size_t>(budget_bytes, limit.rlim_cur / 3);
}

}  // namespace

Registrations::Registrations(const Verbs& verbs, Transport& transport, RemoteMemory& memory)
    : verbs_(verbs),
      log_(transport.log()),
      memory_(memory),
      budget_bytes_(budget_within_limit(verbs, transport.settings().registration_budget_bytes)),
      // Where a child gets holes for registered pages, the program's own must not stay registered.
      keeps_private_buffers_(verbs.survives_fork()) {}

void Registrations::follow_regions() {
  const auto withdrawn = [this](RegionId region) {
    for (auto* index : {&borrowed_, &granted_})
      index->erase_if([&](const Entry& one) { return one.value.region == region; });
  };
  const auto pinned = [this](ConstBytes bytes) {
    const auto overlaps = [&](const Entry& one) { return one.range.overlaps(range_of(bytes)); };
    borrowed_.erase_if([&](const Entry& one) { return overlaps(one) && one.value.pin.use_count() == 1; });
    return borrowed_.any_of(overlaps) || granted_.any_of(overlaps);
  };
  memory_.set_card_hooks(withdrawn, pinned);
}

bool Registrations::drop_unmapped() {
  return watch_.collect([this](const AddressRange& lost) {
    borrowed_.erase_if([&](const Entry& one) { return one.range.overlaps(lost); });
    granted_.erase_if([&](const Entry& one) {
      if (one.range.overlaps(lost)) stale_grants_.push_back(one.value.pin);
      return one.range.overlaps(lost);
    });
  });
}

std::shared_ptr<void> Registrations::take_stale_grants() {
  drop_unmapped();
  return stale_grants_.empty() ? nullptr
                               : std::make_shared<std::vector<Pin>>(std::exchange(stale_grants_, {}));
}

bool Registrations::watch(const AddressRange& range) {
  return verbs_.watches_unmapping && watch_.watch(range);
}

Pin Registrations::borrow(ibv_pd* domain, ConstBytes bytes) {
  const AddressRange wanted = range_of(bytes);
  if (bytes.size() > budget_bytes_ || !drop_unmapped()) return nullptr;
  if (const Entry* found = granted_.find(space_of(domain), wanted)) return found->value.pin;
  if (const Entry* found = borrowed_.find(space_of(domain), wanted)) return found->value.pin;
  if (borrowed_.size() >= max_borrowed) drop_idle();

  if (const auto [region, whole] = memory_.regions().around(bytes); region != 0) {
    const AddressRange outer = range_of(whole);
    const AddressRange pieces = whole_pieces(wanted.start - outer.start, bytes.size());
    const AddressRange part{outer.start + pieces.start, std::min(outer.start + pieces.end, outer.end)};
    watch(part);
    return add(borrowed_, domain, part, borrowed_access, region);
  }
  const AddressRange pages{wanted.start / page_bytes() * page_bytes(), round_up(wanted.end, page_bytes())};
  if (keeps_private_buffers_ && watch(pages)) return add(borrowed_, domain, pages, borrowed_access, 0);
  return pin(domain, wanted, borrowed_access);
}

Pin Registrations::grant(ibv_pd* domain, RegionId region, ConstBytes bytes, bool atomics) {
  const Entry* found = granted_.find(space_of(domain), range_of(bytes));
  if (found && found->value.region == region) return found->value.pin;
  borrowed_.erase_if([&](const Entry& one) { return range_of(bytes).holds(one.range); });
  const int access = borrowed_access | IBV_ACCESS_REMOTE_WRITE | (atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0);
  watch(range_of(bytes));
  return add(granted_, domain, range_of(bytes), access, region);
}

bool Registrations::drop_idle() {
  return borrowed_.erase_if([](const Entry& one) { return one.value.pin.use_count() == 1; }) != 0;
}

Pin Registrations::pin(ibv_pd* domain, const AddressRange& range, int access) {
  const std::size_t size = range.size();
  if (size <= budget_bytes_ && used_bytes_ + size > budget_bytes_) drop_idle();
  if (used_bytes_ + size > budget_bytes_) return nullptr;
  ibv_mr* made = verbs_.reg_mr(domain, reinterpret_cast<void*>(range.start), size, access);
  if (!made) {
    // Trying is slow, so remember where the limit lies.
    if (errno == ENOMEM) budget_bytes_ = used_bytes_ + size - 1;
    log_(LogLevel::debug, "cannot register %zu bytes, which are copied instead: %s", size, strerror(errno));
    return nullptr;
  }
  used_bytes_ += size;
  return {made, [this, size](ibv_mr* registration) {
            verbs_.dereg_mr(registration);
            used_bytes_ -= size;
          }};
}

Pin Registrations::add(RangeIndex<Kept>& index, ibv_pd* domain, const AddressRange& range, int access,
                       RegionId region) {
  Pin made = pin(domain, range, access);
  if (made) index.add(space_of(domain), range, {made, region});
  return made;
}

}  // namespace weft::rdma
