// What a rank knows of its job, and its line to the launcher.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/bytes.hpp"
#include "runtime/engine.hpp"
#include "runtime/job/wire.hpp"
#include "runtime/job/words.hpp"
#include "runtime/peer_table.hpp"

namespace weft {

// A message that has arrived and that no receive has matched.
struct UnmatchedMessage {
  Peer peer;
  int tag;
  std::uint64_t context;
  std::uint64_t bytes;
};

// All that a process of another job needs to reach this one.
struct Introduction {
  PeerName name;
  std::string host;
  std::string record;
  WEFT_FIELDS(name, host, record)
};

// One of the programs of a job to be spawned. The paths are absolute.
struct SpawnedProgram {
  Words arguments;
  int count = 0;
  Words environment;  // in addition to the launcher's
  std::string directory;
  std::string search_path;  // which comes before PATH
  std::string host_list;
  std::string hostfile;
  std::string origin;  // the parent's directory, where the program is looked for last
  WEFT_FIELDS(arguments, count, environment, directory, search_path, host_list, hostfile, origin)
};

// A spawned process finds the name of its parents' port in this variable.
inline constexpr const char* parent_port_variable = "WEFT_INTERNAL_PARENT";

struct SpawnOutcome {
  void fail(std::string reason) {
    why = std::move(reason);
    failed = true;
  }

  std::atomic<bool> failed = false;
  std::string why;
};

class Job {
 public:
  // What the launcher may ask of a running rank. These run on the helper thread, which holds the engine.
  struct Observer {
    std::function<void(Peer peer, const std::string& cause)> peer_died;
    std::function<std::vector<UnmatchedMessage>(std::size_t at_most)> unmatched_messages;
    std::function<void()> send_profile = {};  // the job is about to be killed
  };

  virtual ~Job() = default;

  Peer self() const { return self_; }
  int size() const { return size_; }
  PeerTable& peers() { return peers_; }
  const PeerTable& peers() const { return peers_; }
  int app_number() const { return app_number_; }
  int node_count() const { return node_count_; }
  // How many processes the job's hosts have room for.
  int universe_size() const { return std::max(universe_size_, size_); }
  // Whether the job goes on when a rank dies. The launcher then tells of every death, and barrier() does not
  // wait for the dead.
  bool survives_losses() const { return survives_losses_; }
  // The peers on this host in rising order, this one included.
  std::span<const Peer> local_peers() const { return local_peers_; }
  // From 0 to node_count() - 1, the same on every rank, and cheap. A host that has only guests gets a higher
  // number, which other ranks need not share.
  virtual int node_of(Peer peer) const = 0;
  virtual std::string host_of(Peer peer) const = 0;

  // Adds to this rank's address record, which others can fetch once it is announced. One that is announced
  // again reaches the ranks that have not fetched it yet.
  virtual void publish(const char* key, ConstBytes value) = 0;
  virtual void announce() {}
  // Announces, and waits until every rank has. In a job of one host, all then see the new records.
  virtual void exchange() = 0;
  // Whether lookup() would answer at once.
  virtual bool knows(Peer /*peer*/) const { return true; }
  // Calls `known` once the peer is: at once, or later with the engine held on any thread. That takes until
  // the peer has announced its record, or a guest has been introduced. Call attach() first.
  virtual void resolve(Peer /*peer*/, const std::function<void()>& known) { known(); }
  // Blocks for a rank of this job that is not known. One that died before it announced has no keys.
  virtual std::optional<std::vector<std::byte>> lookup(Peer peer, const char* key) const = 0;
  // Waits, with the engine held and turning, until every rank has called this. It uses no transport.
  virtual void barrier(Engine& engine) = 0;

  // For a peer that is known. Its record is empty if it has been dropped.
  virtual Introduction introduction_of(Peer peer) const { return {peers_.name_of(peer), host_of(peer), ""}; }
  // Makes a guest known, or replaces its record. A rank of this job stays as it is.
  virtual Peer introduce(const Introduction& introduction) { return peers_.meet(introduction.name); }
  // Frees the record of a guest that has ended.
  virtual void drop_record(Peer /*guest*/) {}
  // Has the launcher start another job, and does not wait. If that fails, none of its processes is left.
  virtual std::shared_ptr<const SpawnOutcome> spawn(const std::vector<SpawnedProgram>& programs);
  // From now on the failure of this spawned process is no longer a failure to spawn it.
  virtual void note_parents_met() {}

  // Whether it is an error that another rank exits without initializing. It is, unless this is called with
  // false before announce(), as for sessions.
  virtual void need_all_ranks(bool /*needed*/) {}
  // The last API has finalized, so the process may now exit in any way; or one is initializing again.
  virtual void leave() {}
  virtual void rejoin() {}

  // Starts answering the launcher: deaths and the hang report. Called before the helper starts.
  virtual void attach(Engine& /*engine*/, const Observer& /*observer*/) {}
  // Whether the launcher wants a profile, and its delivery at finalize.
  virtual bool wants_profile() const { return false; }
  virtual void send_profile(const Profile& /*profile*/) {}
  // A warning that many ranks may have; the user sees it once for the job.
  virtual void warn_once(const std::string& text) = 0;
  // The same for what WEFT_LOG=info shows. The caller looks at the level.
  virtual void inform_once(const std::string& /*text*/) {}

  // This rank has seen a peer fail, so however it now ends, it did not fail first.
  virtual void note_loss(Peer /*lost*/) {}
  // Ends the whole job with this exit status. The message, if any, is shown once however many ranks abort.
  [[noreturn]] virtual void abort(int status, const std::string& message) = 0;
  // Ends the job because `lost` failed. Says nothing if the launcher can name the death itself.
  [[noreturn]] virtual void abort_after_loss(Peer lost, const std::string& message) = 0;

 protected:
  Peer self_{};
  int size_ = 1;
  PeerTable peers_;
  int app_number_ = 0;
  int node_count_ = 1;
  int universe_size_ = 1;
  bool survives_losses_ = false;
  std::vector<Peer> local_peers_{Peer{}};
};

std::string this_host_name();

// Joins the job that a daemon or a PMIx server describes, or makes a job of one.
std::unique_ptr<Job> join_job();

}  // namespace weft
