#include "launcher/daemon/addresses.hpp"

namespace weft::launcher {

Addresses::Round& Addresses::round_numbered(int number) {
  if (const auto found = rounds_.find(number); found != rounds_.end()) return found->second;
  // The barrier at the end of a round keeps the ranks from being further apart.
  rounds_.erase(rounds_.begin(), rounds_.lower_bound(number - 1));
  std::vector<Peer> local_peers;
  for (int rank = 0; rank < std::ssize(launch_.host_of_rank); ++rank) {
    if (launch_.host_of_rank[rank] == host_) local_peers.push_back(Peer{rank});
  }
  Round& round = rounds_[number] = {JobTable(launch_.host_of_rank, launch_.hosts, local_peers)};
  for (const int rank : closed_) set(round, rank, "");
  return round;
}

void Addresses::set(Round& round, int rank, std::string_view data) {
  round.table.set_record(rank, data);
  if (const auto waiting = round.askers.extract(rank)) {
    for (const int asker : waiting.mapped()) answer_(asker, rank);
  }
}

void Addresses::announce(const Record& record) {
  set(round_numbered(record.round), record.rank, record.data);
  if (launch_.hosts.size() > 1) report_(record);
}

void Addresses::resolve(int round_number, int rank, int asker) {
  if (rank < 0 || rank >= std::ssize(launch_.host_of_rank))
    fail(Errc::protocol, "a rank asks for a rank %d", rank);
  Round& round = round_numbered(round_number);
  if (round.table.has_record(rank)) return answer_(asker, rank);
  const bool is_first = !round.askers.contains(rank);
  round.askers[rank].insert(asker);
  if (is_first && launch_.host_of_rank[rank] != host_) report_(RecordWanted{round_number, rank});
}

void Addresses::on(const Record& record) {
  const auto round = rounds_.find(record.round);
  if (round != rounds_.end() && round->second.askers.contains(record.rank))
    set(round->second, record.rank, record.data);
}

void Addresses::close(int rank) {
  closed_.push_back(rank);
  const bool others_may_ask = launch_.host_of_rank.at(rank) == host_ && launch_.hosts.size() > 1;
  if (rounds_.empty() && others_may_ask) report_(Record{0, rank});
  for (auto& [number, round] : rounds_) {
    if (round.table.has_record(rank)) continue;
    set(round, rank, "");
    if (others_may_ask) report_(Record{number, rank});
  }
}

}  // namespace weft::launcher
