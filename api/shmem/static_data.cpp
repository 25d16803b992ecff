// The variables are read and replaced by bare system calls. A sanitizer's wrappers would object to reading
// its red zones, and one that is linked into the executable would change the variables while they move.
#include "api/shmem/static_data.hpp"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "runtime/system.hpp"

namespace weft::shmem {
namespace {

struct Executable {
  Bytes variables;
  ConstBytes constants;
  std::size_t file_backed_bytes = 0;  // the front of the variables; the rest began as zero pages
  bool contiguous = true;             // the large code models put constants between variables
  std::uint64_t identity = 0;
};

struct SharedPages {
  Bytes variables;
  int memfd = -1;
  ino_t inode = 0;
};

constinit SharedPages shared_pages;
constinit thread_local void* fork_snapshot = nullptr;

std::span<const ElfW(Phdr)> headers_of(const dl_phdr_info& object) {
  return {object.dlpi_phdr, object.dlpi_phnum};
}

std::uint64_t hash_of(const void* data, std::size_t bytes) {
  return std::hash<std::string_view>()({static_cast<const char*>(data), bytes});
}

Executable describe_executable(const dl_phdr_info& object) {
  const std::size_t page = page_bytes();
  std::uintptr_t image_begin = UINTPTR_MAX;
  std::uintptr_t protected_end = 0;  // the loader makes the front of the data read-only
  Executable executable{.identity = hash_of(object.dlpi_phdr, headers_of(object).size_bytes())};
  for (const auto& header : headers_of(object)) {
    const std::uintptr_t begin = object.dlpi_addr + header.p_vaddr;
    if (header.p_type == PT_LOAD) image_begin = std::min(image_begin, begin);
    if (header.p_type == PT_GNU_RELRO) protected_end = (begin + header.p_memsz) / page * page;
    // One of the notes is the build id.
    if (header.p_type == PT_NOTE)
      executable.identity += hash_of(reinterpret_cast<void*>(begin), header.p_memsz);
  }
  std::uintptr_t first = 0;
  std::uintptr_t last = 0;
  for (const auto& header : headers_of(object)) {
    const std::uintptr_t start = object.dlpi_addr + header.p_vaddr;
    const std::uintptr_t begin = std::max(start / page * page, protected_end);
    const std::uintptr_t end = round_up(start + header.p_memsz, page);
    if (header.p_type != PT_LOAD || (header.p_flags & PF_W) == 0 || begin >= end) continue;
    if (first == 0) first = last = begin;
    executable.contiguous &= begin <= last;
    executable.file_backed_bytes = std::max(round_up(start + header.p_filesz, page), begin) - first;
    last = end;
  }
  executable.variables = {reinterpret_cast<std::byte*>(first), last - first};
  executable.constants = {reinterpret_cast<std::byte*>(image_begin),
                          std::max(first, image_begin) - image_begin};
  return executable;
}

Executable find_executable() {
  Executable executable;
  const auto take_first = [](dl_phdr_info* object, std::size_t, void* result) {
    *static_cast<Executable*>(result) = describe_executable(*object);
    return 1;
  };
  dl_iterate_phdr(take_first, &executable);
  return executable;
}

// The names of the dynamic symbols that an object defines or needs.
std::string_view symbol_names(const dl_phdr_info& object, const ElfW(Dyn) * entry) {
  std::uintptr_t address = 0;
  std::size_t bytes = 0;
  for (; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) address = entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRSZ) bytes = entry->d_un.d_val;
  }
  // The loader relocates the entry only where it can write it.
  if (address < object.dlpi_addr) address += object.dlpi_addr;
  return {reinterpret_cast<const char*>(address), bytes};
}

bool program_uses_openshmem() {
  const auto names_an_initializer = [](dl_phdr_info* object, std::size_t, void*) {
    for (const auto& header : headers_of(*object)) {
      const auto* entries = reinterpret_cast<const ElfW(Dyn)*>(object->dlpi_addr + header.p_vaddr);
      if (header.p_type != PT_DYNAMIC || entries == _DYNAMIC) continue;
      const std::string_view names = symbol_names(*object, entries);
      for (const std::string_view name : {"shmem_init", "shmem_init_thread", "start_pes"}) {
        if (memmem(names.data(), names.size(), name.data(), name.size() + 1)) return 1;
      }
    }
    return 0;
  };
  return dl_iterate_phdr(names_an_initializer, nullptr) != 0;
}

// Reads or writes a range of the file, at the same offset of `memory`.
bool transfer(long system_call, int file, void* memory, std::size_t begin, std::size_t end) {
  while (begin < end) {
    const long moved =
        syscall(system_call, file, static_cast<std::byte*>(memory) + begin, end - begin, begin);
    if (moved <= 0) return false;
    begin += moved;
  }
  return true;
}

// Copies the pages of .bss that are in memory or in swap. The others have never been touched.
bool copy_touched_pages(const Executable& executable, const Fd& page_map, int memfd) {
  constexpr std::uint64_t present_or_swapped = std::uint64_t{3} << 62;
  const std::size_t page = page_bytes();
  std::byte* base = executable.variables.data();
  std::array<std::uint64_t, 2048> entries{};
  for (std::size_t offset = executable.file_backed_bytes; offset < executable.variables.size();) {
    const std::size_t count = std::min(entries.size(), (executable.variables.size() - offset) / page);
    const std::size_t position = reinterpret_cast<std::uintptr_t>(base + offset) / page * sizeof entries[0];
    const long bytes = static_cast<long>(count * sizeof entries[0]);
    if (syscall(SYS_pread64, page_map.get(), entries.data(), bytes, position) != bytes) return false;
    for (std::size_t index = 0; index < count; ++index, offset += page) {
      if ((entries[index] & present_or_swapped) != 0 &&
          !transfer(SYS_pwrite64, memfd, base, offset, offset + page))
        return false;
    }
  }
  return true;
}

// A program may close descriptors that it does not know.
int shared_pages_memfd() {
  struct stat status {};
  const bool same = fstat(shared_pages.memfd, &status) == 0 && status.st_ino == shared_pages.inode;
  return same ? shared_pages.memfd : -1;
}

// Reading a hole through the mapping would fill it, so the file is asked where its data lies.
void snapshot_before_fork() {
  const Bytes variables = shared_pages.variables;
  if (variables.empty()) return;
  fork_snapshot = mmap(nullptr, variables.size(), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (fork_snapshot == MAP_FAILED) return;
  const int memfd = shared_pages_memfd();
  if (memfd < 0) std::memcpy(fork_snapshot, variables.data(), variables.size());
  for (off_t end = 0, begin = 0; (begin = lseek(memfd, end, SEEK_DATA)) >= 0;) {
    end = lseek(memfd, begin, SEEK_HOLE);
    transfer(SYS_pread64, memfd, fork_snapshot, begin, end);
  }
}

void drop_snapshot_in_parent() {
  if (fork_snapshot && fork_snapshot != MAP_FAILED) munmap(fork_snapshot, shared_pages.variables.size());
  fork_snapshot = nullptr;
}

void install_snapshot_in_child() {
  const Bytes variables = shared_pages.variables;
  if (variables.empty()) return;
  if (fork_snapshot == MAP_FAILED || syscall(SYS_mremap, fork_snapshot, variables.size(), variables.size(),
                                             MREMAP_MAYMOVE | MREMAP_FIXED, variables.data()) == -1) {
    dprintf(STDERR_FILENO,
            "weft: error: fork: no room for the child's copy of the static data; raise ulimit -v\n");
    _exit(EXIT_FAILURE);
  }
  const Fd unused(shared_pages_memfd());
  shared_pages = {};
  fork_snapshot = nullptr;
}

// Where this gives up, other PEs reach the variables by messages.
[[gnu::constructor]] void share_static_data() {
  if (!is_single_threaded() || !std::getenv("PMIX_RANK") || !program_uses_openshmem()) return;
  const Executable executable = find_executable();
  const Bytes variables = executable.variables;
  rlimit file_limit{};
  getrlimit(RLIMIT_FSIZE, &file_limit);
  if (variables.empty() || !executable.contiguous || variables.size() > file_limit.rlim_cur) return;

  Fd memfd(memfd_create("weft-static-data", MFD_CLOEXEC));
  struct stat status {};
  if (fstat(memfd.get(), &status) != 0 || ftruncate(memfd.get(), static_cast<off_t>(variables.size())) != 0)
    return;
  if (pthread_atfork(snapshot_before_fork, drop_snapshot_in_parent, install_snapshot_in_child) != 0) return;
  const Fd page_map(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  // From here until the pages are in place, nothing may change a variable.
  if (!copy_touched_pages(executable, page_map, memfd.get()) ||
      !transfer(SYS_pwrite64, memfd.get(), variables.data(), 0, executable.file_backed_bytes))
    return;
  if (syscall(SYS_mmap, variables.data(), variables.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
              memfd.get(), off_t{0}) == -1)
    return;
  shared_pages = {variables, memfd.release(), status.st_ino};
}

}  // namespace

spml::StaticData static_data() {
  const Executable executable = find_executable();
  return {executable.variables, executable.constants, shared_pages_memfd(), executable.identity};
}

}  // namespace weft::shmem
