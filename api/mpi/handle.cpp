#include "api/mpi/handle.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdlib>

namespace weft::mpi {

HandleBits HandleSlots::widen(int low_bits) const {
  const auto bits = static_cast<std::uint32_t>(low_bits);
  const std::uint32_t index = bits & index_mask;
  return index < size_ && static_cast<std::uint32_t>(slots_[index].bits) == bits ? slots_[index].bits : bits;
}

void HandleSlots::grow() {
  const std::uint32_t first = std::max(size_, reserved_slots);
  const auto size = std::min<std::uint32_t>(first + std::max(first - reserved_slots, 64U), index_mask + 1);
  if (size == first)
    fail(MPI_ERR_NO_MEM, "the program holds too many %ss: %u", kind_.noun, size - reserved_slots);
  void* grown = slots_ ? std::realloc(slots_, size * sizeof(Slot)) : std::calloc(size, sizeof(Slot));
  if (!grown) throw std::bad_alloc();
  slots_ = static_cast<Slot*>(grown);
  if (size_ == 0) slots_[0].bits = made_mark | 1;  // or else a handle of zero would match
  for (std::uint32_t index = first; index < size; ++index) {
    slots_[index].bits = made_mark | (index + 1 < size ? index + 1 : 0);
  }
  size_ = size;
  first_free_ = first;
}

void HandleSlots::fail_handle(HandleBits bits, const char* argument) const {
  if (!argument) argument = kind_.argument;
  const HandleBits null_handles[] = {
      bits_of(MPI_COMM_NULL),    bits_of(MPI_DATATYPE_NULL), bits_of(MPI_ERRHANDLER_NULL),
      bits_of(MPI_GROUP_NULL),   bits_of(MPI_INFO_NULL),     bits_of(MPI_MESSAGE_NULL),
      bits_of(MPI_REQUEST_NULL), bits_of(MPI_OP_NULL),       bits_of(MPI_WIN_NULL),
      bits_of(MPI_FILE_NULL),    bits_of(MPI_SESSION_NULL)};
  if (std::count(std::begin(null_handles), std::end(null_handles), bits)) {
    fail(kind_.error_class, "%s is %s, but must be a valid %s", argument, kind_.null_name, kind_.noun);
  }
  const bool once_valid = (bits & made_mark) == made_mark && (bits & index_mask) < size_;
  fail(kind_.error_class, "%s is 0x%" PRIxPTR ", which %s, but must be a valid %s", argument,
       std::uintptr_t{bits}, once_valid ? "has been freed" : "no call has returned", kind_.noun);
}

}  // namespace weft::mpi
