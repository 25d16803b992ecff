#include "runtime/posix.hpp"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <system_error>

#include "runtime/bytes.hpp"
#include "runtime/error.hpp"

namespace weft {

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

Fd Fd::checked(int fd, const char* action) {
  if (fd < 0) fail_system("%s", action);
  return Fd(fd);
}

Mapping::Mapping(std::size_t bytes, int fd, std::size_t offset, std::size_t alignment) {
  if (bytes == 0) return;
  const auto map = [bytes](void* at, std::size_t length, int protection, int flags, int file, off_t from) {
    void* result = mmap(at, length, protection, flags | MAP_NORESERVE, file, from);
    if (result == MAP_FAILED) fail_system("map %zu bytes", bytes);
    return static_cast<std::byte*>(result);
  };
  int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
  std::byte* at = nullptr;
  if (alignment > page_bytes()) {
    const std::size_t length = round_up(bytes, page_bytes());
    std::byte* room = map(nullptr, length + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const std::size_t lead = -reinterpret_cast<std::uintptr_t>(room) & (alignment - 1);
    at = room + lead;
    if (lead != 0) munmap(room, lead);
    munmap(at + length, alignment - lead);
    flags |= MAP_FIXED;
  }
  data_ = map(at, bytes, PROT_READ | PROT_WRITE, flags, fd, static_cast<off_t>(offset));
  size_ = bytes;
}

Mapping::~Mapping() {
  if (data_) munmap(data_, size_);
}

Bell::Bell() : fd_(Fd::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd")) {}

void Bell::ring() const { eventfd_write(fd(), 1); }

void Bell::silence() const {
  eventfd_t rings = 0;
  eventfd_read(fd(), &rings);
}

Timer::Timer()
    : fd_(Fd::checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "create a timer")) {}

void Timer::set_after(std::int64_t delay_ns) const {
  const itimerspec once{.it_value = {delay_ns / 1'000'000'000, delay_ns % 1'000'000'000}};
  timerfd_settime(fd(), 0, &once, nullptr);
}

bool Timer::take() const {
  std::uint64_t expiries = 0;
  return read(fd(), &expiries, sizeof expiries) > 0;
}

std::size_t page_bytes() { return static_cast<std::size_t>(getpagesize()); }

std::int64_t monotonic_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

std::uint64_t random_token() {
  std::uint64_t token = 0;
  if (getentropy(&token, sizeof token) != 0) fail_system("get random bytes");
  return token;
}

std::thread start_thread(const char* name, std::function<void()> body) {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  // A fault must still reach its handler, or a crash on this thread would go unreported.
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  std::thread thread;
  std::string refusal;
  try {
    thread = std::thread(std::move(body));
  } catch (const std::system_error& error) {
    refusal = error.what();
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!thread.joinable()) {
    fail(Errc::system,
         "cannot start a thread: %s; raise the limit on processes (ulimit -u) or memory (ulimit -v)",
         refusal.c_str());
  }
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

}  // namespace weft
