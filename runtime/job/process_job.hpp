// What all jobs of real processes have in common, whoever launched them: address records and guests.
#pragma once

#include <map>

#include "runtime/job/job.hpp"
#include "runtime/log.hpp"

namespace weft {

class ProcessJob : public Job {
 public:
  int node_of(Peer peer) const final;
  std::string host_of(Peer peer) const final;

  void publish(const char* key, ConstBytes value) final;
  bool knows(Peer peer) const final;
  void resolve(Peer peer, const std::function<void()>& known) final;
  std::optional<std::vector<std::byte>> lookup(Peer peer, const char* key) const final;

  Introduction introduction_of(Peer peer) const final;
  Peer introduce(const Introduction& introduction) override;
  void drop_record(Peer guest) final;

 protected:
  virtual int node_of_rank(Rank rank) const = 0;
  virtual Words read_hosts() const = 0;
  // These are about the other ranks of this job.
  virtual bool has_record(Rank rank) const = 0;
  // Blocks until there is one.
  virtual std::string fetch_record(Rank rank) const = 0;
  // Leads to on_resolved().
  virtual void request_record(Rank rank) = 0;

  void on_resolved(Peer peer);
  // Where no launcher merges them.
  void log_once(LogLevel level, const std::string& text);

  std::string own_record_;  // keys and values in turn

 private:
  Words& hosts() const;
  std::string record_of(Peer peer) const;

  mutable Words hosts_;       // the job's own, then those of guests
  PeerMap<int> guest_nodes_;  // each plus one
  std::map<Peer, std::string> guest_records_;
  std::map<Peer, std::vector<std::function<void()>>> resolving_;
  Words logged_;
};

}  // namespace weft
