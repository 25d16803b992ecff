// Stands between the library and the system calls that it makes on one file. Include it once in a program.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstring>
#include <functional>
#include <string_view>

namespace weft::test {

struct SystemCall {
  std::string_view name;
  std::size_t offset = 0;
  std::size_t bytes = 0;  // the hook may lower this
};

struct Interception {
  std::atomic<const char*> path = nullptr;
  std::atomic<int> fd = -1;
  // Returns the errno to fail with, or zero.
  std::function<int(SystemCall&)> hook;
  bool is_nfs = false;
};
inline Interception interception;

inline bool is_watched(const char* path) {
  return interception.path && std::strcmp(path, interception.path) == 0;
}
inline bool is_watched(int fd) { return fd >= 0 && fd == interception.fd; }

inline bool is_refused(auto file, SystemCall& call) {
  const int reason = is_watched(file) && interception.hook ? interception.hook(call) : 0;
  if (reason != 0) errno = reason;
  return reason != 0;
}
inline bool is_refused(auto file, const char* name) {
  SystemCall call{name};
  return is_refused(file, call);
}

}  // namespace weft::test

#define REAL(name) reinterpret_cast<decltype(&::name)>(dlsym(RTLD_NEXT, #name))

// NOLINTBEGIN(misc-definitions-in-headers, readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {
using weft::test::interception;
using weft::test::is_refused;
using weft::test::is_watched;

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t permissions = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (is_refused(path, "open")) return -1;
  const int fd = REAL(open)(path, flags, permissions);
  if (is_watched(path)) interception.fd = fd;
  return fd;
}

int close(int fd) {
  const bool refused = is_refused(fd, "close");
  const int reason = errno;
  if (is_watched(fd)) interception.fd = -1;
  const int result = REAL(close)(fd);
  if (refused) errno = reason;
  return refused ? -1 : result;
}

ssize_t pread(int fd, void* data, size_t bytes, off_t offset) {
  weft::test::SystemCall call{"pread", static_cast<size_t>(offset), bytes};
  return is_refused(fd, call) ? -1 : REAL(pread)(fd, data, call.bytes, offset);
}

ssize_t pwrite(int fd, const void* data, size_t bytes, off_t offset) {
  weft::test::SystemCall call{"pwrite", static_cast<size_t>(offset), bytes};
  return is_refused(fd, call) ? -1 : REAL(pwrite)(fd, data, call.bytes, offset);
}

int fcntl(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (command == F_OFD_SETLKW) {
    const auto& range = *static_cast<struct flock*>(argument);
    weft::test::SystemCall call{range.l_type == F_UNLCK ? "unlock" : "lock",
                                static_cast<size_t>(range.l_start), static_cast<size_t>(range.l_len)};
    if (is_refused(fd, call)) return -1;
  }
  return REAL(fcntl)(fd, command, argument);
}

int fstatfs(int fd, struct statfs* out) noexcept {
  if (is_refused(fd, "fstatfs")) return -1;
  const int result = REAL(fstatfs)(fd, out);
  if (is_watched(fd) && interception.is_nfs) out->f_type = NFS_SUPER_MAGIC;
  return result;
}

int fstat(int fd, struct stat* out) noexcept { return is_refused(fd, "fstat") ? -1 : REAL(fstat)(fd, out); }
// The tests need no durability, and a real one is slow.
int fsync(int fd) { return is_refused(fd, "fsync") ? -1 : 0; }
int unlink(const char* path) noexcept { return is_refused(path, "unlink") ? -1 : REAL(unlink)(path); }
int ftruncate(int fd, off_t size) noexcept {
  return is_refused(fd, "ftruncate") ? -1 : REAL(ftruncate)(fd, size);
}
int posix_fallocate(int fd, off_t offset, off_t size) {
  return is_refused(fd, "posix_fallocate") ? errno : REAL(posix_fallocate)(fd, offset, size);
}
}
#pragma GCC visibility pop
// NOLINTEND(misc-definitions-in-headers, readability-inconsistent-declaration-parameter-name)
