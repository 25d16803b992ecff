/* What the loader would otherwise take from libc. */
#include "api/abi/loader/loader.h"

long system_call(long number, long a, long b, long c, long d, long e) {
#ifdef __x86_64__
  register long fourth __asm__("r10") = d, fifth __asm__("r8") = e, sixth __asm__("r9") = 0;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                   : "rcx", "r11", "memory");
  return number;
#else
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                   x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
#endif
}

int open_file(const char* path, int flags) {
  return system_call(SYS_openat, AT_FDCWD, (long)path, flags | O_CLOEXEC | O_NONBLOCK, 0, 0);
}

void close_file(int file) { system_call(SYS_close, file, 0, 0, 0, 0); }

bool is_readable(const char* path) {
  return system_call(SYS_faccessat, AT_FDCWD, (long)path, R_OK, 0, 0) == 0;
}

size_t length_of(const char* text) {
  size_t length = 0;
  while (text[length]) ++length;
  return length;
}

const char* after(const char* prefix, const char* text) {
  while (*prefix && *prefix == *text) ++prefix, ++text;
  return *prefix ? NULL : text;
}

static bool matches(const char* pattern, const char* text) {
  for (; *pattern && *pattern != ' ' && *pattern != '*'; ++pattern, ++text) {
    if (*pattern != *text) return false;
  }
  if (*pattern != '*') return *text == '\0';
  while (!matches(pattern + 1, text)) {
    if (*text++ == '\0') return false;
  }
  return true;
}

bool is_among(const char* text, const char* patterns) {
  for (const char* at = patterns; text && *at; ++at) {
    if ((at == patterns || at[-1] == ' ') && matches(at, text)) return true;
  }
  return false;
}

const char* file_name(const char* path) {
  const char* name = path + length_of(path);
  while (name != path && name[-1] != '/') --name;
  return name;
}

char* append(char* at, const char* end, const char* text) {
  while (*text && at + 1 < end) *at++ = *text++;
  *at = '\0';
  return at;
}

size_t number_in(const char* text) {
  size_t number = 0;
  for (; text && *text >= '0' && *text <= '9'; ++text) number = 10 * number + (*text - '0');
  return number;
}

char* append_number(char* at, size_t number) {
  if (number >= 10) at = append_number(at, number / 10);
  *at++ = '0' + number % 10;
  *at = '\0';
  return at;
}
