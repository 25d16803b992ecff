/* Keeps the presence of an auditor from harming the process, or the programs that it starts.
 *
 * With any auditor, even one whose file is missing, ld.so fixes the size of static thread-local storage
 * before it has loaded the libraries. A sanitizer or jemalloc then finds no room. A large reserve in every
 * process would come out of each thread's stack, so a process that needs one starts again with the amount
 * that it needs. */
#include "api/abi/loader/loader.h"

#include <errno.h>
#include <sys/stat.h>
#include <time.h>

#define TUNABLE "glibc.rtld.optional_static_tls"
#define RESTARTED "WEFT_INTERNAL_RESTARTED="

/* What may be taken from ld.so's usual reserve, which is meant for dlopen. */
enum { usual_reserve = 512, harmless_bytes = 768 };

char loader_path[PATH_MAX];
const char* program_name;
bool is_starting = true, left_alone;
static char** first_environment;
static const char *started_path, *linker_path = "";
static const struct link_map* libc;
static size_t reserved_bytes, needed_bytes, fixed_bytes;

static size_t count_of(char* const* list) {
  size_t count = 0;
  while (list && list[count]) ++count;
  return count;
}

const char* variable(const char* name) {
  const char* value = NULL;
  for (char** entry = first_environment; *entry && !value; ++entry) value = after(name, *entry);
  return value;
}

/* The first place where `part` is in the text, or null. */
static const char* find(const char* part, const char* text, size_t length) {
  for (size_t i = 0, wanted = length_of(part); i + wanted <= length; ++i) {
    if (after(part, text + i)) return text + i;
  }
  return NULL;
}

static void drop_loader_from(char* const* environment) {
  for (size_t i = count_of(environment); i-- > 0;) {
    const char* list = after("LD_AUDIT=", environment[i]);
    char* start = list ? (char*)find(loader_path, list, length_of(list)) : NULL;
    if (!start) continue;
    const char* rest = after(loader_path, start);
    if (*rest == ':') {
      ++rest;
    } else if (start[-1] == ':') {
      --start;
    }
    append(start, rest + length_of(rest), rest);
  }
}

__attribute__((constructor)) static void start_process(int count, char** arguments, char** environment) {
  program_name = count > 0 ? arguments[0] : "";
  first_environment = environment;
  const size_t variables = count_of(environment);
  /* ld.so leaves gaps where it has removed a variable. */
  char** end = environment + variables;
  while (!*end) ++end;
  for (const Elf64_auxv_t* entry = (const Elf64_auxv_t*)end; entry->a_type != AT_NULL; ++entry) {
    if (entry->a_type == AT_EXECFN) started_path = (const char*)entry->a_un.a_val;
  }
  for (const char* list = variable("LD_AUDIT="); list && !is_among(loader_path, "*/libweft_loader.so");) {
    const char* colon = find(":", list, length_of(list));
    append(loader_path, loader_path + (colon && colon - list < PATH_MAX ? colon - list + 1 : PATH_MAX), list);
    list = colon ? colon + 1 : NULL;
  }

  const char* restarted = variables >= 2 ? after(RESTARTED, environment[variables - 1]) : NULL;
  if (restarted) {
    reserved_bytes = number_in(restarted);
    left_alone = is_among(restarted, "*alone");
    environment[variables - 2] = NULL;
  }
  /* These hand their environment to a container without going through libc. */
  if (is_among(file_name(program_name), "apptainer singularity")) drop_loader_from(environment);
}

/* The name that it was started by stays its name, unless that is a script's. */
static const char* path_to_restart(void) {
  static char real_path[PATH_MAX];
  static struct stat real, started;
  system_call(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)real_path, PATH_MAX - 1, 0);
  system_call(SYS_newfstatat, AT_FDCWD, (long)real_path, (long)&real, 0, 0);
  system_call(SYS_newfstatat, AT_FDCWD, (long)started_path, (long)&started, 0, 0);
  return real.st_dev == started.st_dev && real.st_ino == started.st_ino ? started_path : real_path;
}

/* main's arguments would lack those of an ld.so that was run as a command. Null `bytes` only measures. */
static size_t read_command_line(char* bytes, size_t room) {
  char scratch[1024];
  size_t length = 0;
  const int file = open_file("/proc/self/cmdline", O_RDONLY);
  for (long got = 1; got > 0; length += got > 0 ? got : 0) {
    got = bytes ? system_call(SYS_read, file, (long)(bytes + length), room - length, 0, 0)
                : system_call(SYS_read, file, (long)scratch, sizeof scratch, 0, 0);
  }
  close_file(file);
  return length;
}

void restart(bool leave_alone) {
  const size_t length = read_command_line(NULL, 0);
  /* Valgrind would not follow. */
  if (length == 0 || is_among(variable("LD_PRELOAD="), "*vgpreload*")) return;
  char line[length];
  size_t words = 0;
  if (read_command_line(line, length) != length) return;
  for (size_t i = 0; i < length; ++i) words += line[i] == '\0';
  char* arguments[words + 1];
  for (size_t i = 0, at = 0; i < words; at += length_of(arguments[i++]) + 1) arguments[i] = line + at;
  arguments[words] = NULL;

  const char* tunables = variable("GLIBC_TUNABLES=") ?: "";
  const char* own_reserve = find(TUNABLE "=", tunables, length_of(tunables));
  const size_t base = own_reserve ? number_in(after(TUNABLE "=", own_reserve)) : usual_reserve;
  static char reserve[80] = "GLIBC_TUNABLES=" TUNABLE "=", mark[64] = RESTARTED;
  append_number((char*)after("GLIBC_TUNABLES=" TUNABLE "=", reserve), base + needed_bytes);
  append(append_number((char*)after(RESTARTED, mark), needed_bytes), mark + sizeof mark,
         leave_alone ? " alone" : "");
  const size_t count = count_of(first_environment);
  char* environment[count + 3];
  for (size_t i = 0; i < count; ++i) environment[i] = first_environment[i];
  environment[count] = reserve;
  environment[count + 1] = mark;
  environment[count + 2] = NULL;
  system_call(SYS_execve, (long)path_to_restart(), (long)arguments, (long)environment, 0, 0);
}

static bool needs_static_storage(const struct link_map* map) {
  const Elf64_Dyn* entry = map->l_ld;
  while (entry->d_tag != DT_NULL && entry->d_tag != DT_FLAGS) ++entry;
  return entry->d_tag == DT_FLAGS && entry->d_un.d_val & DF_STATIC_TLS;
}

/* Any library's counts, since the program may use its variables as static ones. Where the reserve cannot be
 * set, as before glibc 2.32, the process does without the loader, if it must. */
static void make_room_for_thread_storage(const struct link_map* map, size_t bytes) {
  needed_bytes += bytes;
  if (needs_static_storage(map)) fixed_bytes += bytes;
  if (bytes == 0 || needed_bytes <= reserved_bytes + harmless_bytes) return;
  const struct image linker = open_image(linker_path);
  const bool can_reserve = !linker.bytes || find(TUNABLE, linker.bytes, linker.size);
  close_image(linker);
  if (!can_reserve) {
    if (fixed_bytes <= harmless_bytes) return;
    drop_loader_from(first_environment);
  }
  restart(left_alone);
}

unsigned prepare_for(const struct link_map* map, struct image image, bool is_in_base) {
  const char* file = file_name(map->l_name);
  if (is_among(file, "ld-linux*")) linker_path = map->l_name;
  if (is_in_base && is_among(file, "libc.so.*")) libc = map;
  if (is_starting && *file) make_room_for_thread_storage(map, thread_storage_bytes(image));
  return LA_FLG_BINDFROM | (map == libc ? LA_FLG_BINDTO : 0);
}

/* A process may have entered a container that lacks Weft, so look before each new program. */
#define BEFORE_EXEC(name, environment)                                             \
  static int (*real_##name)(void*, void*, void*, void*, void*, void*);             \
  static int before_##name(void* a, void* b, void* c, void* d, void* e, void* f) { \
    if (!is_readable(loader_path)) drop_loader_from(environment);                  \
    return real_##name(a, b, c, d, e, f);                                          \
  }
#define EXEC_CALLS(X)         \
  X(execv, first_environment) \
  X(execvp, first_environment) X(execve, c) X(execvpe, c) X(posix_spawn, f) X(posix_spawnp, f)
EXEC_CALLS(BEFORE_EXEC)

/* For an auditor of bindings, ld.so makes one table with the program's calloc before that allocator has been
 * initialized, and ThreadSanitizer's then crashes. The table is never freed. */
static void* (*real_calloc)(size_t, size_t);
static void* before_calloc(size_t count, size_t size) {
  static _Alignas(16) char table[1024];
  static bool is_taken;
  if (!is_starting || is_taken || count * size > sizeof table) return real_calloc(count, size);
  is_taken = true;
  return table;
}

EXPORTED uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned index, uintptr_t* user, uintptr_t* definer,
                                unsigned* flags, const char* name) {
  (void)index, (void)user;
  *flags |= LA_SYMB_NOPLTENTER | LA_SYMB_NOPLTEXIT;
#define BIND(call, ...)                                      \
  if (is_among(name, #call)) {                               \
    real_##call = (__typeof__(real_##call))symbol->st_value; \
    return (uintptr_t)before_##call;                         \
  }
  if (*definer == (uintptr_t)libc) {
    EXEC_CALLS(BIND)
  } else if (is_starting) {
    BIND(calloc)
  }
  return symbol->st_value;
}

void notify(bool is_error, const char* const* parts) {
  char line[PIPE_BUF];
  char *const text = line + 16, *end = text;
  while (*parts) end = append(end, line + sizeof line, *parts++);
  *end++ = '\n';
  text[-1] = is_error ? 'E' : 'W';
  const int pipe = open_file(variable("WEFT_INTERNAL_NOTICES=") ?: "", O_WRONLY);
  const bool sent = system_call(SYS_lseek, pipe, 0, SEEK_CUR, 0, 0) == -ESPIPE &&
                    system_call(SYS_write, pipe, (long)(text - 1), end - text + 1, 0, 0) > 0;
  close_file(pipe);
  /* The daemon now ends the job, and should not hear first of an exit. */
  if (sent && is_error) system_call(SYS_nanosleep, (long)&(struct timespec){.tv_sec = 10}, 0, 0, 0, 0);
  if (!sent && (is_error || number_in(variable("PMIX_RANK=")) == 0)) {
    const char* prefix = is_error ? "weft: error: " : "weft: warning: ";
    char* start = text;
    for (size_t i = length_of(prefix); i-- > 0;) *--start = prefix[i];
    system_call(SYS_write, STDERR_FILENO, (long)start, end - start, 0, 0);
  }
  if (is_error) system_call(SYS_exit_group, 1, 0, 0, 0, 0);
}
