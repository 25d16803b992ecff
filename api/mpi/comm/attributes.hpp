// The values that a program caches on communicators, datatypes and windows.
#pragma once

#include <memory>
#include <vector>

#include "api/mpi/check.hpp"
#include "api/mpi/handle.hpp"

namespace weft::mpi {

enum class KeyvalKind : std::uint8_t { comm, type, window };

// It lives until the program has freed it and no attribute uses it.
struct Keyval : Counted {
  // The callbacks of the three kinds differ only in the type of the handle.
  using Copy = int(HandleBits owner, int key, void* extra_state, void* value, void* copy, int* keep);
  using Delete = int(HandleBits owner, int key, void* value, void* extra_state);

  ~Keyval();

  KeyvalKind kind = KeyvalKind::comm;
  int key = MPI_KEYVAL_INVALID;
  Copy* on_copy = nullptr;
  Delete* on_delete = nullptr;
  void* extra_state = nullptr;
  Ref<Keyval> until_freed;
};

// The bodies of MPI_*_create_keyval and MPI_*_free_keyval.
int make_keyval(KeyvalKind kind, void (*on_copy)(), void (*on_delete)(), void* extra_state);
void free_keyval(KeyvalKind kind, int* key);

template <class Copy, class Delete>
void create_keyval(KeyvalKind kind, Copy* on_copy, Delete* on_delete, int* key, void* extra_state) {
  check_pointer("keyval", key);
  using Function = void();
  *key = make_keyval(kind, reinterpret_cast<Function*>(on_copy), reinterpret_cast<Function*>(on_delete),
                     extra_state);
}

// Gives the results of MPI_*_get_attr. Call it directly for a predefined key.
void return_attribute(bool found, const void* value, void* attribute_val, int* flag);

// Fortran sets an attribute to an integer, and C then reads a pointer to it: to its box.
std::shared_ptr<MPI_Aint> make_attribute_box(MPI_Aint value);
// Null for a value that is no box.
std::shared_ptr<MPI_Aint> attribute_box_at(const void* value);

// The argument of MPI_*_set_name, cut to length and without trailing spaces.
std::string object_name(const char* argument, const char* text);

// One object's attributes. `owner` is the bits of its handle. A callback's failure is thrown with its code.
class Attributes {
 public:
  explicit Attributes(KeyvalKind kind) : kind_(kind) {}

  void set(HandleBits owner, int key, void* value);
  void get(int key, void* attribute_val, int* flag) const;
  void remove(HandleBits owner, int key);
  // Deletes all, the newest first. Call it while the handle is still valid; if it throws, keep the object.
  void clear(HandleBits owner);
  // Fills the attributes of a duplicate, which is left with none if this throws.
  void copy_to(HandleBits owner, Attributes& duplicate, HandleBits duplicate_owner) const;

 private:
  struct Entry {
    Ref<Keyval> keyval;
    void* value;
    std::shared_ptr<MPI_Aint> box = attribute_box_at(value);
    bool being_deleted = false;
  };

  std::size_t position_of(const Keyval& keyval) const;
  void remove(HandleBits owner, const Ref<Keyval>& keyval);

  KeyvalKind kind_;
  std::vector<Entry> entries_;
};

}  // namespace weft::mpi
