// What the launcher reads from programs and libraries. A file that is not sound 64-bit ELF has nothing in it.
#pragma once

#include <elf.h>

#include <optional>

#include "runtime/job/words.hpp"
#include "runtime/posix.hpp"

namespace weft::launcher {

class ElfFile {
 public:
  explicit ElfFile(const std::string& path);

  // The dynamic section's names with this tag, such as DT_NEEDED.
  Words dynamic_names(Elf64_Sxword tag) const;
  bool defines(std::string_view symbol) const;
  // Demangled.
  std::optional<std::string> function_at(std::uint64_t address) const;

 private:
  template <class T>
  std::vector<T> read_array(std::uint64_t offset, std::uint64_t bytes) const;
  std::string name_at(const Elf64_Shdr& user, std::uint64_t offset) const;

  Fd file_;
  std::uint64_t size_ = 0;
  std::vector<Elf64_Shdr> sections_;
};

}  // namespace weft::launcher
