#include "launcher/daemon/elf_file.hpp"

#include <cxxabi.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/bytes.hpp"

namespace weft::launcher {

ElfFile::ElfFile(const std::string& path) : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (struct stat status{}; file_ && fstat(file_.get(), &status) == 0) size_ = status.st_size;
  for (const Elf64_Ehdr& header : read_array<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr))) {
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64)
      sections_ = read_array<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  }
}

template <class T>
std::vector<T> ElfFile::read_array(std::uint64_t offset, std::uint64_t bytes) const {
  if (!fits(offset, bytes, size_)) return {};
  std::vector<T> array(bytes / sizeof(T));
  if (pread(file_.get(), array.data(), array.size() * sizeof(T), static_cast<off_t>(offset)) < 0) return {};
  return array;
}

std::string ElfFile::name_at(const Elf64_Shdr& user, std::uint64_t offset) const {
  if (user.sh_link >= sections_.size() || offset >= sections_[user.sh_link].sh_size) return {};
  const Elf64_Shdr& names = sections_[user.sh_link];
  const auto text = read_array<char>(names.sh_offset + offset, std::min(names.sh_size - offset, 4 * KiB));
  return {text.begin(), std::ranges::find(text, '\0')};
}

Words ElfFile::dynamic_names(Elf64_Sxword tag) const {
  Words names;
  for (const Elf64_Shdr& section : sections_) {
    if (section.sh_type != SHT_DYNAMIC) continue;
    for (const Elf64_Dyn& entry : read_array<Elf64_Dyn>(section.sh_offset, section.sh_size)) {
      if (entry.d_tag == tag) names.push_back(name_at(section, entry.d_un.d_val));
    }
  }
  return names;
}

bool ElfFile::defines(std::string_view symbol) const {
  for (const Elf64_Shdr& section : sections_) {
    if (section.sh_type != SHT_SYMTAB || section.sh_link >= sections_.size()) continue;
    auto names = read_array<char>(sections_[section.sh_link].sh_offset, sections_[section.sh_link].sh_size);
    names.push_back('\0');
    for (const Elf64_Sym& entry : read_array<Elf64_Sym>(section.sh_offset, section.sh_size)) {
      if (entry.st_shndx != SHN_UNDEF && entry.st_name < names.size() && &names[entry.st_name] == symbol)
        return true;
    }
  }
  return false;
}

std::optional<std::string> ElfFile::function_at(std::uint64_t address) const {
  for (const Elf64_Shdr& section : sections_) {
    if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) continue;
    for (const Elf64_Sym& symbol : read_array<Elf64_Sym>(section.sh_offset, section.sh_size)) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || address - symbol.st_value >= symbol.st_size) continue;
      std::string name = name_at(section, symbol.st_name);
      char* demangled =
          name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr;
      if (demangled) name = demangled;
      free(demangled);
      return name;
    }
  }
  return {};
}

}  // namespace weft::launcher
