// What a rank knows of its job, and its line to the launcher.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/bytes.hpp"
#include "runtime/engine.hpp"
#include "runtime/peer_table.hpp"

namespace weft {

// A message that has arrived and that no receive has matched.
struct UnmatchedMessage {
  Peer peer;
  int tag;
  std::uint64_t context;
  std::uint64_t bytes;
};

class Job {
 public:
  // What the launcher may ask of a running rank. These run on the helper thread, which holds the engine.
  struct Observer {
    std::function<void(Peer peer, const std::string& cause)> peer_died;
    std::function<std::vector<UnmatchedMessage>(std::size_t at_most)> unmatched_messages;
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
  // The process that all ranks of this host descend from, or 0 if it is not known.
  int daemon_pid() const { return daemon_pid_; }
  // The peers on this host in rising order, this one included.
  std::span<const Peer> local_peers() const { return local_peers_; }
  // From 0 to node_count() - 1, the same on every rank, and cheap.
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
  int daemon_pid_ = 0;
  std::vector<Peer> local_peers_{Peer{}};
};

std::string this_host_name();

// Joins the job that PMIx describes, or makes a job of one.
std::unique_ptr<Job> join_job();

}  // namespace weft
