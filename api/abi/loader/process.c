/* Keeps the presence of an auditor from harming the process, or the programs that it starts.
 *
 * With any auditor, even one whose file is missing, ld.so fixes the size of static thread-local storage
 * before it has loaded the libraries. A sanitizer or jemalloc then finds no room. A large reserve in every
 * process would come out of each thread's stack, so a process that needs one starts again with the amount
 * that it needs. */
#include "api/abi/loader/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#define TUNABLE "glibc.rtld.optional_static_tls="
#define RESTARTED "WEFT_INTERNAL_RESTARTED="

/* What may be taken from ld.so's usual reserve, which is meant for dlopen. */
enum { usual_reserve = 512, harmless_bytes = 768 };

const char* loader_path;
bool left_alone;
static size_t reserved_bytes, needed_bytes;

static size_t length_of(char* const* list) {
  size_t length = 0;
  while (list && list[length]) ++length;
  return length;
}

static void drop_loader_from(char* const* environment) {
  for (size_t i = length_of(environment); i-- > 0;) {
    char* start = strncmp(environment[i], "LD_AUDIT=", 9) == 0 ? strstr(environment[i], loader_path) : NULL;
    if (!start) continue;
    const char* rest = start + strlen(loader_path);
    if (*rest == ':') {
      ++rest;
    } else if (start[-1] == ':') {
      --start;
    }
    memmove(start, rest, strlen(rest) + 1);
  }
}

void start_process(void) {
  Dl_info self;
  dladdr(&loader_path, &self);
  loader_path = self.dli_fname;

  const size_t count = length_of(environ);
  if (count >= 2 && strncmp(environ[count - 1], RESTARTED, strlen(RESTARTED)) == 0) {
    char* end;
    reserved_bytes = strtoul(environ[count - 1] + strlen(RESTARTED), &end, 10);
    left_alone = *end != '\0';
    environ[count - 2] = NULL;
  }
  /* These hand their environment to a container without going through libc. */
  if (!strcmp(program_invocation_short_name, "apptainer") ||
      !strcmp(program_invocation_short_name, "singularity"))
    drop_loader_from(environ);
}

void restart(bool leave_alone) {
  /* Valgrind would not follow. */
  if (strstr(getenv("LD_PRELOAD") ?: "", "vgpreload")) return;
  char** arguments = NULL;
  FILE* line = fopen("/proc/self/cmdline", "re");
  for (size_t count = 0, room; line; ++count) {
    if (!(arguments = reallocarray(arguments, count + 1, sizeof *arguments))) return;
    arguments[count] = NULL;
    if (getdelim(&arguments[count], &room, '\0', line) >= 0) continue;
    arguments[count] = NULL;
    fclose(line);
    line = NULL;
  }
  /* The name that it was started by stays its name, unless that is a script's. */
  char real_path[PATH_MAX];
  const char* path = (const char*)getauxval(AT_EXECFN);
  if (!arguments || !realpath("/proc/self/exe", real_path)) return;
  const char* resolved = realpath(path, NULL);
  if (!resolved || strcmp(resolved, real_path) != 0) path = real_path;

  const char* own_reserve = strstr(getenv("GLIBC_TUNABLES") ?: "", TUNABLE);
  const size_t base = own_reserve ? strtoul(own_reserve + strlen(TUNABLE), NULL, 0) : usual_reserve;
  const size_t count = length_of(environ);
  char* environment[count + 3];
  memcpy(environment, environ, count * sizeof *environ);
  environment[count + 2] = NULL;
  if (asprintf(&environment[count], "GLIBC_TUNABLES=" TUNABLE "%zu", base + needed_bytes) > 0 &&
      asprintf(&environment[count + 1], RESTARTED "%zu%s", needed_bytes, leave_alone ? " alone" : "") > 0)
    execve(path, arguments, environment);
}

static bool needs_static_storage(const struct link_map* map) {
  const Elf64_Dyn* entry = map->l_ld;
  while (entry->d_tag != DT_NULL && entry->d_tag != DT_FLAGS) ++entry;
  return entry->d_tag == DT_FLAGS && entry->d_un.d_val & DF_STATIC_TLS;
}

/* Any library's counts, since the program may use its variables as static ones. Where the reserve cannot be
 * set, the process does without the loader, if it must. */
void make_room_for_thread_storage(const struct link_map* map, size_t bytes) {
  const bool can_reserve = strverscmp(gnu_get_libc_version(), "2.32") >= 0;
  if (can_reserve || needs_static_storage(map)) needed_bytes += bytes;
  if (needed_bytes <= reserved_bytes + harmless_bytes) return;
  if (!can_reserve) {
    drop_loader_from(environ);
    needed_bytes = 0;
  }
  restart(left_alone);
}

/* A process may have entered a container that lacks Weft, so look before each new program. */
#define BEFORE_EXEC(name, environment)                                             \
  static int (*real_##name)(void*, void*, void*, void*, void*, void*);             \
  static int before_##name(void* a, void* b, void* c, void* d, void* e, void* f) { \
    if (access(loader_path, R_OK) != 0) drop_loader_from(environment);             \
    return real_##name(a, b, c, d, e, f);                                          \
  }
#define EXEC_CALLS(X) \
  X(execv, environ) X(execvp, environ) X(execve, c) X(execvpe, c) X(posix_spawn, f) X(posix_spawnp, f)
EXEC_CALLS(BEFORE_EXEC)

EXPORTED uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned index, uintptr_t* user, uintptr_t* definer,
                                unsigned* flags, const char* name) {
  (void)index, (void)user, (void)definer;
  *flags |= LA_SYMB_NOPLTENTER | LA_SYMB_NOPLTEXIT;
#define BIND(call, environment)                              \
  if (strcmp(name, #call) == 0) {                            \
    real_##call = (__typeof__(real_##call))symbol->st_value; \
    return (uintptr_t)before_##call;                         \
  }
  EXEC_CALLS(BIND)
  return symbol->st_value;
}

void notify(bool is_error, const char* pattern, ...) {
  char text[PIPE_BUF - 2];
  va_list arguments;
  va_start(arguments, pattern);
  vsnprintf(text, sizeof text, pattern, arguments);
  va_end(arguments);
  struct stat status;
  const int pipe = open(getenv("WEFT_INTERNAL_NOTICES") ?: "", O_WRONLY | O_CLOEXEC | O_NONBLOCK);
  const bool sent = pipe >= 0 && fstat(pipe, &status) == 0 && S_ISFIFO(status.st_mode) &&
                    dprintf(pipe, "%c%s\n", is_error ? 'E' : 'W', text) > 0;
  if (pipe >= 0) close(pipe);
  /* The daemon now ends the job, and should not hear first of an exit. */
  if (sent && is_error) sleep(10);
  if (!sent && (is_error || strcmp(getenv("PMIX_RANK") ?: "0", "0") == 0))
    dprintf(STDERR_FILENO, "weft: %s%s\n", is_error ? "" : "warning: ", text);
  if (is_error) _exit(1);
}
