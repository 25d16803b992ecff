// What glibc 2.28 and the headers of Linux 4.18 lack. The numbers are the same on x86-64 and AArch64. An
// older kernel refuses each with EINVAL or ENOSYS, so every user needs another way.
#pragma once

#include <linux/userfaultfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef UFFD_USER_MODE_ONLY
#define UFFD_USER_MODE_ONLY 1
#endif
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

namespace weft {

// "SEGV" for SIGSEGV, or null.
const char* signal_name(int number);

bool is_single_threaded();

}  // namespace weft
