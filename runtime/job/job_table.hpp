// What a daemon knows of a job, in a file that it shares with its ranks: where each rank is, and the address
// records that have reached this host. So a rank's start costs the same in a job of any size, and a record is
// fetched once for a host. Only the daemon writes.
#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "runtime/job/words.hpp"
#include "runtime/peer.hpp"
#include "runtime/posix.hpp"

namespace weft {

class JobTable {
 public:
  JobTable() = default;
  JobTable(std::span<const int> node_of_rank, const Words& hosts, const std::vector<Peer>& local_peers);
  JobTable(Fd file, int job_size);

  int fd() const { return file_.get(); }
  int node_of(Rank rank) const { return nodes()[rank]; }
  Words hosts() const;
  std::vector<Peer> local_peers() const;

  bool has_record(Rank rank) const { return places()[rank].load(std::memory_order_acquire) != 0; }
  std::string record(Rank rank) const { return read(rank); }
  void set_record(Rank rank, std::string_view record) { write(rank, record); }

 private:
  // The mapped part: the place of each record, of the hosts and of the local peers; then each rank's node.
  // Texts are appended behind it.
  std::atomic<std::uint64_t>* places() const {
    return reinterpret_cast<std::atomic<std::uint64_t>*>(index_.data());
  }
  int* nodes() const { return reinterpret_cast<int*>(places() + size_ + 2); }
  std::size_t index_bytes() const { return (size_ + 2) * sizeof(std::uint64_t) + size_ * sizeof(int); }
  std::string read(int entry) const;
  void write(int entry, std::string_view text);

  Fd file_;
  int size_ = 0;
  Mapping index_;
  std::uint64_t end_ = 0;
};

}  // namespace weft
