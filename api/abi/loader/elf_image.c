#include "api/abi/loader/loader.h"

#include <sys/mman.h>

struct image open_image(const char* path) {
  const int file = open_file(path, O_RDONLY);
  if (file < 0) return (struct image){0};
  const long size = system_call(SYS_lseek, file, 0, SEEK_END, 0, 0);
  const bool is_sized = size >= (long)sizeof(Elf64_Ehdr);
  const long address = is_sized ? system_call(SYS_mmap, 0, size, PROT_READ, MAP_PRIVATE, file) : -1;
  close_file(file);
  if (address < 0) return (struct image){0};
  const struct image image = {(const char*)address, size};
  if (after(ELFMAG, image.bytes) && image.bytes[EI_CLASS] == ELFCLASS64) return image;
  close_image(image);
  return (struct image){0};
}

void close_image(struct image image) {
  if (image.bytes) system_call(SYS_munmap, (long)image.bytes, image.size, 0, 0, 0);
}

static const void* part(struct image image, size_t offset, size_t bytes) {
  return offset <= image.size && bytes <= image.size - offset ? image.bytes + offset : NULL;
}

/* Null after the last. */
static const Elf64_Shdr* section(struct image image, size_t number) {
  const Elf64_Ehdr* header = (const Elf64_Ehdr*)image.bytes;
  if (!header || number >= header->e_shnum) return NULL;
  return part(image, header->e_shoff + number * sizeof(Elf64_Shdr), sizeof(Elf64_Shdr));
}

static const char* name_at(struct image image, const Elf64_Shdr* user, size_t offset) {
  const Elf64_Shdr* names = section(image, user->sh_link);
  const char* text = names && offset < names->sh_size ? part(image, names->sh_offset, names->sh_size) : NULL;
  return text && text[names->sh_size - 1] == '\0' ? text + offset : "";
}

const char* dynamic_name(struct image image, Elf64_Sxword tag, const char* patterns) {
  const Elf64_Shdr* table;
  for (size_t number = 0; (table = section(image, number)); ++number) {
    const Elf64_Dyn* entries = part(image, table->sh_offset, table->sh_size);
    for (size_t i = 0; table->sh_type == SHT_DYNAMIC && entries && i < table->sh_size / sizeof *entries;
         ++i) {
      const char* name = entries[i].d_tag == tag ? name_at(image, table, entries[i].d_un.d_val) : NULL;
      if (is_among(name, patterns)) return name;
    }
  }
  return NULL;
}

enum use use_of_symbol(struct image image, const char* name) {
  const Elf64_Shdr* table;
  for (size_t number = 0; (table = section(image, number)); ++number) {
    if (table->sh_type != SHT_DYNSYM && table->sh_type != SHT_SYMTAB) continue;
    const Elf64_Sym* symbols = part(image, table->sh_offset, table->sh_size);
    for (size_t i = 0; symbols && i < table->sh_size / sizeof *symbols; ++i) {
      const char* rest = after(name, name_at(image, table, symbols[i].st_name));
      if (rest && *rest == '\0') return symbols[i].st_shndx == SHN_UNDEF ? imported : defined;
    }
  }
  return unused;
}

size_t thread_storage_bytes(struct image image) {
  const Elf64_Ehdr* header = (const Elf64_Ehdr*)image.bytes;
  const Elf64_Phdr* segments =
      header ? part(image, header->e_phoff, header->e_phnum * sizeof *segments) : NULL;
  for (size_t i = 0; segments && i < header->e_phnum; ++i) {
    if (segments[i].p_type == PT_TLS) return segments[i].p_memsz + segments[i].p_align;
  }
  return 0;
}
