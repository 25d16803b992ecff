#include "transport/segments.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "runtime/job/job.hpp"
#include "runtime/job/settings.hpp"

namespace weft {
namespace {

constexpr const char* share_address_key = "weft.share";
constexpr std::size_t slab_bytes = 1 * GiB;

// Going past this limit would raise SIGXFSZ.
std::size_t largest_file_bytes() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return std::min<rlim_t>(limit.rlim_cur, PTRDIFF_MAX);
}

}  // namespace

struct SharedFile {
  SharedFile(DescriptorExchange& through, Fd file, std::size_t bytes)
      : exchange(through), fd(std::move(file)), size(bytes), id(exchange.offer(fd.get())) {}
  SharedFile(const SharedFile&) = delete;
  ~SharedFile() { exchange.withdraw(id); }

  DescriptorExchange& exchange;
  Fd fd;
  std::size_t size;
  std::uint64_t id;
};

Segment::Segment(Segments& owner, std::shared_ptr<SharedFile> file, std::size_t file_offset, Bytes bytes,
                 Mapping mapping)
    : owner_(owner),
      file_(std::move(file)),
      file_offset_(file_offset),
      bytes_(bytes),
      mapping_(std::move(mapping)) {
  if (file_) owner_.by_address_[data()] = this;
}

Segment::~Segment() {
  if (!file_) return;
  owner_.by_address_.erase(data());
  // Peers' mappings and other segments of the file would keep the pages alive.
  if (mapping_.data()) madvise(data(), size(), MADV_REMOVE);
}

int Segment::descriptor() const { return file_ ? file_->fd.get() : -1; }

void Segment::discard(std::size_t offset, std::size_t size) const {
  const std::size_t first = round_up(offset, page_bytes());
  const std::size_t end = (offset + size) / page_bytes() * page_bytes();
  if (first >= end) return;
  const Bytes pages(data() + first, end - first);
  const bool is_pinned = owner_.pinned && owner_.pinned(pages);
  // The advice fails for pages that the program has locked, and user-mode QEMU ignores it for a file's.
  if (!is_pinned && madvise(pages.data(), pages.size(), file_ ? MADV_REMOVE : MADV_DONTNEED) == 0) {
    const auto at = static_cast<off_t>(file_offset_ + first);
    if (file_) fallocate(descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, std::ssize(pages));
  } else if (pages.size() <= 1 * MiB) {
    std::memset(pages.data(), 0, pages.size());
  } else {
    const std::size_t half = round_up(pages.size() / 2, page_bytes());
    discard(first, half);
    discard(first + half, pages.size() - half);
  }
}

Segments::Segments(Job& job, const Settings& settings)
    : job_(job),
      shm_allowed_(settings.transports.shm),
      may_attach_(shm_allowed_ && settings.cross_memory_attach) {
  if (job.local_peers().size() > 1) open();
}

Segments::~Segments() = default;

void Segments::open() {
  descriptors_ = std::make_unique<DescriptorExchange>(may_attach_);
  job_.publish(share_address_key, bytes_of(descriptors_->address()));
}

bool Segments::whole_node_shares() const {
  return shm_allowed_ &&
         std::ranges::all_of(job_.local_peers(), [&](Peer peer) { return shares_with(peer); });
}

bool Segments::whole_node_has_started() const {
  return std::ranges::all_of(job_.local_peers(),
                             [&](Peer peer) { return peer == job_.self() || address_of(peer); });
}

const DescriptorExchange::Address* Segments::address_of(Peer peer) const {
  if (const auto known = addresses_.find(peer); known != addresses_.end()) return &known->second;
  if (!descriptors_ || job_.node_of(peer) != job_.node_of(job_.self())) return nullptr;
  const auto published = job_.lookup(peer, share_address_key);
  if (!published) return nullptr;
  ConstBytes bytes = *published;
  return &(addresses_[peer] = take<DescriptorExchange::Address>(bytes));
}

bool Segments::shares_with(Peer peer, Sharing sharing) const {
  if (peer == job_.self()) return true;
  const DescriptorExchange::Address* address = address_of(peer);
  return (shm_allowed_ || sharing == Sharing::always) && address &&
         address->reachable_from(descriptors_->address());
}

Fd Segments::fetch(Peer peer, std::uint64_t id) const { return descriptors_->fetch(*address_of(peer), id); }

std::shared_ptr<SharedFile> Segments::create_file(std::size_t size) {
  Fd fd = Fd::checked(memfd_create("weft", MFD_CLOEXEC), "create shared memory");
  errno = EFBIG;
  if (size > largest_file_bytes() || ftruncate(fd.get(), static_cast<off_t>(size)) != 0)
    fail_system("create %zu bytes of shared memory", size);
  return std::make_shared<SharedFile>(*descriptors_, std::move(fd), size);
}

std::unique_ptr<Segment> Segments::allocate(std::size_t size, std::size_t alignment, Sharing sharing) {
  std::shared_ptr<SharedFile> file;
  std::size_t offset = 0;
  if (size > PTRDIFF_MAX / 2) fail(Errc::no_memory, "cannot allocate %zu bytes", size);
  if (descriptors_ && size != 0 && (shm_allowed_ || sharing == Sharing::always)) {
    const std::size_t length = round_up(size, page_bytes());
    if (length > slab_bytes / 16) {
      file = create_file(length);
    } else {
      if (!slab_ || !fits(slab_used_bytes_, length, slab_->size)) {
        slab_ = create_file(std::max(length, std::min(slab_bytes, largest_file_bytes())));
        slab_used_bytes_ = 0;
      }
      file = slab_;
      offset = std::exchange(slab_used_bytes_, slab_used_bytes_ + length);
    }
  }
  Mapping mapping(size, file ? file->fd.get() : -1, offset, alignment);
  const Bytes bytes(mapping.data(), size);
  return std::unique_ptr<Segment>(new Segment(*this, std::move(file), offset, bytes, std::move(mapping)));
}

std::unique_ptr<Segment> Segments::adopt(Fd memfd, Bytes pages) {
  std::shared_ptr<SharedFile> file;
  if (descriptors_ && shm_allowed_)
    file = std::make_shared<SharedFile>(*descriptors_, std::move(memfd), pages.size());
  return std::unique_ptr<Segment>(new Segment(*this, std::move(file), 0, pages, {}));
}

RegionKey Segments::describe(ConstBytes range) const {
  RegionKey key{.size = range.size()};
  const auto found = by_address_.lower_bound(range.data());
  if (found == by_address_.end()) return key;
  const Segment& segment = *found->second;
  const std::size_t offset = range.data() - segment.data();
  if (fits(offset, range.size(), segment.size())) {
    key.segment = segment.file_->id;
    key.segment_offset = segment.file_offset_ + offset;
  }
  return key;
}

PeerMapping Segments::map(Peer peer, const RegionKey& key, Sharing sharing) {
  if (key.segment == 0 || key.size == 0 || !shares_with(peer, sharing)) return {};
  Fd fd;
  try {
    fd = fetch(peer, key.segment);
  } catch (const Error& error) {
    // The transport will name the death when the caller turns to it instead.
    if (error.code() != Errc::peer_failed) throw;
  }
  struct stat file {};
  if (!fd || fstat(fd.get(), &file) != 0 || !fits(key.segment_offset, key.size, file.st_size)) return {};
  const std::size_t lead = key.segment_offset % page_bytes();
  Mapping pages(lead + key.size, fd.get(), key.segment_offset - lead);
  madvise(pages.data(), pages.size(), MADV_DONTDUMP);
  return {pages.data() + lead, std::move(pages)};
}

}  // namespace weft
