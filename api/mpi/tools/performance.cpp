// Performance variables: the lengths of the matching queues, and the profile's counts.
#include <algorithm>
#include <cstring>
#include <set>
#include <vector>

#include "api/mpi/tools/tools.hpp"

namespace weft::mpi {
namespace {

using Readings = std::vector<unsigned long long>;

enum class Readout : std::uint8_t { single, by_rank, by_size };

struct PerformanceVariable {
  // A level is always running and cannot be written. The others count only while they are started.
  bool is_level() const { return variable_class == MPI_T_PVAR_CLASS_LEVEL; }

  const char* name;
  int variable_class;
  Readout readout;
  void (*add)(Process& process, Readings& values);
  const char* help;
};

template <auto Member>
void add_queue_length(Process& process, Readings& values) {
  values[0] = process.pml.queue_lengths().*Member;
}

template <auto Member>
void add_call_totals(Process& process, Readings& values) {
  for (const auto& [call, totals] : process.start_profile().calls) {
    if (!std::string_view(call).starts_with("MPI_T_")) values[0] += totals.*Member;
  }
}

template <auto Member>
void add_traffic(Process& process, Readings& values) {
  for (const auto& [peer, totals] : process.start_profile().peers) values[0] += totals.*Member;
}

template <auto Member>
void add_traffic_by_rank(Process& process, Readings& values) {
  for (const auto& [peer, totals] : process.start_profile().peers) {
    if (!process.job->peers().is_guest(peer)) values[index_of(peer)] = totals.*Member;
  }
}

void add_sizes(Process& process, Readings& values) {
  std::ranges::copy(process.start_profile().sizes, values.begin());
}

constexpr PerformanceVariable performance_table[] = {
    {"posted_receives", MPI_T_PVAR_CLASS_LEVEL, Readout::single, add_queue_length<&Pml::QueueLengths::posted>,
     "Receives that wait for their message."},
    {"unexpected_messages", MPI_T_PVAR_CLASS_LEVEL, Readout::single,
     add_queue_length<&Pml::QueueLengths::unexpected>, "Messages that wait for their receive."},
    {"unexpected_bytes", MPI_T_PVAR_CLASS_LEVEL, Readout::single,
     add_queue_length<&Pml::QueueLengths::unexpected_bytes>,
     "What those messages take of WEFT_UNEXPECTED_BUDGET."},
    {"calls", MPI_T_PVAR_CLASS_COUNTER, Readout::single, add_call_totals<&Profile::CallTotals::count>,
     "Calls to the library, other than to the tools interface."},
    {"call_time", MPI_T_PVAR_CLASS_TIMER, Readout::single, add_call_totals<&Profile::CallTotals::total_ns>,
     "Nanoseconds in those calls."},
    {"waiting_time", MPI_T_PVAR_CLASS_TIMER, Readout::single,
     add_call_totals<&Profile::CallTotals::waiting_ns>, "Nanoseconds of waiting in those calls."},
    {"messages_sent", MPI_T_PVAR_CLASS_COUNTER, Readout::single, add_traffic<&Profile::PeerTotals::messages>,
     "Messages, one-sided operations and steps of collectives that this rank has started."},
    {"bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE, Readout::single, add_traffic<&Profile::PeerTotals::bytes>,
     "The bytes of those messages."},
    {"messages_sent_by_rank", MPI_T_PVAR_CLASS_COUNTER, Readout::by_rank,
     add_traffic_by_rank<&Profile::PeerTotals::messages>, "Those messages, for each rank of the job."},
    {"bytes_sent_by_rank", MPI_T_PVAR_CLASS_AGGREGATE, Readout::by_rank,
     add_traffic_by_rank<&Profile::PeerTotals::bytes>, "Their bytes, for each rank of the job."},
    {"messages_sent_by_size", MPI_T_PVAR_CLASS_COUNTER, Readout::by_size, add_sizes,
     "Those messages by the bit width of their size: entry n counts sizes from 2^(n-1) to 2^n - 1."},
};
constexpr std::span<const PerformanceVariable> performance_variables = performance_table;

// One handle's view of a variable. The sums wrap, so an offset may stand for a negative number.
class Meter : public Counted {
 public:
  explicit Meter(const PerformanceVariable& variable)
      : variable(variable), running_(variable.is_level()), offsets_(count_of(variable.readout)) {}

  int count() const { return static_cast<int>(offsets_.size()); }
  Readings read() const {
    Readings values(offsets_.size());
    if (running_ && Process::current()) variable.add(*Process::current(), values);
    std::ranges::transform(values, offsets_, values.begin(), std::plus());
    return values;
  }
  void write(const Readings& values) {
    if (variable.is_level()) fail(MPI_T_ERR_PVAR_NO_WRITE, "it is read-only");
    const Readings now = read();
    for (std::size_t i = 0; i < now.size(); ++i) offsets_[i] += values[i] - now[i];
  }
  void reset() { write(Readings(offsets_.size())); }
  void set_running(bool running) {
    if (variable.is_level()) fail(MPI_T_ERR_PVAR_NO_STARTSTOP, "it is continuous");
    const Readings values = read();
    running_ = running;
    tool_wants_profile |= running;
    write(values);
  }

  const PerformanceVariable& variable;

 private:
  static std::size_t count_of(Readout readout) {
    if (readout == Readout::single) return 1;
    if (readout == Readout::by_size) return Profile().sizes.size();
    if (!Process::current()) fail(MPI_T_ERR_NOT_ACCESSIBLE, "the job's size is not known yet");
    return Process::current()->job->size();
  }

  bool running_;
  Readings offsets_;
};

struct MeterSession : Counted {
  std::set<MPI_T_pvar_handle> handles;
};

constinit HandleTable<Meter, MPI_T_pvar_handle> meters{
    {MPI_T_ERR_INVALID_HANDLE, "handle", "performance variable handle", "MPI_T_PVAR_HANDLE_NULL"}};
constinit HandleTable<MeterSession, MPI_T_pvar_session> meter_sessions{
    {MPI_T_ERR_INVALID_SESSION, "session", "performance session", "MPI_T_PVAR_SESSION_NULL"}};

Meter& meter_of(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  if (!meter_sessions.get(session).handles.contains(handle))
    fail(MPI_T_ERR_INVALID_HANDLE, "handle is not of this session");
  return meters.get(handle);
}

// MPI_T_PVAR_ALL_HANDLES passes over the levels.
int change_meters(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void (*change)(Meter&),
                  CallName call = {}) {
  const auto body = [&] {
    if (handle != MPI_T_PVAR_ALL_HANDLES) return change(meter_of(session, handle));
    for (MPI_T_pvar_handle each : meter_sessions.get(session).handles) {
      if (!meters.get(each).variable.is_level()) change(meters.get(each));
    }
  };
  return guarded_tool(body, call);
}

void give_readings(const Readings& values, void* buf) {
  check_pointer("buf", buf);
  std::memcpy(buf, values.data(), std::span(values).size_bytes());
}

}  // namespace

int queue_variable_count() {
  return static_cast<int>(std::ranges::count_if(performance_variables, &PerformanceVariable::is_level));
}

int performance_variable_count() { return performance_variables.size(); }

WEFT_MPI(T_pvar_get_num, int* num_pvar) {
  return guarded_tool([&] { at("num_pvar", num_pvar) = performance_variable_count(); });
}

WEFT_MPI(T_pvar_get_index, const char* name, int var_class, int* pvar_index) {
  return guarded_tool([&] {
    const int index = index_named(performance_variables, name);
    if (performance_variables[index].variable_class != var_class)
      fail(MPI_T_ERR_INVALID_NAME, "%s is of another class", name);
    at("pvar_index", pvar_index) = index;
  });
}

WEFT_MPI(T_pvar_get_info, int pvar_index, char* name, int* name_len, int* verbosity, int* var_class,
         MPI_Datatype* datatype, MPI_T_enum* enumtype, char* desc, int* desc_len, int* bind, int* readonly,
         int* continuous, int* atomic) {
  return guarded_tool([&] {
    const PerformanceVariable& variable = row_at(performance_variables, pvar_index);
    give(name, name_len, variable.name);
    give(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    give(var_class, variable.variable_class);
    give(datatype, MPI_UNSIGNED_LONG_LONG);
    give(enumtype, MPI_T_ENUM_NULL);
    give(desc, desc_len, variable.help);
    give(bind, MPI_T_BIND_NO_OBJECT);
    give(readonly, variable.is_level());
    give(continuous, variable.is_level());
    give(atomic, !variable.is_level());
  });
}

WEFT_MPI(T_pvar_session_create, MPI_T_pvar_session* session) {
  return guarded_tool([&] {
    check_pointer("session", session);
    *session = meter_sessions.add(make_ref<MeterSession>());
  });
}

WEFT_MPI(T_pvar_session_free, MPI_T_pvar_session* session) {
  return guarded_tool([&] {
    for (MPI_T_pvar_handle handle : meter_sessions.get(at("session", session)).handles) meters.remove(handle);
    meter_sessions.remove(std::exchange(*session, MPI_T_PVAR_SESSION_NULL));
  });
}

WEFT_MPI(T_pvar_handle_alloc, MPI_T_pvar_session session, int pvar_index, void* /*obj_handle*/,
         MPI_T_pvar_handle* handle, int* count) {
  return guarded_tool([&] {
    MeterSession& owner = meter_sessions.get(session);
    const auto meter = make_ref<Meter>(row_at(performance_variables, pvar_index));
    check_pointer("handle", handle);
    at("count", count) = meter->count();
    owner.handles.insert(*handle = meters.add(meter));
  });
}

WEFT_MPI(T_pvar_handle_free, MPI_T_pvar_session session, MPI_T_pvar_handle* handle) {
  return guarded_tool([&] {
    meter_of(session, at("handle", handle));
    meter_sessions.get(session).handles.erase(*handle);
    meters.remove(std::exchange(*handle, MPI_T_PVAR_HANDLE_NULL));
  });
}

WEFT_MPI(T_pvar_start, MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return change_meters(session, handle, [](Meter& meter) { meter.set_running(true); });
}

WEFT_MPI(T_pvar_stop, MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return change_meters(session, handle, [](Meter& meter) { meter.set_running(false); });
}

WEFT_MPI(T_pvar_reset, MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return change_meters(session, handle, [](Meter& meter) { meter.reset(); });
}

WEFT_MPI(T_pvar_read, MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buf) {
  return guarded_tool([&] { give_readings(meter_of(session, handle).read(), buf); });
}

WEFT_MPI(T_pvar_readreset, MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buf) {
  return guarded_tool([&] {
    Meter& meter = meter_of(session, handle);
    give_readings(meter.read(), buf);
    meter.reset();
  });
}

WEFT_MPI(T_pvar_write, MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void* buf) {
  return guarded_tool([&] {
    Meter& meter = meter_of(session, handle);
    check_pointer("buf", buf);
    Readings values(meter.count());
    std::memcpy(values.data(), buf, std::span(values).size_bytes());
    meter.write(values);
  });
}

}  // namespace weft::mpi
