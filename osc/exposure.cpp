#include "osc/exposure.hpp"

namespace weft::osc {
namespace {

LockMode take_mode(ConstBytes body) {
  const auto mode = take<LockMode>(body);
  if (mode == LockMode::none || mode > LockMode::joining)
    fail(Errc::protocol, "it named an unknown kind of lock");
  return mode;
}

}  // namespace

Exposure::Exposure(Service& service, ContextId window, const Group& group, Control& control, Bytes memory)
    : service_(service),
      window_(window),
      control_(control),
      base_(memory.empty() ? nullptr : memory.data()),
      locks_(service, window, group, control) {
  service.memory().expose({base_, memory.size()}, window, this);
  if (!memory.empty()) add_area(0, memory, window);
}

Exposure::~Exposure() {
  for (const auto& [start, area] : areas_) {
    if (area.region != window_) service_.memory().withdraw(area.region);
  }
  service_.memory().withdraw(window_);
}

void Exposure::add_area(std::int64_t start, Bytes memory, RegionId region) {
  areas_[start] = {start, memory.size(), region};
  mappable_ |= service_.heap().share(memory).is_mappable();
}

bool Exposure::attach(Bytes memory) {
  if (memory.empty()) {
    empty_attachments_.insert(memory.data());
    return true;
  }
  const auto start = reinterpret_cast<std::intptr_t>(memory.data());
  const auto below_end = areas_.lower_bound(start + static_cast<std::int64_t>(memory.size() - 1));
  if (below_end != areas_.end() && (below_end->first >= start || below_end->second.holds(start, 1)))
    return false;
  add_area(start, memory, service_.memory().expose(memory).id);
  return true;
}

bool Exposure::detach(const std::byte* base) {
  if (const auto empty = empty_attachments_.find(base); empty != empty_attachments_.end()) {
    empty_attachments_.erase(empty);
    return true;
  }
  const auto found = areas_.find(reinterpret_cast<std::intptr_t>(base));
  if (found == areas_.end()) return false;
  service_.memory().withdraw(found->second.region);
  areas_.erase(found);
  ++control_.detaches;
  return true;
}

bool Exposure::covers(std::int64_t offset, std::uint64_t bytes) const {
  return is_covered(offset, bytes, [this](std::int64_t at) { return areas_.holding(at); });
}

Location Exposure::locate(std::int64_t offset) const {
  const Heap& heap = service_.heap();
  Location location{.control = heap.share(std::as_bytes(std::span(&control_, 1)))};
  if (const Area* area = areas_.holding(offset)) {
    location.memory = heap.share({displaced(base_, area->start), area->size});
    location.region = area->region;
    location.start = area->start;
    location.size = area->size;
  }
  return location;
}

void Exposure::serve(const rma::Origin& origin, const rma::Request& request, std::span<const Run> runs,
                     ConstBytes body) {
  switch (request.action) {
    case rma::Action::accumulate:
    case rma::Action::fetch_accumulate: return accumulate(origin, request, runs, body);
    case rma::Action::lock: return locks_.request(origin, take_mode(body));
    case rma::Action::unlock: return locks_.release(take_mode(body));
    case rma::Action::complete: ++completions_[origin.peer]; return;
    case rma::Action::locate:
      return service_.memory().regions().answer(origin, bytes_of(locate(request.offset)));
    default:
      fail(Errc::protocol, "a window request of kind %d makes no sense", static_cast<int>(request.action));
  }
}

void Exposure::accumulate(const rma::Origin& origin, const rma::Request& request, std::span<const Run> runs,
                          ConstBytes body) {
  const auto [operation, held] = take<AccumulateDetails>(body);
  const std::size_t bytes = request.bytes;
  if (!operation.is_atomic() || operation.action > Action::compare_swap ||
      operation.fetches() != request.wants_answer() || !find_kernel(operation.op, operation.element) ||
      body.size() != operation.operand_bytes(bytes) ||
      (bytes != element_bytes(operation.element) &&
       (operation.is_compare() || bytes % element_bytes(operation.element) != 0)) ||
      (operation.is_compare() && operation.op != Op::replace))
    fail(Errc::protocol, "it sent an accumulate that contradicts itself");
  std::byte result[max_piece_bytes];
  apply(operation, base_, runs, body.data(), result,
        mappable_ && held != LockMode::exclusive ? &control_ : nullptr);
  if (request.wants_answer()) service_.memory().regions().answer(origin, {result, bytes});
}

}  // namespace weft::osc
