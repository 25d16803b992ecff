#include "io/file.hpp"

#include <fcntl.h>

#include <filesystem>
#include <numeric>

#include "coll/collectives.hpp"
#include "datatype/reduction.hpp"

namespace weft::io {

File::File(coll::Collectives& collectives, RemoteMemory& memory, Segments& segments, Ref<const Group> group,
           Rank rank, ContextId context, std::string_view name, const Mode& mode)
    : engine_(collectives.pml().engine()),
      disk_(name),
      mode_(mode),
      team_(collectives, std::move(group), rank, context),
      two_phase_(std::in_place, team_, segments, disk_),
      independent_worker_(engine_),
      collective_worker_(engine_) {
  team_.name = disk_.path().c_str();
  words_.emplace(team_, memory, segments);
}

void File::on_first_rank(const std::function<void()>& step) {
  agree(team_, team_.rank() == 0 ? attempt(step) : nullptr);
}

void File::open(const Hints& hints) {
  const std::exception_ptr failure = attempt([&] { open_everywhere(hints); });
  if (!failure) return;
  away([&] { attempt([&] { disk_.close(); }); });
  std::rethrow_exception(failure);
}

void File::open_everywhere(const Hints& hints) {
  const int access = !mode_.writable ? O_RDONLY : mode_.readable ? O_RDWR : O_WRONLY;
  struct {
    Hints hints;
    RegionKey words;
    std::uint64_t pointer = 0;
  } common{hints};
  on_first_rank([&] {
    common.words = words_->create();
    away([&] {
      disk_.open(access | (mode_.create ? O_CREAT | (mode_.exclusive ? O_EXCL : 0) : 0), hints.permissions);
      if (mode_.append) common.pointer = disk_.size();
      // The program may change its directory before then.
      if (mode_.delete_on_close) path_to_delete_ = std::filesystem::absolute(path());
    });
    words_->set_pointer(common.pointer);
    if (hints.stripe_bytes == 0) common.hints.stripe_bytes = static_cast<std::int64_t>(disk_.block_bytes());
  });
  team_.broadcast(Buffer::of(&common, sizeof common), 0);
  hints_ = common.hints;
  pointer = common.pointer;
  words_->join(common.words);
  agree(team_, team_.rank() == 0 ? nullptr : attempt([&] { away([&] { disk_.open(access, 0); }); }));
  const Buffer needs_locks = Buffer::of(&disk_.needs_locks, sizeof(bool));
  team_.allreduce(needs_locks, needs_locks, Reduction(Op::logical_or, Element::logical8));
}

void File::close() {
  independent_worker_.stop();
  collective_worker_.stop();
  const std::exception_ptr closing = away([&] {
    const bool syncs = disk_.dirty() && hints_.sync_on_close && !mode_.delete_on_close;
    const std::exception_ptr syncing = syncs ? attempt([&] { disk_.sync(); }) : nullptr;
    const std::exception_ptr releasing = attempt([&] { disk_.close(); });
    return syncing ? syncing : releasing;
  });
  const std::exception_ptr verdict = attempt([&] { agree(team_, closing); });
  words_.reset();
  two_phase_.reset();
  if (mode_.delete_on_close) on_first_rank([&] { away([&] { remove_file(path_to_delete_); }); });
  if (verdict) std::rethrow_exception(verdict);
}

// An aggregator's fsync may be the first to hear that another rank's data is lost.
void File::sync() {
  finish_accesses();
  agree(team_, attempt([&] { away([&] { disk_.sync(); }); }));
}

std::int64_t File::size() {
  return away([&] { return disk_.size(); });
}

void File::resize(const std::exception_ptr& failure, std::int64_t size) {
  finish_accesses();
  agree(team_, failure, "size", size);
  on_first_rank([&] { away([&] { disk_.resize(size); }); });
}

void File::preallocate(const std::exception_ptr& failure, std::int64_t size) {
  finish_accesses();
  agree(team_, failure, "size", size);
  on_first_rank([&] { away([&] { disk_.preallocate(size); }); });
}

void File::set_atomic(bool atomic) {
  finish_accesses();
  agree(team_, nullptr, "flag", atomic);
  atomic_ = atomic;
}

void File::set_hints(const std::exception_ptr& failure, const Hints& hints) {
  finish_collectives();
  agree(team_, failure);
  hints_ = hints;
  team_.broadcast(Buffer::of(&hints_, sizeof hints_), 0);
}

void File::set_view(const std::exception_ptr& failure, View view, bool at_shared_pointer, const Hints& hints,
                    std::string_view representation) {
  finish_accesses();
  agree(team_, failure, "datarep", static_cast<std::int64_t>(std::hash<std::string_view>()(representation)));
  struct {
    Hints hints;
    std::uint64_t pointer;
  } common{hints, team_.rank() == 0 ? words_->set_pointer(0) : 0};
  team_.broadcast(Buffer::of(&common, sizeof common), 0);
  if (at_shared_pointer) view.move_to(view_.offset_of(common.pointer));
  view_ = std::move(view);
  hints_ = common.hints;
  pointer = 0;
}

void File::seek_shared(const std::exception_ptr& failure, std::int64_t offset,
                       const Destination& destination) {
  finish_collectives();
  agree(team_, failure, "offset", offset);
  on_first_rank([&] { words_->set_pointer(destination(advance_shared(0))); });
}

std::uint64_t File::advance_in_order(std::uint64_t bytes) {
  finish_collectives();
  std::vector<std::uint64_t> sizes(team_.size());
  team_.allgather(Buffer::of(&bytes, sizeof bytes), sizes.data());
  std::uint64_t start = 0;
  if (team_.rank() == 0) start = advance_shared(std::accumulate(sizes.begin(), sizes.end(), start));
  team_.broadcast(Buffer::of(&start, sizeof start), 0);
  return std::accumulate(sizes.begin(), sizes.begin() + team_.rank(), start);
}

void File::perform(Access& access) {
  if (access.collective) finish_collectives();
  carry_out(access);
}

void File::start(const Ref<Access>& access) {
  if (access->stream.runs_user_code() && !access->failure) {
    access->failure = attempt([&] { away([&] { access->stream.hold(access->direction); }); });
    if (access->failure) access->range = {};
  }
  (access->collective ? collective_worker_ : independent_worker_).submit([this, access] {
    carry_out(*access);
  });
}

// In atomic mode each rank's access is one turn at the lock, and so cannot be mixed with the others'.
void File::carry_out(Access& access) {
  const Hints hints = hints_;
  const bool atomic = atomic_;
  const std::exception_ptr failure = attempt([&] {
    if (access.collective && !atomic && two_phase_->try_access(access, hints)) return;
    if (access.range.size() == 0) return;
    if (atomic) words_->lock(access.direction);
    const std::exception_ptr moving =
        away([&] { return attempt([&] { access_independently(disk_, access, hints); }); });
    if (atomic) words_->unlock(access.direction);
    if (moving) std::rethrow_exception(moving);
  });
  if (!access.failure) access.failure = failure;
  access.done = true;
}

WaitNote File::note(bool collective) const {
  return collective ? team_.note(team_.calls_started()) : disk_.note();
}

void File::finish_collectives() {
  if (!collective_worker_.idle()) engine_.wait([&] { return collective_worker_.idle(); }, note(true));
}

void File::finish_accesses() {
  finish_collectives();
  engine_.wait([&] { return independent_worker_.idle(); }, note());
}

}  // namespace weft::io
