// Handles index tables, so a stale one is an error and not a crash.
#pragma once

#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>

#include "api/mpi/error.hpp"

namespace weft::mpi {

using HandleBits = std::uintptr_t;

template <class Handle>
HandleBits bits_of(Handle handle) {
  return (HandleBits)handle;
}

template <class Handle>
Handle handle_from(std::uintptr_t bits) {
  return (Handle)bits;
}

// The bits that a handle may use. A program whose handles are ints narrows it before any is made.
inline constinit HandleBits handle_mask = ~HandleBits{0};

// What a table's errors say: {MPI_ERR_COMM, "comm", "communicator", "MPI_COMM_NULL"}.
struct HandleKind {
  int error_class;
  const char* argument;
  const char* noun;
  const char* null_name;
};

// The low 24 bits of a handle are its slot; predefined handles are the numbers of reserved slots.
// Other handles have bits 30 and 31 set, and count the uses of their slot in all remaining bits.
class HandleSlots {
 public:
  constexpr explicit HandleSlots(const HandleKind& kind) : kind_(kind) {}

  // Restores what a handle lost by being converted to an int.
  HandleBits widen(int low_bits) const;

 protected:
  static constexpr HandleBits index_mask = (1 << 24) - 1;
  static constexpr HandleBits made_mark = 0xc0000000;
  static constexpr std::uint32_t reserved_slots = 0x400;

  // A free slot has the index of the next free one in place of its own, so no handle matches it.
  struct Slot {
    HandleBits bits;
    alignas(void*) std::byte holder[sizeof(void*)];
  };

  [[gnu::always_inline]] Slot* slot_of(HandleBits bits) const {
    const std::uint32_t index = bits & index_mask;
    if (index >= size_ || slots_[index].bits != bits) [[unlikely]]
      return nullptr;
    if (!slots_) __builtin_unreachable();
    return slots_ + index;
  }
  Slot& take_slot() {
    if (first_free_ == 0) [[unlikely]]
      grow();
    Slot& slot = slots_[first_free_];
    const HandleBits bits = (slot.bits & ~index_mask) | first_free_;
    first_free_ = slot.bits & index_mask;
    slot.bits = bits;
    return slot;
  }
  void free_slot(HandleBits bits) {
    slots_[bits & index_mask].bits = (((bits | index_mask) + 1) & handle_mask) | made_mark | first_free_;
    first_free_ = bits & index_mask;
  }
  [[gnu::cold, gnu::noinline]] void grow();
  [[noreturn, gnu::cold, gnu::noinline]] void fail_handle(HandleBits bits, const char* argument) const;

  Slot* slots_ = nullptr;
  std::uint32_t size_ = 0;
  std::uint32_t first_free_ = 0;
  HandleKind kind_;
};

// Define a table as `inline constinit`. It is never destroyed, since programs call MPI from exit handlers.
// Holder is Ref<Object>, or Object* for a table that owns nothing.
template <class Object, class Handle, class Holder = Ref<Object>>
class HandleTable : public HandleSlots {
 public:
  using HandleSlots::HandleSlots;

  Handle add(Holder object) { return fill(take_slot(), std::move(object)); }
  void add_predefined(Handle handle, Holder object) {
    if (!slots_) grow();
    Slot& slot = slots_[bits_of(handle) & index_mask];
    slot.bits = bits_of(handle);
    fill(slot, std::move(object));
  }
  static bool is_predefined(Handle handle) { return (bits_of(handle) & index_mask) < reserved_slots; }

  [[gnu::always_inline]] Object* find(Handle handle) const {
    Slot* slot = slot_of(bits_of(handle));
    return slot ? &*holder_in(*slot) : nullptr;
  }
  // Throws for a null, freed or made-up handle. `argument` replaces the kind's usual argument name.
  [[gnu::always_inline]] Object& get(Handle handle, const char* argument = nullptr) const {
    Slot* slot = slot_of(bits_of(handle));
    if (!slot) fail_handle(bits_of(handle), argument);
    return *holder_in(*slot);
  }

  // Gives a live handle another object.
  Holder replace(Handle handle, Holder object) {
    return std::exchange(holder_in(*slot_of(bits_of(handle))), std::move(object));
  }

  // The handle must be live and not predefined.
  Holder remove(Handle handle) {
    Holder object = std::move(holder_in(slots_[bits_of(handle) & index_mask]));
    free_slot(bits_of(handle));
    return object;
  }

  // Visits the objects that the program has made and not freed.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (std::uint32_t index = reserved_slots; index < size_; ++index) {
      if ((slots_[index].bits & index_mask) == index) visit(*holder_in(slots_[index]));
    }
  }

 private:
  static_assert(sizeof(Holder) == sizeof(void*));  // NOLINT(bugprone-sizeof-expression)

  static Holder& holder_in(Slot& slot) { return *std::launder(reinterpret_cast<Holder*>(slot.holder)); }
  static Handle fill(Slot& slot, Holder object) {
    if constexpr (std::is_base_of_v<ErrorScope, Object>) object->handle_bits = slot.bits;
    new (slot.holder) Holder(std::move(object));
    return handle_from<Handle>(slot.bits);
  }
};

}  // namespace weft::mpi
