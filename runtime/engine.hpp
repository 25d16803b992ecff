// Progress and waiting. One thread at a time holds the engine, and with it all the state of every layer.
#pragma once

#include <poll.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/biased_lock.hpp"
#include "runtime/cpu.hpp"
#include "runtime/peer.hpp"
#include "runtime/profile.hpp"
#include "runtime/tracer.hpp"

namespace weft {

// How soundly the holder of the engine may sleep, in rising order.
enum class Rest : std::uint8_t {
  none,   // there is work to do
  light,  // what it waits for wakes nobody, so look again after a timeout that grows to 10 ms
  deep,   // it will be woken; it still looks twice a second, which is the clock for drivers' timers
};

// A source of events: a network, or the collectives in flight.
class Driver {
 public:
  virtual ~Driver() = default;

  // Does what can be done without blocking. Returns whether anything happened.
  virtual bool poll() = 0;
  // A descriptor that becomes readable, once armed, when there is work. It never changes.
  virtual int wake_fd() const { return -1; }
  // Called before each sleep: send what was batched, and ask to be woken.
  virtual Rest arm() { return Rest::deep; }
  // Called after each sleep: drain wake_fd and look at timers.
  virtual void woke() {}
  // Called when the sleeper has work again, or another thread takes the engine.
  virtual void disarm() {}
  // Whether peers are likely to need an answer while the program computes. The helper then sleeps on wake_fd
  // between its ticks.
  virtual bool expects_requests() { return false; }

  // A driver sets this while it is sure that poll() would do nothing, to be skipped.
  bool dormant = false;
};

// What a blocked call waits for. The hang report reads it.
struct WaitNote {
  enum class Kind : std::uint8_t { other, receive, send, collective, window, memory, finalize };

  Kind kind = Kind::other;
  Peer peer = Peer::none;        // none for any peer, or several
  int tag = -1;                  // -1 for any; for a collective, how many its group has started
  std::uint64_t context = 0;     // the same on every member of a communicator, team or window
  const char* object = nullptr;  // its name, if it has one
  int member_count = 0;          // how many ranks it has
  const void* group = nullptr;   // for a collective, what member() needs to name each of them
  Peer (*member)(const void* group, Rank rank) = nullptr;
};

class Helper;

class Engine {
 public:
  struct Options {
    bool crowded = false;  // whether the host's ranks are known to outnumber its CPUs
    // Replaces spinning, yielding and sleeping, so that a simulation can run another rank instead.
    std::function<void()> idle;
  };

  // Holds the engine for one API call. Calls nest, and cost no atomic instruction while one thread makes
  // them.
  class Call {
   public:
    Call(Engine& engine, const char* name) : engine_(engine), caller_(engine.lock_.enter(name)) {}
    Call(const Call&) = delete;
    ~Call() { engine_.lock_.leave(caller_); }

   private:
    Engine& engine_;
    Caller& caller_;
  };

  // Lets go in the middle of a call: while the program's own code runs, which may wait for its other threads,
  // or with a note for the hang report, while a system call blocks.
  class Away {
   public:
    explicit Away(Engine& engine, const WaitNote* note = nullptr);
    Away(const Away&) = delete;
    ~Away();

   private:
    Engine& engine_;
    Caller& caller_;
    const WaitNote* note_;
    const WaitNote* outer_note_ = caller_.note;
    const char* call_ = caller_.call;
    std::int64_t entered_ns_ = caller_.entered_ns;
    std::uint32_t depth_;
  };

  explicit Engine(Options options);
  ~Engine();

  // Drivers are polled by whichever thread holds the engine. Once the helper runs, hold the engine to add
  // one.
  void add_driver(Driver& driver);
  // Tasks may run the program's own code, so the helper never polls them. Add one only while it has work.
  void add_task(Driver& task);
  void remove_task(Driver& task);

  // Starts the thread that takes over while the program is away. `on_error` must end the job.
  void start_helper(std::function<void(const char*)> on_error);
  void stop_helper();
  // When `fd` is readable the helper takes the engine, even from a blocked call, and runs `action`, until
  // that returns false. Call this before the helper starts.
  void serve(int fd, std::function<bool()> action);
  // Makes a sleeping call look at its condition again. Any thread may call this without holding the engine.
  void interrupt();
  // Runs `body` on a thread of Weft's own, whose calls then poll no task and stay out of the profile.
  void run_as_worker(const std::function<void()>& body) { run_as(Caller::Role::worker, body); }

  // The rest needs the engine held. In progress() and wait() other threads may take turns with it.

  // Polls once on behalf of a call that does not block, and gives way to other ranks if it is called in vain.
  bool progress();
  // Polls once and keeps the engine, except while a task runs the program's own code.
  bool poll() {
    bool busy = poll_drivers();
    if (!tasks_.empty()) busy |= poll_tasks();
    return busy;
  }

  // Spins, yields and then sleeps until `done()`. That may be called any number of times, and while this
  // thread sleeps by any other that holds the engine, so it must not run the program's code.
  template <class Done>
  void wait(Done&& done, const WaitNote& note = {}, Rest rest = Rest::deep) {
    if (done()) return;
    for (Waiter waiter(*this, note, rest);;) {
      const bool busy = poll();
      if (done()) return;
      busy ? waiter.restart() : waiter.idle(done);
    }
  }

  // Something is left to send. Unless the program polls first, the helper does within some 50 µs. Returns
  // whether that took a system call.
  bool poll_soon(std::int64_t now_ns);
  // For a network that reads the clock as it polls: keeps poll_soon() from waking the helper in vain.
  void mind_alarm(std::int64_t now_ns) {
    if (alarm_ns_ != 0 && alarm_ns_ - now_ns < alarm_margin_ns) move_alarm(now_ns);
  }

  // Whether the caller is a driver, or a handler that one runs.
  bool polling() const { return polling_; }
  // Changes with every poll.
  std::uint32_t poll_count() const { return polls_.load(std::memory_order_relaxed); }

  bool held_by_helper() { return lock_.own_caller().role == Caller::Role::helper; }
  // The name of the call that holds the engine.
  const char* call_name() { return lock_.own_caller().call; }
  // How long every poll has been in vain, counted from when waiting turned to sleep.
  std::int64_t quiet_ns() const { return armed_ ? monotonic_ns() - armed_since_ns_ : 0; }
  // Whether other processes have lately been waiting for this one's CPU.
  bool crowded() const { return crowded_.load(std::memory_order_relaxed); }

  const Caller* first_caller() const { return lock_.first_caller(); }
  // Set while the launcher wants to know where threads wait or poll.
  Tracer* tracer = nullptr;

  // Null unless the run is being profiled.
  Profile* profile() const { return lock_.profile(); }
  void start_profile(Profile& profile) { lock_.start_profile(profile); }

 private:
  friend class Helper;

  // Setting a timer can cost as much as several system calls, so an alarm is moved only when it is this near.
  static constexpr std::int64_t alarm_margin_ns = 12'000;
  static constexpr std::int64_t alarm_delay_ns = 50'000;

  // One wait, from its first vain poll.
  class Waiter {
   public:
    Waiter(Engine& engine, const WaitNote& note, Rest rest) : engine_(engine), note_(note), rest_(rest) {}
    Waiter(const Waiter&) = delete;
    ~Waiter() {
      if (caller_) finish();
    }

    void restart() {
      if (caller_ || engine_.lock_.contended() || !engine_.sleepers_.empty()) stir();
    }
    template <class Done>
    void idle(Done& done) {
      if (++spins_ < engine_.spins_per_look_) return cpu_relax();
      condition_ = &done;
      holds_ = [](const void* condition) {
        return static_cast<bool>((*static_cast<Done*>(const_cast<void*>(condition)))());
      };
      look_around();
    }

    // For the thread that holds the engine while this one sleeps.
    void rouse();
    void rouse_if_done(bool has_tasks);
    bool is_armed() const { return duty_ == Duty::watch; }

   private:
    // Of the sleepers, one watches the drivers' descriptors; or while another thread keeps polling, it stands
    // by to do so when that stops. The rest follow: each is woken when its own wait is over.
    enum class Duty : std::uint8_t { none, follow, stand_by, watch };

    void begin();
    void stir();
    void look_around();
    bool stay_awake();
    void doze();
    void choose_duty();
    // These return whether the time ran out.
    bool sleep();
    bool block(std::span<pollfd> fds);

    void finish();

    Engine& engine_;
    const WaitNote& note_;
    Rest rest_;
    unsigned spins_ = 0;
    Caller* caller_ = nullptr;  // set once the wait is long enough to be worth a note
    // These hold once caller_ is set.
    const void* condition_;
    bool (*holds_)(const void* condition);
    const WaitNote* outer_note_;
    unsigned vain_yields_;
    bool drowsy_;
    bool has_slept_;
    bool relieved_;  // another thread has lately been at work
    Duty duty_;
    Rest next_rest_;
    std::uint32_t roused_;  // a futex word
    std::int64_t idle_since_ns_;
    std::int64_t next_yield_ns_;
    std::int64_t timeout_ns_;
  };

  bool poll_drivers() {
    polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    bool busy = false;
    polling_ = true;
    for (Driver* driver : drivers_) {
      if (!driver->dormant) busy |= driver->poll();
    }
    polling_ = false;
    return busy;
  }
  void run_as(Caller::Role role, const std::function<void()>& body);
  bool poll_tasks();
  void count_waiting(const Caller& caller) const;
  Rest arm_drivers();
  void disarm();
  void woke();
  void yield();
  // Whether something has lately kept the CPU for whole time slices. A sleeper gets it back sooner than that.
  bool hogged() {
    if (hogged_until_ns_ != 0 && monotonic_ns() > hogged_until_ns_) hogged_until_ns_ = 0;
    return hogged_until_ns_ != 0;
  }
  void set_crowded(bool crowded);
  void move_alarm(std::int64_t now_ns);
  void wake_finished_sleepers();
  // Also has the watcher look again, since this thread may have left the drivers work.
  void wake_sleepers();

  BiasedLock lock_;
  std::vector<Driver*> drivers_;
  std::vector<Driver*> tasks_;
  std::atomic<std::uint32_t> polls_ = 0;  // how the helper tells that the program is making progress itself
  std::atomic<int> waiters_ = 0;
  unsigned spins_per_look_ = 0;
  std::atomic<bool> crowded_ = false;
  bool polling_ = false;
  bool armed_ = false;
  std::vector<Waiter*> sleepers_;
  Waiter* watcher_ = nullptr;  // the sleeper that watches or stands by, and that bell_ wakes
  std::int64_t alarm_ns_ = 0;  // when the helper's alarm goes off, or 0
  bool alarm_used_ = false;    // since it was last set
  std::optional<Bell> bell_;
  unsigned vain_polls_ = 0;
  unsigned yields_ = 0;
  long slow_yields_ = 0;
  long switches_seen_ = 0;  // less those that the helper caused
  std::int64_t yielded_ns_ = 0;
  bool outnumbered_;
  std::uint8_t long_yields_ = 0;  // a bit for each of the latest
  std::int64_t hogged_until_ns_ = 0;
  std::function<void()> idle_;
  std::unique_ptr<Helper> helper_;
  std::int64_t armed_since_ns_ = 0;
};

// The next timeout of a sleeper that has found nothing. The first is short even for a deep rest, because a
// sender does not fence between storing a message and looking whether its receiver sleeps.
std::int64_t next_timeout_ns(std::int64_t last_ns, Rest rest);

}  // namespace weft
