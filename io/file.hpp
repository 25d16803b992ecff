// A file that a group of ranks has open. Everything here needs the engine held, lets go of it for each
// system call, and throws FileError, or Error if a rank is lost.
#pragma once

#include <functional>
#include <optional>

#include "coll/team.hpp"
#include "io/access.hpp"
#include "io/error.hpp"
#include "io/shared_words.hpp"
#include "io/two_phase.hpp"
#include "io/worker.hpp"

namespace weft::io {

struct Mode {
  bool readable = false;
  bool writable = false;
  bool create = false;
  bool exclusive = false;
  bool append = false;
  bool delete_on_close = false;
};

// Where a seek leads, in the bytes of the view.
using Destination = std::function<std::uint64_t(std::uint64_t current)>;

class File {
 public:
  // The file alone uses `context`.
  File(coll::Collectives& collectives, RemoteMemory& memory, Segments& segments, Ref<const Group> group,
       Rank rank, ContextId context, std::string_view name, const Mode& mode);

  // These are collective, and end alike on every rank. A rank whose arguments were bad passes its `failure`.
  // Rank 0's hints count.
  void open(const Hints& hints);
  void close();
  void sync();
  void resize(const std::exception_ptr& failure, std::int64_t size);
  void preallocate(const std::exception_ptr& failure, std::int64_t size);
  void set_atomic(bool atomic);
  void set_hints(const std::exception_ptr& failure, const Hints& hints);
  // With `at_shared_pointer`, the view starts where that is now.
  void set_view(const std::exception_ptr& failure, View view, bool at_shared_pointer, const Hints& hints,
                std::string_view representation);
  // Rank 0 follows `destination`. `offset` is only compared.
  void seek_shared(const std::exception_ptr& failure, std::int64_t offset, const Destination& destination);
  // Takes bytes from the shared pointer in the order of the ranks, and returns where this rank's start.
  std::uint64_t advance_in_order(std::uint64_t bytes);

  std::uint64_t advance_shared(std::uint64_t bytes) { return words_->advance_pointer(bytes); }
  std::int64_t size();
  const View& view() const { return view_; }
  const Hints& hints() const { return hints_; }
  const Mode& mode() const { return mode_; }
  bool atomic() const { return atomic_; }
  const std::string& path() const { return disk_.path(); }
  coll::Team& team() { return team_; }

  // Both leave any error with the access. Collective accesses run in the order of these calls.
  void perform(Access& access);
  void start(const Ref<Access>& access);
  WaitNote note(bool collective = false) const;

  // Runs a step that may be slow, or run the program's code.
  template <class Step>
  auto away(Step&& step) {
    const WaitNote waiting = note();
    const Engine::Away away(engine_, &waiting);
    return step();
  }

  std::uint64_t pointer = 0;  // the individual one; like the shared one, a position in the view

 private:
  void open_everywhere(const Hints& hints);
  void carry_out(Access& access);
  void finish_collectives();
  void finish_accesses();
  void on_first_rank(const std::function<void()>& step);

  Engine& engine_;
  DiskFile disk_;
  Mode mode_;
  Hints hints_;
  View view_;
  bool atomic_ = false;
  std::string path_to_delete_;
  coll::Team team_;
  std::optional<SharedWords> words_;  // these two go at close(), since requests may outlive that
  std::optional<TwoPhase> two_phase_;
  // An independent access must not wait in line behind a collective one, which waits for other ranks.
  Worker independent_worker_;
  Worker collective_worker_;
};

}  // namespace weft::io
