// Temporaries that stand in for an argument during a call, and convert the result when they are destroyed.
// What the call leaves alone, they leave alone. A null pointer stays null, for Weft to report.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <span>

#include "api/abi/layer.hpp"
#include "api/mpi/status.hpp"

namespace weft::abi {

// No call gives this as a result.
template <class Own>
Own unset() {
  return (Own)(std::intptr_t)INT_MIN;
}

template <class Own, class Foreign>
class Out {
 public:
  Out(Foreign* given, Foreign (*out)(Own), Own before = unset<Own>())
      : given_(given), out_(out), before_(before), value_(before) {}
  ~Out() {
    if (value_ != before_) *given_ = out_(value_);
  }
  operator Own*() { return given_ ? &value_ : nullptr; }

 private:
  Foreign* given_;
  Foreign (*out_)(Own);
  Own before_, value_;
};

template <class Own, class Foreign>
inline Out<Own, Foreign> in_out(Foreign* given, Own (*in)(Foreign), Foreign (*out)(Own)) {
  return {given, out, given ? in(*given) : unset<Own>()};
}

// Room for the entries of an array. Where memory runs out there is none, so the call fails on a null array.
template <class Own>
class Room {
 public:
  Room(const void* given, MPI_Count count) : count_(given ? std::max<MPI_Count>(count, 0) : 0) {
    if (!given) {
      entries_ = nullptr;
    } else if (count_ > std::ssize(nearby_)) {
      entries_ = static_cast<Own*>(reallocarray(nullptr, count_, sizeof(Own)));
      if (!entries_) count_ = 0;
    }
  }
  Room(const Room&) = delete;
  ~Room() {
    if (entries_ != nearby_) std::free(entries_);
  }
  operator Own*() { return entries_; }

 protected:
  Own nearby_[64];
  Own* entries_ = nearby_;
  MPI_Count count_;
};

template <class Own, class Foreign>
struct InArray : Room<Own> {
  InArray(const Foreign* given, MPI_Count count, Own (*in)(Foreign)) : Room<Own>(given, count) {
    for (MPI_Count i = 0; i < this->count_; ++i) this->entries_[i] = in(given[i]);
  }
};

// The conversions are part of the type, since the compiler cannot follow a pointer past the call.
template <class Own, auto out, auto in = nullptr>
struct OutArray : Room<Own> {
  using Foreign = decltype(out(Own{}));

  OutArray(Foreign* given, MPI_Count count) : Room<Own>(given, count), given(given) {
    if constexpr (std::is_null_pointer_v<decltype(in)>) {
      std::fill_n(this->entries_, this->count_, unset<Own>());
    } else {
      std::transform(given, given + this->count_, this->entries_, in);
    }
  }
  ~OutArray() {
    Foreign* place = given;
    for (const Own own : std::span(this->entries_, this->count_)) {
      if (own != unset<Own>()) *place = out(own);
      ++place;
    }
  }

  Foreign* given;
};

inline bool is_real(const Status* status) { return bits_of(status) > Status::ignored; }

inline void make_unset(MPI_Status& own) {
  own.MPI_SOURCE = own.MPI_TAG = own.MPI_ERROR = unset<int>();
  mpi::set_status_outcome(own, INT64_MAX, false);
}

inline void status_out(const MPI_Status& own, Status& given) {
  if (own.MPI_SOURCE != unset<int>()) given.source = rank_out(own.MPI_SOURCE);
  if (own.MPI_TAG != unset<int>()) given.tag = tag_out(own.MPI_TAG);
  if (own.MPI_ERROR != unset<int>()) given.error = error_out(own.MPI_ERROR);
  if (mpi::status_bytes(own) != INT64_MAX)
    given.set_outcome(mpi::status_bytes(own), mpi::status_cancelled(own));
}

class OutStatus {
 public:
  explicit OutStatus(Status* given) : given_(given) {
    if (is_real(given)) make_unset(own_);
  }
  ~OutStatus() {
    if (is_real(given_)) status_out(own_, *given_);
  }
  operator MPI_Status*() { return is_real(given_) ? &own_ : MPI_STATUS_IGNORE; }

 protected:
  Status* given_;
  MPI_Status own_;
};

// For the calls that set one field. The public ones may be garbage, so they are not read.
struct InoutStatus : OutStatus {
  explicit InoutStatus(Status* given) : OutStatus(given) {
    if (is_real(given)) mpi::set_status_outcome(own_, given->bytes(), given->cancelled());
  }
};

// The public fields keep the program's values: the only calls that read them hand them straight back.
class InStatus {
 public:
  explicit InStatus(const Status* given) : is_real_(is_real(given)) {
    if (!is_real_) return;
    own_ = {given->source, given->tag, given->error};
    mpi::set_status_outcome(own_, given->bytes(), given->cancelled());
  }
  operator const MPI_Status*() { return is_real_ ? &own_ : MPI_STATUS_IGNORE; }

 private:
  bool is_real_;
  MPI_Status own_;
};

struct Statuses : Room<MPI_Status> {
  Statuses(Status* given, int count) : Room(is_real(given) ? given : nullptr, count), given(given) {
    for (MPI_Count i = 0; i < count_; ++i) make_unset(entries_[i]);
  }
  ~Statuses() {
    Status* place = given;
    for (const MPI_Status& own : std::span(entries_, count_)) status_out(own, *place++);
  }

  Status* given;
};

// A string for which the program has less room than Weft may fill.
template <int own_room>
class ShortText {
 public:
  ShortText(char* given, int room, int* length) : given_(given), room_(room), length_(length) {
    own_[0] = '\0';
  }
  ~ShortText() {
    if (!given_) return;
    const int kept = strnlen(own_, room_ - 1);
    *std::copy_n(own_, kept, given_) = '\0';
    if (length_) *length_ = kept;
  }
  operator char*() { return given_ ? own_ : nullptr; }

 private:
  char* given_;
  int room_;
  int* length_;
  char own_[own_room];
};

}  // namespace weft::abi
