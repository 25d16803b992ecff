#include "transport/rdma/unmap_watch.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <optional>

#include "runtime/error.hpp"
#include "runtime/system.hpp"

namespace weft::rdma {
namespace {

constexpr std::int64_t unwatchable_for_ns = 100'000'000;

// The whole mappings around a range, since watching part of one would split it and make mremap fail. They
// must be private and anonymous: a file can lose pages without a report.
std::optional<AddressRange> find_private_mappings(const AddressRange& range) {
  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"), std::fclose);
  AddressRange found;
  AddressRange mapping;
  std::array<char, 5> access{};
  std::uint64_t inode = 0;
  while (maps && std::fscanf(maps.get(), "%" SCNx64 "-%" SCNx64 " %4s %*x %*s %" SCNu64 "%*[^\n]",
                             &mapping.start, &mapping.end, access.data(), &inode) == 4) {
    if (mapping.end <= range.start) continue;
    if (inode != 0 || access[3] != 'p' || mapping.start > std::max(found.end, range.start)) break;
    found = {found.end == 0 ? mapping.start : found.start, mapping.end};
    if (found.holds(range)) return found;
  }
  return {};
}

}  // namespace

UnmapWatch::~UnmapWatch() {
  if (!listener_.joinable()) return;
  {
    // The listener takes this lock before it closes the descriptor.
    const std::lock_guard lock(mutex_);
    stop_->ring();
  }
  listener_.join();
}

bool UnmapWatch::start() {
  Fd reports(static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY)));
  // Before Linux 5.11 there is no such flag, and no need for it.
  if (!reports && errno == EINVAL)
    reports = Fd(static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK)));
  uffdio_api api{UFFD_API, UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP};
  if (!reports || ioctl(reports.get(), UFFDIO_API, &api) != 0 ||
      !(api.features & UFFD_FEATURE_PAGEFAULT_FLAG_WP))
    return false;
  try {
    stop_ = std::make_unique<Bell>();
    reports_ = std::move(reports);
    listener_ = start_thread("weft-unmaps", [this] { listen(); });
  } catch (const Error&) {
    reports_ = Fd();
  }
  return listener_.joinable();
}

bool UnmapWatch::watch(const AddressRange& range) {
  if (!reports_ && (refused_ || (refused_ = !start()))) return false;
  const std::int64_t now_ns = monotonic_ns();
  if (now_ns > unwatchable_until_ns_) unwatchable_.clear();
  for (const AddressRange& known : unwatchable_) {
    if (known.overlaps(range)) return false;
  }
  if (const std::optional<AddressRange> mappings = find_private_mappings(range)) {
    // No page is ever write-protected, so this mode causes no fault.
    uffdio_register request{{mappings->start, mappings->size()}, UFFDIO_REGISTER_MODE_WP};
    if (ioctl(reports_.get(), UFFDIO_REGISTER, &request) == 0) return true;
  }
  if (unwatchable_.empty()) unwatchable_until_ns_ = now_ns + unwatchable_for_ns;
  unwatchable_.push_back(range);
  return false;
}

void UnmapWatch::listen() {
  std::array<pollfd, 2> sources{{{reports_.get(), POLLIN, 0}, {stop_->fd(), POLLIN, 0}}};
  while (sources[1].revents == 0) {
    poll(sources.data(), sources.size(), -1);
    // Reading releases the caller, so the lock must already be held.
    const std::lock_guard lock(mutex_);
    has_losses_ = true;
    uffd_msg report{};
    if (read(reports_.get(), &report, sizeof report) != sizeof report) continue;
    AddressRange loss{report.arg.remove.start, report.arg.remove.end};
    if (report.event == UFFD_EVENT_REMAP)
      loss = {report.arg.remap.from, report.arg.remap.from + report.arg.remap.len};
    if (loss_count_ == losses_.size()) {
      loss = {0, UINT64_MAX};
      loss_count_ = 0;
    }
    losses_[loss_count_++] = loss;
  }
  reports_ = Fd();  // or the release of this thread's own stack could wait for a reader
}

bool UnmapWatch::collect(const std::function<void(const AddressRange&)>& lost) {
  if (!reports_) return true;
  // Another thread can map an address anew before the report of its unmapping is read. For just that time the
  // kernel answers this empty request with EAGAIN.
  uffdio_writeprotect nothing{};
  const bool settled = ioctl(reports_.get(), UFFDIO_WRITEPROTECT, &nothing) == 0 || errno != EAGAIN;
  std::unique_lock lock(mutex_);
  has_losses_ = false;
  const std::size_t count = std::exchange(loss_count_, 0);
  if (count == 0) return settled;
  const auto losses = losses_;
  lock.unlock();
  std::for_each_n(losses.begin(), count, lost);
  return settled;
}

}  // namespace weft::rdma
