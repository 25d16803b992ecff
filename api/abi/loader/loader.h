/* The loader is an auditor of ld.so, named in LD_AUDIT, so it sees every library that a process asks for. It
 * is in every process that mpirun starts, MPI or not, which is why it is C and needs only libc. */
#pragma once

#define _GNU_SOURCE
#include <link.h>
#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

/* elf_image.c: a file that is not sound ELF has nothing in it. */
struct image {
  const char* bytes;
  size_t size;
};
struct image open_image(const char* path);
void close_image(struct image image);
/* The dynamic section's name with this tag, such as DT_NEEDED, that starts with `prefix`; or null. */
const char* dynamic_name(struct image image, Elf64_Sxword tag, const char* prefix);
enum use { unused, imported, defined };
enum use use_of_symbol(struct image image, const char* name);
size_t thread_storage_bytes(struct image image);

/* process.c */
extern const char* loader_path;
/* Whether restart() has asked for the program to be left on its own libraries. */
extern bool left_alone;
void start_process(void);
/* Only while the first libraries are loading, so that none of the program's code has run. */
void restart(bool leave_alone);
void make_room_for_thread_storage(const struct link_map* map, size_t bytes);
/* The user sees each text once for the job. An error ends the job. */
__attribute__((format(printf, 2, 3))) void notify(bool is_error, const char* pattern, ...);
