#include "osc/access.hpp"

namespace weft::osc {
namespace {

class ResultWithGaps final : public rma::Unpacker {
 public:
  explicit ResultWithGaps(const Buffer& result) : result_(result), layout_(result.layout) {}
  void unpack(std::size_t offset, ConstBytes in) override { result_.write(offset, in); }

 private:
  Buffer result_;
  Ref<const Datatype> layout_;
};

std::int64_t offset_of(const Buffer& there) { return reinterpret_cast<std::intptr_t>(there.base); }

bool is_one_piece(const Access& access, const Buffer& there) {
  return !there.layout && access.bytes <= max_piece_bytes;
}

bool has_gaps(const Access& access, const Buffer& there) {
  return there.layout || access.operand.layout || access.result.layout;
}

// Only a put or get of one block can move without copies, or by a card alone.
bool is_one_block(const Access& access, const Buffer& there) {
  return !access.operation.is_atomic() && !has_gaps(access, there);
}

rma::Ticket move_block(rma::Channel& channel, const Access& access, const rma::Place& place) {
  if (access.operation.action == Action::put) return channel.put(place, {access.operand.base, access.bytes});
  return channel.get(place, {access.result.base, access.bytes});
}

rma::Action wire_action(const Operation& operation) {
  if (operation.is_atomic())
    return operation.fetches() ? rma::Action::fetch_accumulate : rma::Action::accumulate;
  return operation.fetches() ? rma::Action::get : rma::Action::put;
}

// The operand for a piece, packed into `scratch` if it has gaps.
ConstBytes operand_of(const Access& access, std::size_t offset, std::size_t bytes, std::byte* scratch) {
  bytes = access.operation.operand_bytes(bytes);
  if (bytes == 0) return {};
  if (!access.operand.layout) return {access.operand.base + offset, bytes};
  access.operand.read(offset, {scratch, bytes});
  return {scratch, bytes};
}

void apply_in_pieces(const Access& access, const Buffer& there, std::byte* base, Control* contended) {
  std::byte operand[max_piece_bytes];
  std::byte result[max_piece_bytes];
  for (Pieces pieces(there, access.bytes, access.operation.element); pieces.next();) {
    apply(access.operation, base, pieces.runs(),
          operand_of(access, pieces.offset(), pieces.bytes(), operand).data(), result, contended);
    if (access.operation.fetches()) access.result.write(pieces.offset(), {result, pieces.bytes()});
  }
}

// In stretches, so that no other rank waits long for the mutex, and what is fetched is still in the cache.
void apply_to_block(const Access& access, std::int64_t offset, std::byte* base, Control* contended) {
  const std::size_t unit_bytes = element_bytes(access.operation.element);
  const std::size_t stretch_bytes = (access.operation.fetches() ? 2 : 16) * KiB * unit_bytes;
  for (std::size_t done = 0; done < access.bytes; done += stretch_bytes) {
    const Run run{offset + static_cast<std::int64_t>(done), 0, 1,
                  std::min(stretch_bytes, access.bytes - done)};
    apply(access.operation, base, {&run, 1}, displaced(access.operand.base, done),
          displaced(access.result.base, done), contended);
  }
}

}  // namespace

Receipt Accessor::perform(const Access& access) {
  epoch_.require_access(access.rank, access.displacement);
  if (access.bytes == 0) return {};
  const Shape& shape = storage_.shape_of(access.rank);
  const Bounds extent = access.type->true_bounds(access.count);
  std::int64_t offset;
  Bounds bounds;
  if (__builtin_mul_overflow(access.displacement, shape.unit_bytes, &offset) ||
      __builtin_add_overflow(offset, extent.low, &bounds.low) ||
      __builtin_add_overflow(offset, extent.high, &bounds.high)) {
    fail(Errc::out_of_range, "displacement %lld lies far outside %s at target rank %d",
         static_cast<long long>(access.displacement), targets_.name(), access.rank);
  }
  const bool is_dynamic = storage_.flavour() == Flavour::dynamic;
  if (!is_dynamic && !fits(bounds.low, bounds.width(), shape.size))
    targets_.fail_outside(access.rank, bounds.low, bounds.width());

  Target& target = targets_.meet(access.rank);
  if (!target.is_open() && !targets_.has_failed(target))
    epoch_.kind() == Epoch::Kind::lock_all ? passive_.join(target) : active_.open(target);
  targets_.require_alive(target);

  const Buffer there = access.type->buffer(displaced(nullptr, offset), access.count);
  rma::Ticket ticket = 0;
  if (is_dynamic) {
    ticket = perform_dynamic(target, access, there, bounds);
  } else if (target.base) {
    perform_mapped(target, access, there, target.base);
  } else if (is_one_block(access, there)) {
    ticket = move_block(target.channel, access, {storage_.id(), offset_of(there)});
  } else {
    ticket = send_pieces(target, access, there);
  }
  if (Profile* profile = targets_.transport().engine().profile())
    profile->add_transfer(target.peer(), access.bytes);
  return {&target.channel, ticket};
}

rma::Ticket Accessor::perform_dynamic(Target& target, const Access& access, const Buffer& there,
                                      const Bounds& bounds) {
  // The target checks a single piece before it applies any of it, which saves asking first.
  if (!target.control && is_one_piece(access, there)) return send_pieces(target, access, there);

  const auto find = [&](std::int64_t offset) { return targets_.find_attached(target, offset); };
  const Area* area = find(bounds.low);
  if (area && !area->holds(bounds.low, bounds.width())) area = nullptr;
  if (!area) {
    const auto require_covered = [&](std::int64_t offset, std::size_t bytes) {
      offset += offset_of(there);
      if (!is_covered(offset, bytes, find)) targets_.fail_outside(target.rank, offset, bytes);
    };
    if (there.layout) there.layout->for_each_block(0, there.size, require_covered);
    if (!there.layout) require_covered(0, there.size);
  }

  if (const bool is_own = target.rank == storage_.rank(); is_own || (area && area->mapped)) {
    perform_mapped(target, access, there, is_own ? nullptr : displaced(area->mapped.get(), -area->start));
    return 0;
  }
  const rma::Ticket ticket =
      area && is_one_block(access, there)
          ? move_block(target.channel, access, {area->region, offset_of(there) - area->start})
          : send_pieces(target, access, there);
  // Later operations may go through the mapping of one of the areas, and must not overtake this one.
  if (!area && target.control) targets_.flush(target, rma::Where::target);
  if (access.has_request) targets_.forget_attached();
  return ticket;
}

void Accessor::perform_mapped(Target& target, const Access& access, const Buffer& there, std::byte* base) {
  const Operation& operation = access.operation;
  const Buffer memory{displaced(base, offset_of(there)), there.size, there.layout};
  if (operation.action == Action::put) {
    copy(access.operand, memory, access.bytes);
  } else if (operation.action == Action::get) {
    copy(memory, access.result, access.bytes);
  } else {
    const bool is_private = target.rank == storage_.rank() && storage_.flavour() != Flavour::shared &&
                            !storage_.exposure().is_mappable();
    Control* contended = is_private || target.lock == LockMode::exclusive ? nullptr : target.control;
    // Even with nobody in the way, so that the next one can take the fast path.
    if (operation.is_one_word(access.bytes)) target.control->go_lock_free(offset_of(there));
    has_gaps(access, there) ? apply_in_pieces(access, there, base, contended)
                            : apply_to_block(access, offset_of(there), base, contended);
  }
  if (operation.action != Action::get) targets_.stored();
  if (!operation.fetches()) return;
  std::atomic_thread_fence(std::memory_order_acquire);
  targets_.fetched(target.rank);
}

rma::Ticket Accessor::send_pieces(Target& target, const Access& access, const Buffer& there) {
  const Operation& operation = access.operation;
  const AccumulateDetails details{operation, target.lock};
  const Ref<rma::Unpacker> unpacker = access.result.layout ? new ResultWithGaps(access.result) : nullptr;
  const auto send = [&](std::span<const Run> runs, std::size_t offset, std::size_t bytes) -> rma::Ticket {
    std::byte scratch[max_piece_bytes];
    const bool is_block = runs.size() == 1 && runs[0].count == 1;
    const rma::Piece piece{wire_action(operation),
                           {storage_.id(), runs[0].offset},
                           bytes,
                           operand_of(access, offset, bytes, scratch),
                           operation.is_atomic() ? bytes_of(details) : ConstBytes(),
                           is_block ? std::span<const Run>() : runs};
    const bool is_last = offset + bytes == access.bytes;
    if (operation.fetches())
      return target.channel.ask(piece, {access.result.base, offset, unpacker},
                                is_last ? Urgency::now : Urgency::with_next);
    target.channel.send(piece, is_last ? Urgency::soon : Urgency::with_next);
    return 0;
  };
  if (const Run whole{offset_of(there), 0, 1, access.bytes}; is_one_piece(access, there))
    return send({&whole, 1}, 0, access.bytes);
  rma::Ticket last = 0;
  for (Pieces pieces(there, access.bytes, operation.element); pieces.next();)
    last = send(pieces.runs(), pieces.offset(), pieces.bytes());
  return last;
}

}  // namespace weft::osc
