// The address records of one job on this host: those of its own ranks, and those that they have asked for.
#pragma once

#include <map>
#include <set>

#include "launcher/messages.hpp"
#include "runtime/job/job_table.hpp"

namespace weft::launcher {

class Addresses {
 public:
  Addresses(const Launch& launch, int host, std::function<void(const Report&)> report,
            std::function<void(int asker, int rank)> answer)
      : launch_(launch), host_(host), report_(std::move(report)), answer_(std::move(answer)) {}

  // For a process that joins in this round.
  int table_fd(int round) { return round_numbered(round).table.fd(); }
  void announce(const Record& record);
  void resolve(int round, int rank, int asker);
  void on(const Record& record);
  // Nobody waits for the record of a rank that has ended.
  void close(int rank);

 private:
  struct Round {
    JobTable table;
    std::map<int, std::set<int>> askers;  // by the rank that they want
  };

  Round& round_numbered(int number);
  void set(Round& round, int rank, std::string_view data);

  const Launch& launch_;
  int host_;
  std::function<void(const Report&)> report_;
  std::function<void(int asker, int rank)> answer_;
  std::map<int, Round> rounds_;
  std::vector<int> closed_;
};

}  // namespace weft::launcher
