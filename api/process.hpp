// The one runtime of this process, which MPI and OpenSHMEM share.
#pragma once

#include <memory>
#include <string>

#include "coll/collectives.hpp"
#include "coll/recovery/recovery.hpp"
#include "pml/pml.hpp"
#include "runtime/engine.hpp"
#include "runtime/job/job.hpp"
#include "runtime/job/settings.hpp"
#include "transport/remote_memory.hpp"
#include "transport/segments.hpp"
#include "transport/transport.hpp"

#define WEFT_EXPORT extern "C" __attribute__((visibility("default")))

namespace weft {

class Process {
 public:
  // With the world, initialization waits for the other ranks of this host, and all ranks must make it.
  enum class Start : std::uint8_t { with_world, alone };

  // Each API's initialization starts the runtime or joins it; on an error this ends the job.
  static Process& acquire(const char* call, Start start = Start::with_world);
  // Each API's finalization, called outside any Engine::Call. The last one delivers all that is still queued
  // and waits for the other ranks. The runtime then rests until the process exits, so it can be acquired
  // again.
  static void release(const char* call);
  // Null before the first acquire(); afterwards it never changes.
  static Process* current() { return current_; }

  // Ends the job with one message, also before acquire().
  [[noreturn]] static void abort(int status, const std::string& message);
  // The same with status 1 for an error in `call`, and quietly if it only tells of a lost peer.
  [[noreturn]] static void abort(const char* call, const std::exception& error);

  // Lets processes of other jobs reach this one, wherever they run. The engine must be held.
  void open_to_guests();
  // Counts calls and traffic from now on, if that has not begun. The engine must be held.
  Profile& start_profile();

  Job* const job;
  const Settings settings;
  Engine engine;
  std::unique_ptr<Profile> profile;  // null until the launcher or a tool wants one
  Segments segments;
  Transport transport;
  RemoteMemory memory;
  Pml pml;
  coll::Collectives collectives;
  coll::Recovery recovery{transport};
  const Ref<const Group> world;

 private:
  explicit Process(Job& joined);
  void connect(Start start);
  void open_ip();
  void describe();
  static void send_last_profile();
  void send_profile();

  int users_ = 0;
  bool has_ip_ = false;
  bool has_guest_access_ = false;
  bool helper_runs_ = false;
  static inline Job* job_to_abort_ = nullptr;
  static inline Process* current_ = nullptr;
};

}  // namespace weft
