// The variables are read and replaced by bare system calls. A sanitizer's wrappers would object to reading
// its red zones, and one that is linked into the executable would change the variables while they move.
#include "api/shmem/static_data.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "api/fork_copy.hpp"
#include "runtime/job/settings.hpp"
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

// Writes a range of the file from the same offset of `memory`.
bool write_pages(int file, const std::byte* memory, std::size_t begin, std::size_t end) {
  while (begin < end) {
    const long moved = syscall(SYS_pwrite64, file, memory + begin, end - begin, begin);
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
      if ((entries[index] & present_or_swapped) != 0 && !write_pages(memfd, base, offset, offset + page))
        return false;
    }
  }
  return true;
}

// A setting that cannot be read is reported when the library is initialized.
bool may_share() {
  try {
    return read_settings(environ, [](const std::string&) {}).share_static_data;
  } catch (const Error&) {
    return false;
  }
}

// Where this gives up, other PEs reach the variables by messages.
[[gnu::constructor]] void share_static_data() {
  if (!is_single_threaded() || !std::getenv("PMIX_RANK") || !program_uses_openshmem() || !may_share()) return;
  const Executable executable = find_executable();
  const Bytes variables = executable.variables;
  rlimit file_limit{};
  getrlimit(RLIMIT_FSIZE, &file_limit);
  if (variables.empty() || !executable.contiguous || variables.size() > file_limit.rlim_cur) return;

  Fd memfd(memfd_create("weft-static-data", MFD_CLOEXEC));
  if (ftruncate(memfd.get(), static_cast<off_t>(variables.size())) != 0 ||
      !copy_at_fork(variables, memfd.get(), 0))
    return;
  const Fd page_map(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  // From here until the pages are in place, nothing may change a variable.
  if (!copy_touched_pages(executable, page_map, memfd.get()) ||
      !write_pages(memfd.get(), variables.data(), 0, executable.file_backed_bytes) ||
      syscall(SYS_mmap, variables.data(), variables.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
              memfd.get(), off_t{0}) == -1)
    return stop_copying_at_fork(variables.data());
  memfd.release();
}

}  // namespace

spml::StaticData static_data() {
  const Executable executable = find_executable();
  return {executable.variables, executable.constants, file_behind(executable.variables.data()),
          executable.identity};
}

}  // namespace weft::shmem
