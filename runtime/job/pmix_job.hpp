// A job that a PMIx server describes, served by standard PMIx calls alone. Any launcher that offers PMIx will
// do.
#pragma once

#include <mutex>
#include <string>

#include "runtime/job/node_map.hpp"
#include "runtime/job/process_job.hpp"

namespace weft {

class PmixJob final : public ProcessJob {
 public:
  // Connects to the server, and learns the job's size and the ranks of this host.
  PmixJob();

  void announce() override;
  void exchange() override;
  void barrier(Engine& engine) override;
  std::shared_ptr<const SpawnOutcome> spawn(const std::vector<SpawnedProgram>& programs) override;
  void leave() override;
  void rejoin() override;
  void attach(Engine& engine, const Observer& observer) override;
  void warn_once(const std::string& text) override;
  void inform_once(const std::string& text) override;
  [[noreturn]] void abort(int status, const std::string& message) override;
  [[noreturn]] void abort_after_loss(Peer lost, const std::string& message) override;

 private:
  struct Layout {
    NodeMap nodes;
    Words hosts;
  };
  struct Answers;

  int node_of_rank(Rank rank) const override;
  Words read_hosts() const override { return layout().hosts; }
  bool has_record(Rank rank) const override { return records_.contains(rank); }
  std::string fetch_record(Rank rank) const override;
  void request_record(Rank rank) override;

  // Read when first needed, since it takes time for each rank.
  const Layout& layout() const;
  std::vector<Peer> peers_on(const std::string& host) const;
  void take_answers();

  std::string name_space_;
  bool connected_ = false;
  Engine* engine_ = nullptr;
  mutable std::optional<Layout> layout_;
  std::string record_key_ = "weft.record";
  mutable std::map<Rank, std::string> records_;
  std::shared_ptr<Answers> answers_;
};

}  // namespace weft
