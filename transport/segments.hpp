// Memory that the other ranks of a host can map.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <unordered_map>

#include "runtime/bytes.hpp"
#include "runtime/posix.hpp"
#include "transport/descriptors.hpp"
#include "transport/region.hpp"

namespace weft {

class Job;
class Segments;
struct Settings;
struct SharedFile;

// Zeroed, nameless pages that cost nothing until they are touched. Destroy it with the engine held.
class Segment {
 public:
  Segment(const Segment&) = delete;
  ~Segment();

  std::byte* data() const { return bytes_.data(); }
  std::size_t size() const { return bytes_.size(); }
  // The file that holds the pages, or -1 if they are private.
  int descriptor() const;
  std::size_t file_offset() const { return file_offset_; }
  // Gives the pages wholly inside a range back to the system; they read as zero again.
  void discard(std::size_t offset, std::size_t size) const;

 private:
  friend class Segments;
  Segment(Segments& owner, std::shared_ptr<SharedFile> file, std::size_t file_offset, Bytes bytes,
          Mapping mapping);

  Segments& owner_;
  std::shared_ptr<SharedFile> file_;  // null if the pages are private
  std::size_t file_offset_;
  Bytes bytes_;
  Mapping mapping_;
};

// A peer's region in this process's address space, for as long as this lives. It stays out of core dumps.
struct PeerMapping {
  std::byte* data = nullptr;  // null if the region cannot be mapped
  Mapping pages;
};

// Whether memory is shared only if the settings allow the shm transport, or regardless, as a shared window
// is.
enum class Sharing { if_allowed, always };

class Segments {
 public:
  // Publishes how to reach this rank, if the job has another on its host.
  Segments(Job& job, const Settings& settings);
  ~Segments();
  // Does so in any case. What was allocated while this rank was alone stays private.
  void open();
  bool is_open() const { return descriptors_ != nullptr; }
  // Starts or stops the thread that lets other ranks map this one's segments.
  void serve_peers(bool on) {
    if (descriptors_) on ? descriptors_->start() : descriptors_->stop();
  }

  // Whether data may pass through memory shared with a peer; and with every rank of this host, which those
  // ranks all answer alike. These wait until such a peer has started.
  bool shares_with(Peer peer, Sharing sharing = Sharing::if_allowed) const;
  bool whole_node_shares() const;
  // False if a rank of this host has ended before it could say.
  bool whole_node_has_started() const;

  // Private pages if nobody could map them. Throws Errc::no_memory past `ulimit -v` or `-f`.
  std::unique_ptr<Segment> allocate(std::size_t size, std::size_t alignment = 1,
                                    Sharing sharing = Sharing::if_allowed);
  // Offers pages that the caller has mapped itself, from offset 0 of a memfd, and that stay mapped.
  std::unique_ptr<Segment> adopt(Fd memfd, Bytes pages);

  // A key for mapping alone, with no region id. Its segment is 0 unless the range lies in a shared one.
  RegionKey describe(ConstBytes range) const;
  // Maps another rank's region. It needs no call from that rank, but is slow: keep the result.
  PeerMapping map(Peer peer, const RegionKey& key, Sharing sharing = Sharing::if_allowed);

  // Whether a card has pinned any of a range. It would go on using pages that were discarded.
  std::function<bool(ConstBytes)> pinned;

  // For descriptors other than of memory; only where shares_with() some other rank.
  DescriptorExchange& descriptors() const { return *descriptors_; }
  Fd fetch(Peer peer, std::uint64_t id) const;

 private:
  friend class Segment;
  const DescriptorExchange::Address* address_of(Peer peer) const;
  std::shared_ptr<SharedFile> create_file(std::size_t size);

  Job& job_;
  bool shm_allowed_;
  bool may_attach_;
  std::unique_ptr<DescriptorExchange> descriptors_;  // null when this rank is alone on its host
  mutable std::unordered_map<Peer, DescriptorExchange::Address> addresses_;
  std::map<const std::byte*, Segment*, std::greater<>> by_address_;
  // Small segments are cut from one sparse file, so that many of them do not take many descriptors.
  std::shared_ptr<SharedFile> slab_;
  std::size_t slab_used_bytes_ = 0;
};

}  // namespace weft
