/* The loader is an auditor of ld.so, named in LD_AUDIT, so it sees every library that a process asks for. It
 * is in every process that mpirun starts, MPI or not, and uses no library at all. An auditor gets a second
 * copy of libc, which takes a millisecond to load and leaves Valgrind watching the wrong one. */
#pragma once

#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

/* system.c: a call that fails gives a negative number. */
long system_call(long number, long a, long b, long c, long d, long e);
int open_file(const char* path, int flags);
void close_file(int file);
bool is_readable(const char* path);
size_t length_of(const char* text);
/* The rest of the text, or null if it does not start so. */
const char* after(const char* prefix, const char* text);
/* The patterns have spaces between them, and may have stars. A null text matches none. */
bool is_among(const char* text, const char* patterns);
const char* file_name(const char* path);
/* 0 for a null text. */
size_t number_in(const char* text);
/* Each returns where the text now ends. */
char* append(char* at, const char* end, const char* text);
char* append_number(char* at, size_t number);

/* elf_image.c: a file that is not sound ELF has nothing in it. */
struct image {
  const char* bytes;
  size_t size;
};
struct image open_image(const char* path);
void close_image(struct image image);
/* The dynamic section's name with this tag, such as DT_NEEDED, that is among the patterns; or null. */
const char* dynamic_name(struct image image, Elf64_Sxword tag, const char* patterns);
enum use { unused, imported, defined };
enum use use_of_symbol(struct image image, const char* name);
size_t thread_storage_bytes(struct image image);

/* process.c */
extern char loader_path[PATH_MAX];
extern const char* program_name;
/* Whether the first libraries are still loading, so that none of the program's code has run. */
extern bool is_starting;
/* Whether restart() has asked for the program to be left on its own libraries. */
extern bool left_alone;
/* `name` ends in =. */
const char* variable(const char* name);
/* Only while the process is starting. */
void restart(bool leave_alone);
/* Returns la_objopen's flags. */
unsigned prepare_for(const struct link_map* map, struct image image, bool is_in_base);
/* The text is in parts, and the user sees each text once for the job. An error ends the job. */
void notify(bool is_error, const char* const* parts);
#define NOTIFY(is_error, ...) notify(is_error, (const char*[]){program_name, __VA_ARGS__, NULL})
