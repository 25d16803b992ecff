#include "launcher/daemons.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "launcher/child.hpp"
#include "launcher/environment.hpp"
#include "launcher/files.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

constexpr int most_ssh_attempts = 8;
constexpr std::int64_t login_patience_ns = 5'000'000'000;  // in mpirun, on top of the peer timeout
constexpr double closing_patience_s = 5;

}  // namespace

Daemons::Link& Daemons::add_link(Way way, std::map<std::string, int> machines) {
  const long needed = 20 + 3 * (std::ssize(links_) + 1);
  if (needed > sysconf(_SC_OPEN_MAX) && raise_open_file_limit().rlim_max < static_cast<rlim_t>(needed))
    fail(Errc::system, "the job needs more than %ld open files; raise the limit (ulimit -n)", needed);
  Link& link = links_.emplace_back();
  link.way = way;
  link.machines = std::move(machines);
  for (const auto& [address, machine] : link.machines) {
    daemons_[machine] = {&link, address};
    child_towards_.erase(machine);
  }
  if (way != Way::fork && !heart_.started()) heart_.start_after(heartbeat_interval_s(peer_timeout_s_));
  return link;
}

void Daemons::start_here(int machine, Body body) {
  Link& link = add_link(Way::fork, {{any_daemon, machine}});
  link.body = body;
  if (!body) link.command = {own_executable(), "--daemon"};
  start(link);
}

void Daemons::start_branch(const Branch& branch, std::size_t children, Body body) {
  peer_timeout_s_ = branch.peer_timeout_s;
  const std::size_t count = branch.machines.size();
  children = std::min(children, count);
  for (std::size_t child = 0; child < children; ++child) {
    const auto first = branch.machines.begin() + static_cast<long>(child * count / children);
    const auto end = branch.machines.begin() + static_cast<long>((child + 1) * count / children);
    Link& link = add_link(branch.ssh.empty() ? Way::fork : Way::ssh, {{any_daemon, first->number}});
    link.branch = {{first, end}, branch.ssh, branch.command, branch.peer_timeout_s};
    for (auto below = first + 1; below != end; ++below) child_towards_[below->number] = first->number;
    if (link.way == Way::fork) {
      link.body = body;
      if (!body) link.command = {own_executable(), "--daemon"};
      start(link);
    } else {
      link.command = branch.ssh;
      link.command.push_back(first->user.empty() ? first->name : first->user + "@" + first->name);
      link.command.push_back(branch.command);
      unstarted_.push_back(&link);
    }
  }
  start_some();
}

void Daemons::start_step(const std::map<std::string, int>& machines, Words command, Words environment,
                         double peer_timeout_s) {
  peer_timeout_s_ = peer_timeout_s;
  Link& link = add_link(Way::srun, machines);
  link.command = std::move(command);
  link.environment = std::move(environment);
  start(link);
}

void Daemons::start_some() {
  while (!closing_ && !unstarted_.empty() && connecting_ < most_connecting_) {
    Link& link = *unstarted_.front();
    unstarted_.pop_front();
    ++connecting_;
    start(link);
  }
}

void Daemons::start(Link& link) {
  Pipe in;
  Pipe out;
  Pipe err;
  const std::array<int, 3> ends = {in.read_end.get(), out.write_end.get(), err.write_end.get()};
  if (link.body) {
    link.pid = fork_into(link.body, ends);
  } else {
    const std::string& name = link.command[0];
    const char* search_path = std::getenv("PATH");
    const bool bare = name.find('/') == std::string::npos;
    link.pid = spawn({.path = find_program(name, bare && search_path ? search_path : ".").value_or(""),
                      .arguments = link.command,
                      .environment = link.way == Way::srun ? link.environment : own_environment(),
                      .standard_fds = ends,
                      // A signal would have srun kill the daemons before they clean up.
                      .signal_when_orphaned = link.way == Way::ssh ? SIGTERM : 0,
                      .leaves_terminal = link.way != Way::fork});
    if (link.pid < 0) {
      link.pid = 0;
      return lose(link, "cannot run " + name + ": " + std::generic_category().message(errno));
    }
  }
  ++link.attempts;
  link.started_ns = monotonic_ns();
  link.said.clear();
  const auto remember = [&link](std::string_view text) {
    link.said += text;
    link.said.erase(0, link.said.size() - std::min(link.said.size(), 4 * KiB));
  };
  link.frames.emplace(Deframer::Listener{
      [this, &link](const auto& address, const auto& message) { receive(link, address, message); },
      remember});
  link.input.emplace(loop_, std::move(in.write_end));
  link.errors.emplace(loop_, std::move(err.read_end), remember);
  link.output.emplace(loop_, std::move(out.read_end), [this, &link](std::string_view piece) {
    try {
      link.frames->feed(piece);
    } catch (const Error& error) {
      if (error.code() != Errc::protocol && error.code() != Errc::mismatch) throw;
      lose(link, error.what());
    }
  });
}

void Daemons::receive(Link& link, const std::string& address, const std::string& message) {
  const auto found = link.machines.find(address);
  if (found == link.machines.end())
    fail(Errc::protocol, "a daemon calls itself %s", printable(address).c_str());
  const int child = found->second;
  Daemon& daemon = daemons_.at(child);
  if (daemon.link != &link || daemon.lost || closing_) return;
  daemon.silence.reset();
  Report report = decode_report(message);
  Route route = decode_route(message);
  if (route.machine == Route::own_machine) {
    route.machine = child;
  } else if (const auto way = child_towards_.find(route.machine);
             way == child_towards_.end() || way->second != child) {
    fail(Errc::protocol, "its daemon speaks for a host that it did not start");
  }
  if (const auto* leaving = std::get_if<Leaving>(&report)) return lose({child}, leaving->why, leaving->said);
  const auto* hello = route.machine == child ? std::get_if<Hello>(&report) : nullptr;
  if (daemon.greeted == (hello != nullptr) || (hello && hello->cpus.empty()))
    fail(Errc::protocol, "its daemon spoke out of turn");
  if (hello) greet(child, *hello);
  if (std::holds_alternative<Ping>(report) && child != Route::own_machine) return;
  if (const auto* wanted = std::get_if<RecordWanted>(&report);
      wanted && !want_record(link, route.job, *wanted))
    return;
  listener_(route, std::move(report));
}

void Daemons::greet(int machine, const Hello& hello) {
  Daemon& daemon = daemons_.at(machine);
  Link& link = *daemon.link;
  daemon.greeted = true;
  link.said.clear();
  if (link.branch.machines.size() > 1) {
    Branch below = link.branch;
    below.machines.erase(below.machines.begin());
    send({machine}, below);
  }
  if (link.way != Way::ssh) return;
  send({machine}, Ping{peer_timeout_s_});
  daemon.silence = Silence(hello.ssh_connection, Silence::Of::ssh_server);
  --connecting_;
  start_some();
}

void Daemons::send(Route route, const Order& order) {
  if (route.machine == Route::every_machine) {
    const std::string lines = frame(any_daemon, encode(order, route));
    for (Link& link : links_) {
      if (link.input) link.input->write(lines);
    }
    return;
  }
  const auto way = child_towards_.find(route.machine);
  const auto child = daemons_.find(way == child_towards_.end() ? route.machine : way->second);
  if (child == daemons_.end() || !child->second.link->input) return;
  if (way == child_towards_.end()) route.machine = Route::own_machine;
  child->second.link->input->write(frame(child->second.address, encode(order, route)));
}

bool Daemons::want_record(Link& link, int job, const RecordWanted& wanted) {
  KeptRecord& kept = records_[{job, wanted.round, wanted.rank}];
  if (!kept.askers.insert(&link).second) return false;
  if (!kept.data) return kept.askers.size() == 1;
  const Order answer = Record{wanted.round, wanted.rank, *kept.data};
  link.input->write(frame(any_daemon, encode(answer, {.job = job})));
  return false;
}

void Daemons::provide(int job, Record record) {
  KeptRecord& kept = records_[{job, record.round, record.rank}];
  const bool is_new = !std::exchange(kept.data, record.data);
  if (!is_new || kept.askers.empty()) return;
  const std::string lines = frame(any_daemon, encode(Order(std::move(record)), {.job = job}));
  for (Link* link : kept.askers) {
    if (link->input) link->input->write(lines);
  }
}

void Daemons::forget_records(int job) {
  records_.erase(records_.lower_bound({job, 0, 0}), records_.lower_bound({job + 1, 0, 0}));
}

void Daemons::beat() {
  const std::string ping = frame(any_daemon, encode(Order(Ping{peer_timeout_s_})));
  for (Link& link : links_) {
    if (link.way == Way::fork || link.pid == 0 || closing_) continue;
    link.input->write(ping);
    for (const auto& [address, machine] : link.machines) {
      Daemon& daemon = daemons_.at(machine);
      const bool logging_in = !daemon.greeted && monotonic_ns() - link.started_ns < login_patience_ns;
      if (daemon.link != &link || daemon.lost || logging_in) continue;
      // A firewall between hosts may drop what it does not allow.
      if ((hands_back && !daemon.greeted) || daemon.silence.lasts_too_long(peer_timeout_s_))
        lose({machine},
             format("it has been silent for longer than WEFT_PEER_TIMEOUT (%g s)", peer_timeout_s_));
    }
  }
  if (!closing_) heart_.start_after(heartbeat_interval_s(peer_timeout_s_));
}

void Daemons::reap() {
  int wait_status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
    const auto link = std::ranges::find(links_, pid, &Link::pid);
    if (link != links_.end()) on_exit(*link, wait_status);
  }
  if (closing_ && all_gone()) finish_closing();
}

void Daemons::on_exit(Link& link, int wait_status) {
  link.pid = 0;
  link.output->drain();
  link.errors->drain();
  // A busy sshd, such as a jump host's, turns some connections away before they begin.
  const Daemon& first = daemons_.at(link.machines.begin()->second);
  const bool turned_away = link.way == Way::ssh && !first.greeted && !first.lost &&
                           link.said.find("exchange_identification") != std::string::npos;
  if (turned_away && link.attempts < most_ssh_attempts) {
    unstarted_.push_back(&link);
    --connecting_;
    most_connecting_ = std::max(most_connecting_ / 2, 4);
    return start_some();
  }
  const char* names[] = {"its daemon", "ssh", "srun"};
  lose(link, format("%s %s", names[static_cast<int>(link.way)], describe_end(wait_status).c_str()));
  link.input.reset();
  link.output.reset();
  link.errors.reset();
}

void Daemons::lose(Link& link, const std::string& why) {
  std::vector<int> machines;
  for (const auto& [address, machine] : link.machines) {
    if (daemons_.at(machine).link == &link) machines.push_back(machine);
  }
  lose(std::move(machines), why);
}

// The machines are of one link.
void Daemons::lose(std::vector<int> machines, const std::string& why, const std::string& said) {
  std::erase_if(machines, [this](int machine) { return std::exchange(daemons_.at(machine).lost, true); });
  if (closing_ || machines.empty()) return;
  const int first = machines[0];
  const Daemon& daemon = daemons_.at(first);
  Link& link = *daemon.link;
  Lost lost{std::move(machines), {}, daemon.greeted, why, link.said + said};
  for (const auto& [machine, child] : child_towards_) {
    if (child == first) lost.cut_off.push_back(machine);
  }
  // If it comes back, its ranks must not.
  if (daemon.greeted) send({first}, End{.signal = SIGKILL});
  const bool unreached = link.way == Way::ssh && !daemon.greeted;
  if (unreached && link.pid != 0) kill(-std::exchange(link.pid, 0), SIGTERM);
  if (unreached && hands_back) {
    listener_({}, link.branch);
  } else {
    listener_({}, std::move(lost));
  }
  if (!unreached) return;
  --connecting_;
  start_some();
}

bool Daemons::all_gone() const {
  return std::ranges::all_of(links_, [](const Link& link) { return link.pid == 0; });
}

void Daemons::close(Action closed) {
  if (std::exchange(closing_, true)) return;
  closed_ = std::move(closed);
  heart_.stop();
  for (Link& link : links_) link.input.reset();
  // Nobody is there to read the end of the input.
  for (const auto& [machine, daemon] : daemons_) {
    Link& link = *daemon.link;
    if (link.way != Way::fork && link.pid != 0 && (daemon.lost || !daemon.greeted))
      kill(-std::exchange(link.pid, 0), SIGTERM);
  }
  closer_.start_after(all_gone() ? 0 : closing_patience_s);
}

void Daemons::finish_closing() {
  if (closed_) std::exchange(closed_, {})();
}

}  // namespace weft::launcher
