#include "io/disk_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "io/error.hpp"

namespace weft::io {
namespace {

constexpr std::string_view file_system_prefixes[] = {
    "ufs:", "nfs:", "lustre:", "gpfs:", "beegfs:", "xfs:", "panfs:", "pvfs2:", "quobyte:", "daos:", "ime:"};

int set_lock(const Fd& fd, short type, std::int64_t first, std::int64_t length) {
  struct flock range {};
  range.l_type = type;
  range.l_start = first;
  range.l_len = length;
  return TEMP_FAILURE_RETRY(fcntl(fd.get(), F_OFD_SETLKW, &range));
}

// An NFS client remembers that a name was missing, until it next opens the directory.
bool revalidate_directory_of(const std::string& path) {
  const std::filesystem::path directory = std::filesystem::path(path).remove_filename() / ".";
  return static_cast<bool>(Fd(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
}

}  // namespace

std::string path_in(std::string_view name) {
  for (const std::string_view prefix : file_system_prefixes) {
    if (name.starts_with(prefix)) return std::string(name.substr(prefix.size()));
  }
  return std::string(name);
}

void remove_file(const std::string& path) {
  if (TEMP_FAILURE_RETRY(unlink(path.c_str())) != 0) fail_on_path(errno, "delete", path);
}

DiskFile::Lock::Lock(DiskFile& file, Direction direction, std::int64_t first, std::int64_t end)
    : file_(file) {
  if (!file.needs_locks) return;
  turn_ = std::unique_lock(file.lock_turn_);
  const std::size_t start = first - first % page_bytes();
  const std::size_t stop = std::min<std::size_t>(round_up(end, page_bytes()), INT64_MAX);
  if (set_lock(file.fd_, direction == Direction::read ? F_RDLCK : F_WRLCK, start, stop - start) != 0)
    fail_on_path(errno, "take the lock that NFS needs on", file.path_);
}

// The kernel keeps an error in writing back for fsync and close.
DiskFile::Lock::~Lock() {
  if (turn_) set_lock(file_.fd_, F_UNLCK, 0, 0);
}

void DiskFile::open(int flags, unsigned permissions) {
  struct stat status {};
  // To open a pipe would wait for its other end.
  if (stat(path_.c_str(), &status) == 0 && S_ISFIFO(status.st_mode)) fail_on_path(ESPIPE, "open", path_);
  const auto try_to_open = [&] {
    fd_ = Fd(TEMP_FAILURE_RETRY(::open(path_.c_str(), flags | O_CLOEXEC | O_NOCTTY, permissions)));
    return fd_ ? 0 : errno;
  };
  int reason = try_to_open();
  if (reason == ENOENT && revalidate_directory_of(path_)) reason = try_to_open();
  if (reason != 0) fail_on_path(reason, "open", path_);

  struct statfs file_system {};
  if (TEMP_FAILURE_RETRY(fstat(fd_.get(), &status)) != 0 ||
      TEMP_FAILURE_RETRY(fstatfs(fd_.get(), &file_system)) != 0)
    fail_on_path(errno, "examine", path_);
  if (S_ISDIR(status.st_mode)) fail_on_path(EISDIR, "open", path_);
  needs_locks |= file_system.f_type == NFS_SUPER_MAGIC;
  block_bytes_ = status.st_blksize;  // on Lustre and GPFS, the stripe or block
  readable_ = (flags & O_ACCMODE) != O_WRONLY;
  writable_ = (flags & O_ACCMODE) != O_RDONLY;
}

// Linux has closed the descriptor even if it was interrupted.
void DiskFile::close() {
  if (fd_ && ::close(fd_.release()) != 0 && errno != EINTR) fail_on_path(errno, "close", path_);
}

std::size_t DiskFile::read(std::int64_t offset, Bytes out) const {
  std::size_t done = 0;
  while (done < out.size()) {
    const ssize_t bytes = TEMP_FAILURE_RETRY(pread(fd_.get(), &out[done], out.size() - done, offset + done));
    if (bytes < 0) fail_on_path(errno, "read", path_);
    if (bytes == 0) break;
    done += bytes;
  }
  return done;
}

void DiskFile::write(std::int64_t offset, ConstBytes data) {
  for (std::size_t done = 0; done < data.size();) {
    const ssize_t bytes =
        TEMP_FAILURE_RETRY(pwrite(fd_.get(), &data[done], data.size() - done, offset + done));
    if (bytes <= 0) fail_on_path(bytes < 0 ? errno : ENOSPC, "write", path_);
    dirty_.store(true, std::memory_order_relaxed);
    done += bytes;
  }
}

std::int64_t DiskFile::size() {
  const Lock fresh = revalidate();
  struct stat status {};
  if (TEMP_FAILURE_RETRY(fstat(fd_.get(), &status)) != 0) fail_on_path(errno, "find the size of", path_);
  return status.st_size;
}

void DiskFile::resize(std::int64_t size) {
  if (TEMP_FAILURE_RETRY(ftruncate(fd_.get(), size)) != 0) fail_on_path(errno, "resize", path_);
  dirty_ = true;
}

void DiskFile::preallocate(std::int64_t size) {
  if (size == 0) return;
  const Lock whole(*this, Direction::write, 0, size);
  int reason = EINTR;
  while (reason == EINTR) reason = posix_fallocate(fd_.get(), 0, size);
  if (reason != 0) fail_on_path(reason, "preallocate", path_);
  dirty_ = true;
}

void DiskFile::sync() {
  dirty_ = false;
  // EINVAL is from a device that has nothing to sync.
  if (writable_ && TEMP_FAILURE_RETRY(fsync(fd_.get())) != 0 && errno != EINVAL)
    fail_on_path(errno, "sync", path_);
  revalidate();
}

}  // namespace weft::io
