#include "launcher/daemon/pmix_server.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pmix_server.h>
#include <unistd.h>

#include <set>

#include "launcher/environment.hpp"
#include "runtime/job/pmix_info.hpp"

namespace weft::launcher {
namespace {

// PMIx's upcalls carry no argument to find it by.
PmixServer* the_server = nullptr;

// Its other stores leave files behind, and munge waits for a daemon.
constexpr std::pair<const char*, const char*> pmix_parameters[] = {
    {"PMIX_MCA_gds", "hash"},
    {"PMIX_MCA_psec", "native"},
};

void require(pmix_status_t status, const char* action) {
  if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED)
    fail(Errc::system, "cannot %s: %s", action, PMIx_Error_string(status));
}

// The forms of the lists of hosts and of their ranks that PMIx takes.
void add_maps(PmixInfoList& job, const std::string& hosts, const std::string& ranks) {
#if PMIX_VERSION_MAJOR < 4
  for (const auto& [key, text, generate] : {std::tuple(PMIX_NODE_MAP, &hosts, &PMIx_generate_regex),
                                            std::tuple(PMIX_PROC_MAP, &ranks, &PMIx_generate_ppn)}) {
    char* map = nullptr;
    require(generate(text->c_str(), &map), "describe the job to PMIx");
    job.add(key, map, PMIX_REGEX);
    free(map);
  }
#else
  job.add(PMIX_NODE_MAP, "raw:" + hosts);
  job.add(PMIX_PROC_MAP, "raw:" + ranks);
#endif
}

Words words_in(char** list) {
  Words words;
  for (; list && *list; ++list) words.emplace_back(*list);
  return words;
}

SpawnedProgram program_in(const pmix_app_t& app) {
  SpawnedProgram program{words_in(app.argv), app.maxprocs, words_in(app.env), app.cwd ? app.cwd : ""};
  program.arguments.resize(std::max<std::size_t>(program.arguments.size(), 1));
  if (app.cmd) program.arguments[0] = app.cmd;
  for (const pmix_info_t& info : std::span(app.info, app.ninfo)) {
    if (info.value.type != PMIX_STRING || !info.value.data.string) continue;
    if (std::string_view(info.key) == PMIX_HOST) program.host_list = info.value.data.string;
    if (std::string_view(info.key) == PMIX_HOSTFILE) program.hostfile = info.value.data.string;
  }
  return program;
}

// PMIx reads a new connection's greeting with a blocking call, so a silent stranger would stop the server. A
// client greets in one write: accept a connection only once it has spoken, and do not wait for more.
void stop_waiting_for_strangers() {
  constexpr int defer_s = 3600;
  constexpr timeval patience{0, 1000};
  for (int fd = 0; fd < FD_SETSIZE; ++fd) {
    int listens = 0;
    socklen_t size = sizeof listens;
    if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) != 0 || listens == 0) continue;
    if (setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &defer_s, sizeof defer_s) != 0) continue;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return;
  }
}

}  // namespace

// These run on PMIx's thread, and pass their work to the loop.
struct PmixUpcalls {
  // Runs `work` if the job is still here, and `after` in any case.
  static void post(const pmix_proc_t& process, std::function<void(PmixNamespace&, int rank)> work,
                   pmix_op_cbfunc_t after = nullptr, void* argument = nullptr) {
    the_server->mailbox_.post([=, work = std::move(work)] {
      const auto job = the_server->name_spaces_.find(process.nspace);
      if (job != the_server->name_spaces_.end()) work(*job->second, static_cast<int>(process.rank));
      if (after) after(PMIX_SUCCESS, argument);
    });
  }

  template <auto Member>
  static pmix_status_t note(const pmix_proc_t* process, void* /*object*/, pmix_op_cbfunc_t done,
                            void* argument) {
    post(
        *process, [](PmixNamespace& job, int rank) { (job.listener_.*Member)(rank); }, done, argument);
    return PMIX_SUCCESS;
  }

  static pmix_status_t abort(const pmix_proc_t* process, void* /*object*/, int status, const char* message,
                             pmix_proc_t* /*targets*/, std::size_t /*count*/, pmix_op_cbfunc_t done,
                             void* argument) {
    const std::string text = message ? message : "";
    post(
        *process, [=](PmixNamespace& job, int rank) { job.listener_.aborted(rank, status, text); }, done,
        argument);
    return PMIX_SUCCESS;
  }

  static void lose(std::size_t /*handler*/, pmix_status_t /*status*/, const pmix_proc_t* process,
                   pmix_info_t* /*info*/, std::size_t /*info_count*/, pmix_info_t* /*results*/,
                   std::size_t /*result_count*/, pmix_event_notification_cbfunc_fn_t done, void* argument) {
    note<&PmixNamespace::Listener::vanished>(process, nullptr, nullptr, nullptr);
    done(PMIX_EVENT_ACTION_COMPLETE, nullptr, 0, nullptr, nullptr, argument);
  }

  static PmixNamespace::Reply reply_through(pmix_modex_cbfunc_t done, void* argument,
                                            pmix_status_t if_empty) {
    return [=](const std::string& data) {
      auto* kept = new std::string(data);
      const auto release = [](void* text) { delete static_cast<std::string*>(text); };
      done(data.empty() ? if_empty : PMIX_SUCCESS, kept->data(), kept->size(), argument, release, kept);
    };
  }

  static pmix_status_t fence(const pmix_proc_t* processes, std::size_t count, const pmix_info_t* /*info*/,
                             std::size_t /*info_count*/, char* data, std::size_t size,
                             pmix_modex_cbfunc_t done, void* argument) {
    std::set<pmix_rank_t> ranks;
    for (const pmix_proc_t& process : std::span(processes, count)) {
      if (std::string_view(process.nspace) != processes->nspace) return PMIX_ERR_NOT_SUPPORTED;
      ranks.insert(process.rank);
    }
    post(*processes, [=, share = std::string(data, size)](PmixNamespace& job, int /*rank*/) {
      job.start_fence(ranks, share, reply_through(done, argument, PMIX_SUCCESS));
    });
    return PMIX_SUCCESS;
  }

  static pmix_status_t fetch(const pmix_proc_t* process, const pmix_info_t* /*info*/,
                             std::size_t /*info_count*/, pmix_modex_cbfunc_t done, void* argument) {
    the_server->mailbox_.post(
        [process = *process, reply = reply_through(done, argument, PMIX_ERR_NOT_FOUND)] {
          const auto found = the_server->name_spaces_.find(process.nspace);
          PmixNamespace* job = found == the_server->name_spaces_.end() ? nullptr : found->second;
          if (!job || process.rank >= job->launch_.host_of_rank.size()) return reply("");
          job->fetches_[static_cast<int>(process.rank)].push_back(reply);
          job->listener_.report(Fetch{job->host_, static_cast<int>(process.rank)});
        });
    return PMIX_SUCCESS;
  }

  struct Question {
    pmix_proc_t process;
    int asking_host;
  };

  static void answer(pmix_status_t /*status*/, char* data, std::size_t size, void* argument) {
    const std::unique_ptr<Question> asked(static_cast<Question*>(argument));
    post(asked->process,
         [host = asked->asking_host, found = std::string(data, size)](PmixNamespace& job, int rank) {
           job.listener_.report(Fetch{host, rank, true, found});
         });
  }

  static pmix_status_t spawn(const pmix_proc_t* process, const pmix_info_t* /*info*/,
                             std::size_t /*info_count*/, const pmix_app_t* apps, std::size_t count,
                             pmix_spawn_cbfunc_t done, void* argument) {
    std::vector<SpawnedProgram> programs;
    for (const pmix_app_t& app : std::span(apps, count)) programs.push_back(program_in(app));
    post(*process, [=](PmixNamespace& job, int rank) {
      job.spawns_[--job.last_ticket_] = [=](const std::string& name_space) {
        done(name_space.empty() ? PMIX_ERROR : PMIX_SUCCESS, pmix_process(name_space, 0).nspace, argument);
      };
      job.listener_.report(Spawn{rank, job.last_ticket_, programs});
    });
    return PMIX_SUCCESS;
  }
};

void PmixServer::start(const std::string& host) {
  if (std::exchange(the_server, this)) return;
  for (const std::string& variable : own_environment()) {
    if (variable.starts_with("PMIX_") && !variable.starts_with("PMIX_INSTALL_PREFIX"))
      unsetenv(std::string(name_of(variable)).c_str());
  }
  for (const auto& [name, value] : pmix_parameters) setenv(name, value, 1);
  setenv("PMIX_MCA_pmix_event_caching_window", "0", 1);  // or a lost connection is told a second late

  pmix_server_module_t upcalls{.client_connected = PmixUpcalls::note<&PmixNamespace::Listener::connected>,
                               .client_finalized = PmixUpcalls::note<&PmixNamespace::Listener::finalized>,
                               .abort = PmixUpcalls::abort,
                               .fence_nb = PmixUpcalls::fence,
                               .direct_modex = PmixUpcalls::fetch,
                               .spawn = PmixUpcalls::spawn};
  PmixInfoList options;
  options.add(PMIX_HOSTNAME, host);
#if PMIX_VERSION_MAJOR < 4
  static pmix_status_t lost_connection = PMIX_ERR_LOST_CONNECTION_TO_CLIENT;
  static_cast<void>(topology_);  // PMIx 3 takes none
#else
  static pmix_status_t lost_connection = PMIX_ERR_LOST_CONNECTION;
  options.add_flag(PMIX_HOSTNAME_KEEP_FQDN);
  options.add(PMIX_TOPOLOGY, topology_.get(), PMIX_POINTER);  // or it would look for itself, devices and all
#endif
  require(PMIx_server_init(&upcalls, options.data(), options.size()),
          "start the PMIx server, which needs the loopback interface to be up");
  stop_waiting_for_strangers();
  PMIx_Register_event_handler(
      &lost_connection, 1, nullptr, 0, PmixUpcalls::lose, [](pmix_status_t, std::size_t, void*) {}, nullptr);
}

PmixNamespace::PmixNamespace(PmixServer& server, const Launch& launch, int host, Listener listener)
    : server_(server), launch_(launch), host_(host), listener_(std::move(listener)) {
  server_.start(launch.hosts[host]);
  describe_job();
  server_.name_spaces_[launch_.name_space] = this;
}

PmixNamespace::~PmixNamespace() {
  server_.name_spaces_.erase(launch_.name_space);
  PMIx_server_deregister_nspace(pmix_process(launch_.name_space, 0).nspace, nullptr, nullptr);
}

void PmixNamespace::describe_job() {
  PmixInfoList job;
  const auto size = static_cast<std::uint32_t>(launch_.host_of_rank.size());
  for (const char* key : {PMIX_JOB_SIZE, PMIX_MAX_PROCS}) job.add(key, size);
  job.add(PMIX_UNIV_SIZE, launch_.universe_size);
  job.add(PMIX_JOBID, launch_.name_space);
  job.add(PMIX_JOB_NUM_APPS, launch_.programs.size());

  std::vector<Words> ranks_of_host(launch_.hosts.size());
  pmix_rank_t rank = 0;
  for (std::uint32_t number = 0; number < launch_.programs.size(); ++number) {
    PmixInfoList program;
    program.add(PMIX_APPNUM, number);
    program.add(PMIX_APP_SIZE, launch_.programs[number].rank_count);
    program.add(PMIX_APPLDR, &rank, PMIX_PROC_RANK);
    job.add(PMIX_APP_INFO_ARRAY, program);
    for (const pmix_rank_t end = rank + launch_.programs[number].rank_count; rank < end; ++rank) {
      const int host = launch_.host_of_rank[rank];
      const auto local_rank = static_cast<std::uint16_t>(ranks_of_host[host].size());
      ranks_of_host[host].push_back(std::to_string(rank));
      if (host != host_) continue;
      PmixInfoList process;
      process.add(PMIX_RANK, &rank, PMIX_PROC_RANK);
      process.add(PMIX_APPNUM, number);
      process.add(PMIX_NODEID, host);
      for (const char* key : {PMIX_LOCAL_RANK, PMIX_NODE_RANK}) process.add(key, &local_rank, PMIX_UINT16);
      job.add(PMIX_PROC_DATA, process);
    }
  }
  Words rank_lists;
  for (const Words& ranks : ranks_of_host) rank_lists.push_back(join(ranks, ","));
  add_maps(job, join(launch_.hosts, ","), join(rank_lists, ";"));
  require(PMIx_server_register_nspace(pmix_process(launch_.name_space, 0).nspace,
                                      static_cast<int>(ranks_of_host[host_].size()), job.data(), job.size(),
                                      nullptr, nullptr),
          "describe the job to PMIx");
}

Words PmixNamespace::admit(int rank) {
  const pmix_proc_t process = pmix_process(launch_.name_space, rank);
  require(PMIx_server_register_client(&process, geteuid(), getegid(), nullptr, nullptr, nullptr),
          "register a rank with PMIx");
  char** variables = nullptr;
  require(PMIx_server_setup_fork(&process, &variables), "get a rank's PMIx variables");
  Words environment = words_in(variables);
  for (char** variable = variables; *variable; ++variable) free(*variable);
  free(variables);
  for (const auto& [name, value] : pmix_parameters) environment.push_back(std::string(name) + "=" + value);
  return environment;
}

void PmixNamespace::start_fence(const std::set<std::uint32_t>& ranks, const std::string& data, Reply reply) {
  std::set<int> hosts;
  for (const pmix_rank_t rank : ranks) {
    if (rank < launch_.host_of_rank.size()) {
      hosts.insert(launch_.host_of_rank[rank]);
    } else {
      hosts.insert(launch_.host_of_rank.begin(), launch_.host_of_rank.end());
    }
  }
  const Gather share{wire::encode(ranks), static_cast<int>(hosts.size()), data};
  fences_[share.key].push_back(std::move(reply));
  listener_.report(share);
}

void PmixNamespace::on(const Spawned& spawned) {
  if (const auto waiting = spawns_.extract(spawned.ticket))
    waiting.mapped()(spawned.error.empty() ? spawned.name_space : "");
}

void PmixNamespace::on(const Gather& gathered) {
  std::deque<Reply>& waiting = fences_[gathered.key];
  if (waiting.empty()) return;
  waiting.front()(gathered.data);
  waiting.pop_front();
}

void PmixNamespace::on(const Fetch& fetch) {
  if (fetch.answered) {
    for (const Reply& reply : std::exchange(fetches_[fetch.rank], {})) reply(fetch.data);
    return;
  }
  const pmix_proc_t process = pmix_process(launch_.name_space, fetch.rank);
  require(PMIx_server_dmodex_request(&process, PmixUpcalls::answer,
                                     new PmixUpcalls::Question{process, fetch.asking_host}),
          "look up a rank's data");
}

}  // namespace weft::launcher
