// Starting and ending MPI.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "api/mpi/buffered.hpp"
#include "api/mpi/comm/comm.hpp"
#include "api/mpi/datatype/types.hpp"
#include "api/mpi/dynamic/dynamic.hpp"
#include "api/mpi/entry.hpp"
#include "api/mpi/leftovers.hpp"
#include "api/mpi/request.hpp"
#include "runtime/text.hpp"

namespace weft::mpi {
namespace {

constinit std::atomic<bool> init_called = false;
constinit std::atomic<bool> finalize_called = false;
constinit int thread_level = MPI_THREAD_MULTIPLE;
std::thread::id main_thread;
constinit std::atomic<bool> tables_made = false;

// Held to start or end MPI, and by calls that come before there is an engine. It guards what follows.
std::recursive_mutex life_mutex;
constinit bool holds_runtime = false;
constinit int open_sessions = 0;
constinit pid_t session_pid = 0;  // of the process that began the first session, and not of its children
constinit bool exiting = false;

void start_mpi(Process& process, const char* call) {
  const Engine::Call held(process.engine, call);
  if (running_process) return;
  running_process = &process;
  if (tables_made) return;
  try {
    main_thread = std::this_thread::get_id();
    if (tool_wants_profile) process.start_profile();
    start_requests();
    start_types();
    start_comms(process);
    tables_made = true;
  } catch (const std::exception& error) {
    Process::abort(call, error);
  }
}

void join_runtime(const char* call, Process::Start start) {
  const std::lock_guard lock(life_mutex);
  if (!std::exchange(holds_runtime, true)) {
    Process::acquire(call, start);
  } else if (start == Process::Start::with_world) {
    const AnytimeCall held(call);
    Process::current()->job->need_all_ranks(true);
  }
  start_mpi(*Process::current(), call);
}

// Waits for the other ranks, unless OpenSHMEM goes on.
int leave_runtime(CallName call) {
  const auto finish = [] {
    if (process().settings.check) warn_of_active_requests();
    finish_buffered_sends();
    finish_requests();
    if (finish_windows) finish_windows();
  };
  const int result = guarded(finish, call);
  if (std::exchange(holds_runtime, false)) Process::release(call.text);
  if (process().settings.check) guarded([] { warn_of_unreceived_messages(); }, call);
  running_process = nullptr;
  return result;
}

// Ranks may have different numbers of sessions, and none knows which is its last. So they stay in the
// runtime, and meet for its end only as they exit. One that fails must not wait for the others.
void leave_runtime_if_exiting() {
  if (exiting && holds_runtime && open_sessions == 0 && (!init_called || finalize_called))
    leave_runtime("PMPI_Session_finalize");
}

void note_exit(int status, void* /*argument*/) {
  if (status != 0 || getpid() != session_pid) return;
  const std::lock_guard lock(life_mutex);
  exiting = true;
  leave_runtime_if_exiting();
}

// Every call is safe from any thread, so a program is given the level that it asks for.
int initialize(int required, int* provided, CallName call = {}) {
  const int checked = guarded_anytime(
      [&] {
        if (finalize_called) fail(MPI_ERR_OTHER, "MPI cannot be initialized again after MPI_Finalize");
        if (init_called) fail(MPI_ERR_OTHER, "MPI is already initialized");
        if (required != MPI_THREAD_SINGLE && required != MPI_THREAD_FUNNELED &&
            required != MPI_THREAD_SERIALIZED && required != MPI_THREAD_MULTIPLE) {
          fail(MPI_ERR_ARG,
               "required is %d, but must be MPI_THREAD_SINGLE, _FUNNELED, _SERIALIZED or _MULTIPLE",
               required);
        }
      },
      call);
  if (checked != MPI_SUCCESS) return checked;
  join_runtime(call.text, Process::Start::with_world);
  main_thread = std::this_thread::get_id();
  thread_level = required;
  if (provided) *provided = required;
  init_called = true;
  return guarded(meet_parents, call);
}

}  // namespace

void enter_session(const char* call) {
  const std::lock_guard lock(life_mutex);
  join_runtime(call, Process::Start::alone);
  ++open_sessions;
  if (std::exchange(session_pid, getpid()) == 0) on_exit(note_exit, nullptr);
}

void leave_session() {
  const std::lock_guard lock(life_mutex);
  --open_sessions;
  leave_runtime_if_exiting();
}

Process& start_lazily(const char* call) {
  if (finalize_called) Process::abort(call, Error(Errc::invalid, "called after MPI_Finalize"));
  if (!Process::current())
    Process::abort(call, Error(Errc::invalid, "called before MPI_Init or MPI_Session_init"));
  start_mpi(*Process::current(), call);
  return process();
}

AnytimeCall::AnytimeCall(const char* call) {
  if (!tables_made) {
    life_mutex.lock();
    if (!Process::current()) return;
    life_mutex.unlock();
  }
  held_.emplace(Process::current()->engine, call);
}

AnytimeCall::~AnytimeCall() {
  if (!held_) life_mutex.unlock();
}

WEFT_MPI(Init, int* /*argc*/, char*** /*argv*/) { return initialize(MPI_THREAD_SINGLE, nullptr); }

WEFT_MPI(Init_thread, int* /*argc*/, char*** /*argv*/, int required, int* provided) {
  return initialize(required, provided);
}

// If one of the program's callbacks fails and the handler returns, MPI still ends, since the other ranks
// wait.
WEFT_MPI(Finalize, void) {
  const CallName call;
  bool may_end = false;
  const int callbacks = guarded([&] {
    if (finalize_called) fail(MPI_ERR_OTHER, "called after MPI_Finalize");
    if (!init_called && session_pid != 0) fail(MPI_ERR_OTHER, "called before MPI_Init");
    may_end = true;
    finish_comms();
  });
  if (!may_end) return callbacks;
  const auto finish_world = [] {
    flush_process_buffer();
    finish_requests(nullptr);
  };
  const std::lock_guard lock(life_mutex);
  const int closing = open_sessions == 0 ? leave_runtime(call) : guarded(finish_world);
  finalize_called = true;
  return callbacks != MPI_SUCCESS ? callbacks : closing;
}

// In a job that survives losses, a rank may end itself alone.
WEFT_MPI(Abort, MPI_Comm comm, int errorcode) {
  if (comm == MPI_COMM_SELF && running_process && process().job->survives_losses()) {
    std::fflush(nullptr);
    _exit(errorcode);
  }
  Process::abort(errorcode, format("MPI_Abort was called with error code %d", errorcode));
}

// These two take no lock, since any thread may ask while another is inside MPI_Init or MPI_Finalize.
WEFT_MPI(Initialized, int* flag) {
  if (!flag) return guarded_anytime([] { fail_null("flag"); });
  *flag = init_called;
  return MPI_SUCCESS;
}

WEFT_MPI(Finalized, int* flag) {
  if (!flag) return guarded_anytime([] { fail_null("flag"); });
  *flag = finalize_called;
  return MPI_SUCCESS;
}

WEFT_MPI(Query_thread, int* provided) {
  return guarded([&] { at("provided", provided) = thread_level; });
}

WEFT_MPI(Is_thread_main, int* flag) {
  return guarded([&] { at("flag", flag) = std::this_thread::get_id() == main_thread; });
}

}  // namespace weft::mpi
