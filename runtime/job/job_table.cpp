#include "runtime/job/job_table.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/job/wire.hpp"

namespace weft {
namespace {

// A place is an offset times this, plus a length.
constexpr std::uint64_t table_entry_limit = 64 * MiB;

}  // namespace

JobTable::JobTable(std::span<const int> node_of_rank, const Words& hosts,
                   const std::vector<Peer>& local_peers)
    : file_(Fd::checked(memfd_create("weft-job", MFD_CLOEXEC), "make the table of addresses")),
      size_(static_cast<int>(node_of_rank.size())),
      end_(index_bytes()) {
  if (ftruncate(fd(), static_cast<off_t>(end_)) != 0) fail_system("make the table of addresses");
  index_ = Mapping(index_bytes(), fd());
  std::ranges::copy(node_of_rank, nodes());
  write(size_, wire::encode(hosts));
  write(size_ + 1, wire::encode(local_peers));
}

JobTable::JobTable(Fd file, int job_size)
    : file_(std::move(file)), size_(job_size), index_(index_bytes(), fd()) {}

Words JobTable::hosts() const { return wire::decode<Words>(read(size_)); }

std::vector<Peer> JobTable::local_peers() const { return wire::decode<std::vector<Peer>>(read(size_ + 1)); }

std::string JobTable::read(int entry) const {
  const std::uint64_t place = places()[entry].load(std::memory_order_acquire);
  std::string text(place % table_entry_limit, '\0');
  if (pread(fd(), text.data(), text.size(), static_cast<off_t>(place / table_entry_limit)) !=
      std::ssize(text))
    fail_system("read the table of addresses");
  return text;
}

void JobTable::write(int entry, std::string_view text) {
  errno = EFBIG;
  if (text.size() >= table_entry_limit ||
      pwrite(fd(), text.data(), text.size(), static_cast<off_t>(end_)) != std::ssize(text))
    fail_system("fill the table of addresses");
  places()[entry].store(end_ * table_entry_limit + text.size(), std::memory_order_release);
  end_ += text.size();
}

}  // namespace weft
