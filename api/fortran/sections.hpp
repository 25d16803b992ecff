// The buffers of mpi_f08, which come as descriptors.
#pragma once

#include "api/fortran/arguments.hpp"

namespace weft::fortran {

// CFI_cdesc_t, as far as gfortran and flang agree on it.
struct CDescriptor {
  std::int64_t extent(int index) const { return dimensions[index].extent; }
  std::int64_t stride(int index) const { return dimensions[index].stride; }

  void* base;
  std::int64_t element_bytes;
  int version;
  std::uint8_t rank;
  struct {
    std::int64_t lower_bound, extent, stride;
  } dimensions[15];
};

// What gfortran, from version 8 on, passes to a procedure that is not BIND(C).
struct GnuDescriptor {
  std::int64_t extent(int index) const {
    return dimensions[index].upper_bound - dimensions[index].lower_bound + 1;
  }
  std::int64_t stride(int index) const { return dimensions[index].stride * span; }

  void* base;
  std::int64_t offset, element_bytes;
  int version;
  std::uint8_t rank;
  std::int64_t span;
  struct {
    std::int64_t stride, lower_bound, upper_bound;
  } dimensions[15];
};

// So is an array with no elements, and one of assumed size, whose last extent is negative.
template <class Descriptor>
bool is_contiguous(const Descriptor& array) {
  bool contiguous = true;
  std::int64_t bytes = array.element_bytes;
  for (int index = 0; index < array.rank; bytes *= array.extent(index++)) {
    if (bytes == 0 || array.extent(index) <= 0) return true;
    contiguous &= array.extent(index) == 1 || array.stride(index) == bytes;
  }
  return contiguous;
}

// Gives the address for each buffer of a call, which goes on only if none has failed.
template <class Descriptor>
class Sections {
 public:
  explicit Sections(const Call& call) : call_(call) {}

  // It may point the count and the datatype at others.
  template <class Count>
  [[gnu::noinline]] void* described(const char* name, const Descriptor* array, Count*& count,
                                    MPI_Fint*& datatype, int partitions = 1) {
    if (is_contiguous(*array) || failure_) return array->base;
    static Count one = 1;
    const int given = own_datatype(*datatype);
    int& made = datatypes_[described_++] = given;
    failure_ = weft_fortran_describe(own_call(), made_, name, section_of(*array), partitions, *count, made);
    if (made != given) {
      count = &one;
      datatype = &made;
    }
    return array->base;
  }
  [[gnu::noinline]] void* copied(const Descriptor* array, bool written) {
    void* address = array->base;
    if (!is_contiguous(*array) && !failure_)
      failure_ = weft_fortran_copy(own_call(), made_, section_of(*array), written, address);
    return address;
  }
  [[gnu::noinline]] void* contiguous(const char* name, const Descriptor* array) {
    if (!is_contiguous(*array)) failure_ = weft_fortran_refuse_section(own_call(), name);
    return array->base;
  }

  int failure() const { return failure_; }
  void finish(MPI_Fint request = 0) {
    if (made_) weft_fortran_finish(made_, request);
  }

 private:
  static Section section_of(const Descriptor& array) {
    Section section{array.base, array.element_bytes, array.rank, {}};
    for (int index = 0; index < array.rank; ++index)
      section.dimensions[index] = {array.extent(index), array.stride(index)};
    return section;
  }
  Call own_call() const {
    return {call_.name, call_.scope, call_.scope == Call::comm ? own_comm(call_.handle) : call_.handle};
  }

  Call call_;
  StandIns* made_ = nullptr;
  int failure_ = MPI_SUCCESS;
  int described_ = 0;
  MPI_Fint datatypes_[2];
};

}  // namespace weft::fortran
