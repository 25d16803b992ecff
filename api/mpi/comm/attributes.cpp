#include "api/mpi/comm/attributes.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "api/mpi/state.hpp"
#include "runtime/text.hpp"

namespace weft::mpi {
namespace {

// Keys stay clear of the predefined ones of every ABI, and come round again only after the last.
constexpr int first_key = 1 << 10;
constexpr int last_key = 1 << 29;
constinit int next_key = first_key;

std::unordered_map<int, Keyval*>& live_keyvals() {
  static auto* const never_destroyed = new std::unordered_map<int, Keyval*>;
  return *never_destroyed;
}

// A freed key still names the attributes that were set with it, so that they can be read and deleted.
// Programs that free a key from its own delete callback free it once for each of them.
enum class FreedKey { allowed, refused };

Keyval& keyval_of(KeyvalKind kind, int key, FreedKey freed) {
  static constexpr const char* owners[] = {"communicators", "datatypes", "windows"};
  const auto found = live_keyvals().find(key);
  if (key == MPI_KEYVAL_INVALID) fail(MPI_ERR_KEYVAL, "keyval is MPI_KEYVAL_INVALID");
  if (found == live_keyvals().end())
    fail(MPI_ERR_KEYVAL, "keyval is %d, but must be a key that the program has created and not freed", key);
  Keyval& keyval = *found->second;
  if (!keyval.until_freed && freed == FreedKey::refused)
    fail(MPI_ERR_KEYVAL, "keyval %d has been freed", key);
  if (keyval.kind != kind) {
    fail(MPI_ERR_KEYVAL, "keyval %d is for %s, but must be for %s", key,
         owners[static_cast<int>(keyval.kind)], owners[static_cast<int>(kind)]);
  }
  return keyval;
}

int copy_same_value(HandleBits, int, void*, void* value, void* copy, int* keep) {
  *static_cast<void**>(copy) = value;
  *keep = 1;
  return MPI_SUCCESS;
}

// They have a lock of their own, since callbacks make and open them without the engine.
struct AttributeBoxes {
  std::mutex mutex;
  std::unordered_map<const void*, std::weak_ptr<MPI_Aint>> by_address;
};

AttributeBoxes& attribute_boxes() {
  static auto* const never_destroyed = new AttributeBoxes;
  return *never_destroyed;
}

}  // namespace

std::shared_ptr<MPI_Aint> make_attribute_box(MPI_Aint value) {
  std::shared_ptr<MPI_Aint> box(new MPI_Aint(value), [](const MPI_Aint* unused) {
    const std::lock_guard held(attribute_boxes().mutex);
    attribute_boxes().by_address.erase(unused);
    delete unused;
  });
  const std::lock_guard held(attribute_boxes().mutex);
  attribute_boxes().by_address[box.get()] = box;
  return box;
}

std::shared_ptr<MPI_Aint> attribute_box_at(const void* value) {
  const std::lock_guard held(attribute_boxes().mutex);
  const auto found = attribute_boxes().by_address.find(value);
  return found == attribute_boxes().by_address.end() ? nullptr : found->second.lock();
}

Keyval::~Keyval() { live_keyvals().erase(key); }

int make_keyval(KeyvalKind kind, void (*on_copy)(), void (*on_delete)(), void* extra_state) {
  const auto keyval = make_ref<Keyval>();
  keyval->kind = kind;
  // The predefined callbacks are the same for each kind, and those that do nothing are null.
  const bool duplicates = on_copy == reinterpret_cast<void (*)()>(MPI_COMM_DUP_FN);
  keyval->on_copy = duplicates ? copy_same_value : reinterpret_cast<Keyval::Copy*>(on_copy);
  keyval->on_delete = reinterpret_cast<Keyval::Delete*>(on_delete);
  keyval->extra_state = extra_state;
  int key;
  do {
    key = std::exchange(next_key, next_key == last_key ? first_key : next_key + 1);
  } while (!live_keyvals().try_emplace(key, keyval.get()).second);
  keyval->key = key;
  keyval->until_freed = keyval;
  return key;
}

void free_keyval(KeyvalKind kind, int* key) {
  const Ref<Keyval> last_use = std::move(keyval_of(kind, at("keyval", key), FreedKey::allowed).until_freed);
  *key = MPI_KEYVAL_INVALID;
}

void return_attribute(bool found, const void* value, void* attribute_val, int* flag) {
  check_pointer("attribute_val", attribute_val);
  at("flag", flag) = found;
  if (found) std::memcpy(attribute_val, &value, sizeof(value));
}

std::string object_name(const char* argument, const char* text) {
  check_pointer(argument, text);
  const std::string_view name = std::string_view(text).substr(0, MPI_MAX_OBJECT_NAME - 1);
  return std::string(name.substr(0, name.find_last_not_of(' ') + 1));
}

std::size_t Attributes::position_of(const Keyval& keyval) const {
  const auto uses_it = [&](const Entry& entry) { return entry.keyval.get() == &keyval; };
  return std::find_if(entries_.begin(), entries_.end(), uses_it) - entries_.begin();
}

void Attributes::set(HandleBits owner, int key, void* value) {
  const Entry entry{&keyval_of(kind_, key, FreedKey::refused), value};
  while (position_of(*entry.keyval) != entries_.size()) remove(owner, entry.keyval);
  entries_.push_back(entry);
}

void Attributes::get(int key, void* attribute_val, int* flag) const {
  const std::size_t position = position_of(keyval_of(kind_, key, FreedKey::allowed));
  const bool found = position != entries_.size();
  return_attribute(found, found ? entries_[position].value : nullptr, attribute_val, flag);
}

void Attributes::remove(HandleBits owner, int key) {
  remove(owner, &keyval_of(kind_, key, FreedKey::allowed));
}

void Attributes::remove(HandleBits owner, const Ref<Keyval>& keyval) {
  std::size_t position = position_of(*keyval);
  if (position == entries_.size()) return;
  int code = MPI_SUCCESS;
  if (!std::exchange(entries_[position].being_deleted, true) && keyval->on_delete) {
    code = call_back(keyval->on_delete, owner, keyval->key, entries_[position].value, keyval->extra_state);
    // The callback or another thread may have changed any attribute, this one included.
    position = position_of(*keyval);
  }
  if (position != entries_.size() && entries_[position].being_deleted) {
    entries_[position].being_deleted = false;
    if (code == MPI_SUCCESS) entries_.erase(entries_.begin() + position);
  }
  if (code != MPI_SUCCESS)
    fail_in_callback(code, format("the delete callback of keyval %d returned %d", keyval->key, code));
}

void Attributes::clear(HandleBits owner) {
  if (std::any_of(entries_.begin(), entries_.end(), [](const Entry& entry) { return entry.being_deleted; })) {
    constexpr int classes[] = {MPI_ERR_COMM, MPI_ERR_TYPE, MPI_ERR_WIN};
    fail(classes[static_cast<int>(kind_)], "a delete callback cannot free the object that it is called for");
  }
  while (!entries_.empty()) remove(owner, Ref<Keyval>(entries_.back().keyval));
}

void Attributes::copy_to(HandleBits owner, Attributes& duplicate, HandleBits duplicate_owner) const {
  for (const Entry& entry : std::vector(entries_)) {
    const Keyval& keyval = *entry.keyval;
    if (!keyval.on_copy) continue;
    void* copy = nullptr;
    int keep = 0;
    const int code =
        call_back(keyval.on_copy, owner, keyval.key, keyval.extra_state, entry.value, &copy, &keep);
    if (code != MPI_SUCCESS) {
      for (const Entry& made : std::exchange(duplicate.entries_, {})) {
        if (Keyval::Delete* on_delete = made.keyval->on_delete)
          call_back(on_delete, duplicate_owner, made.keyval->key, made.value, made.keyval->extra_state);
      }
      fail_in_callback(code, format("the copy callback of keyval %d returned %d", keyval.key, code));
    }
    if (keep) duplicate.entries_.push_back({entry.keyval, copy});
  }
}

}  // namespace weft::mpi
