// The pages are read and replaced by bare system calls. A sanitizer's wrappers would object to reading its
// red zones, and the program's own allocator may keep its state in them.
#include "api/fork_copy.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <vector>

namespace weft {
namespace {

struct CopiedPages {
  // A program may close descriptors that it does not know.
  bool has_file() const {
    struct stat status {};
    return fstat(file, &status) == 0 && status.st_ino == inode;
  }

  Bytes pages;
  int file;
  off_t file_offset;
  ino_t inode;
  void* snapshot = nullptr;
};

constinit std::mutex fork_mutex;                             // held all through a fork
constinit std::vector<CopiedPages>* copied_pages = nullptr;  // never freed, since exit handlers may fork

// Reading a hole through the mapping would fill it, so the file is asked where its data lies.
void read_touched_pages(const CopiedPages& from, std::byte* to) {
  if (!from.has_file()) return copy_bytes(to, from.pages.data(), from.pages.size());
  const off_t last = from.file_offset + static_cast<off_t>(from.pages.size());
  for (off_t at = from.file_offset; (at = lseek(from.file, at, SEEK_DATA)) >= 0 && at < last;) {
    const off_t end = std::min(lseek(from.file, at, SEEK_HOLE), last);
    const long moved = syscall(SYS_pread64, from.file, to + (at - from.file_offset), end - at, at);
    if (moved <= 0) return;
    at += moved;
  }
}

void snapshot_before_fork() {
  fork_mutex.lock();
  for (CopiedPages& one : *copied_pages) {
    one.snapshot = mmap(nullptr, one.pages.size(), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (one.snapshot != MAP_FAILED) read_touched_pages(one, static_cast<std::byte*>(one.snapshot));
  }
}

void drop_snapshots_in_parent() {
  for (const CopiedPages& one : *copied_pages) {
    if (one.snapshot != MAP_FAILED) munmap(one.snapshot, one.pages.size());
  }
  fork_mutex.unlock();
}

void install_snapshots_in_child() {
  for (const CopiedPages& one : *copied_pages) {
    const std::size_t size = one.pages.size();
    if (one.snapshot == MAP_FAILED || syscall(SYS_mremap, one.snapshot, size, size,
                                              MREMAP_MAYMOVE | MREMAP_FIXED, one.pages.data()) == -1) {
      dprintf(STDERR_FILENO,
              "weft: error: fork: no room for the child's copy of %zu bytes of static data or of memory from "
              "MPI_Alloc_mem; raise ulimit -v\n",
              size);
      _exit(EXIT_FAILURE);
    }
  }
  copied_pages->clear();
  fork_mutex.unlock();
}

}  // namespace

bool copy_at_fork(Bytes pages, int file, std::size_t file_offset) {
  // Outside the mutex, which a fork in another thread takes while it holds the C library's own.
  static const bool has_handlers = [] {
    copied_pages = new std::vector<CopiedPages>;
    return pthread_atfork(snapshot_before_fork, drop_snapshots_in_parent, install_snapshots_in_child) == 0;
  }();
  struct stat status {};
  if (!has_handlers || fstat(file, &status) != 0) return false;
  const std::lock_guard held(fork_mutex);
  copied_pages->push_back({pages, file, static_cast<off_t>(file_offset), status.st_ino});
  return true;
}

void stop_copying_at_fork(const std::byte* pages) {
  const std::lock_guard held(fork_mutex);
  if (copied_pages)
    std::erase_if(*copied_pages, [&](const CopiedPages& one) { return one.pages.data() == pages; });
}

int file_behind(const std::byte* pages) {
  const std::lock_guard held(fork_mutex);
  for (const CopiedPages& one : copied_pages ? *copied_pages : std::span<CopiedPages>()) {
    if (one.pages.data() == pages && one.has_file()) return one.file;
  }
  return -1;
}

}  // namespace weft
