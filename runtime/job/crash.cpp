#include "runtime/job/crash.hpp"

#include <execinfo.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <charconv>
#include <climits>
#include <csignal>

#include "runtime/job/rank_line.hpp"
#include "runtime/stack.hpp"

namespace weft {
namespace {

// A signal handler has no argument to find these by.
std::atomic<int> crash_socket = -1;
pid_t crash_pid = 0;

// Builds a packet with no allocation, since the heap may be what is broken.
class CrashPacket {
 public:
  void add(std::string_view text) { size_ += text.copy(text_ + size_, sizeof text_ - size_); }
  void add_hexadecimal(std::uintptr_t number) {
    size_ = std::to_chars(text_ + size_, text_ + sizeof text_, number, 16).ptr - text_;
  }
  std::string_view text() const { return {text_, size_}; }

 private:
  char text_[8 * KiB];
  std::size_t size_ = 0;
};

void send_backtrace(int socket, int signal_number, std::span<void*> frames) {
  char program[PATH_MAX] = {};
  if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) program[0] = '?';
  CrashPacket packet;
  packet.add(wire::text_in(bytes_of(line::FromRank::crash)));
  packet.add(wire::text_in(bytes_of(signal_number)));
  for (void* const& frame : frames) {
    // Every frame but the first holds a return address, which may already lie in the next function.
    char* address = static_cast<char*>(frame) - (&frame == frames.data() ? 0 : 1);
    const auto [file, offset] = locate_frame(address);
    packet.add_hexadecimal(offset);
    packet.add(" ");
    packet.add(*file != 0 ? file : program);
    packet.add("\n");
  }
  line::send_packet(socket, packet.text());
}

void on_crash(int signal_number) {
  // A child of the rank is not the rank, and of several threads that crash only the first speaks.
  if (const int socket = getpid() == crash_pid ? crash_socket.exchange(-1) : -1; socket >= 0) {
    constexpr int own_frames = 2;  // this handler and the kernel's way back from it
    void* frames[32];
    const int count = std::max(backtrace(frames, std::size(frames)), own_frames);
    send_backtrace(socket, signal_number, std::span(frames + own_frames, frames + count));
  }
  std::signal(signal_number, SIG_DFL);
  raise(signal_number);  // delivered on return, so that a core shows the place of the fault
}

}  // namespace

void report_crashes_to(int socket) {
  crash_socket = socket;
  crash_pid = getpid();
  void* frame = nullptr;
  backtrace(&frame, 1);  // the first call loads the unwinder, which a handler could not do safely

  // A stack overflow needs another stack to be reported from.
  if (stack_t stack{}; sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_DISABLE) != 0) {
    stack = {.ss_size = 256 * KiB};
    stack.ss_sp = mmap(nullptr, stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack.ss_sp != MAP_FAILED) sigaltstack(&stack, nullptr);
  }
  for (const int signal_number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    struct sigaction action {};
    if (sigaction(signal_number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = on_crash;
    action.sa_flags = SA_ONSTACK;
    sigaction(signal_number, &action, nullptr);
  }
}

}  // namespace weft
