// Hostfiles, mapping and binding.
#include "launcher/launch.hpp"
#include "runtime/text.hpp"
#include "tests/launcher/placed.hpp"

namespace weft::launcher {
namespace {

// Each host as name*slots, then /max_slots; or the error.
std::string listed(const std::function<Hosts()>& parse) try {
  Words words;
  for (const Host& host : parse()) {
    words.push_back(
        format("%s%s%s*%d", host.user.c_str(), host.user.empty() ? "" : "@", host.name.c_str(), host.slots));
    if (host.max_slots != 0) words.back() += format("/%d", host.max_slots);
  }
  return join(words, " ");
} catch (const Error& error) {
  return error.what();
}

std::string filed(std::string_view text) {
  return listed([text] { return parse_hostfile(text, "file"); });
}

TEST(Hostfile, TakesWhatPeopleWrite) {
  EXPECT_EQ(filed("a slots=2\nb slots = 3 max_slots=4\nc\tcpu=5\nd count=6 # six\ne:7\nf max-slots= 8"),
            "a*2 b*3/4 c*5 d*6 e*7 f*8/8");
  EXPECT_EQ(filed("\xef\xbb\xbf"
                  "a\r\n\r\n# none\r\n  b.example.org  \r\nme@10.0.0.1:2\r\n"),
            "a*0 b.example.org*0 me@10.0.0.1*2");
  EXPECT_EQ(filed("a\nb\ra\na slots=2\n"), "a*4 b*0");
  EXPECT_EQ(filed("fd00::1\n[fd00::2]:3\nfd00::3 slots=2"), "fd00::1*0 fd00::2*3 fd00::3*2");
}

TEST(Hostfile, ABadLineGetsItsNumberAndWord) {
  for (const char* word : {"slots=two", "slots=-1", "slots=", "slot=2", "4", "max_slots=1048577"})
    EXPECT_SAYS(filed(format("a\n\nb %s\n", word)), format("file:3: '%s'", word));
  for (const char* word : {"-oProxyCommand=x", "a;b", "a,b", "@a", "a:x", "a:", "slots=2", "[a]"}) {
    EXPECT_SAYS(filed(word), "file:1: ");
    EXPECT_SAYS(filed(word), word);
  }
  EXPECT_SAYS(filed("a slots=3 max_slots=2"), "file:1: slots=3");
  EXPECT_EQ(filed("# nothing\n"), "file names no host with a slot");
}

TEST(Slurm, ListsAreExpanded) {
  const auto allocation = [](const char* nodes, const char* tasks) {
    return listed([=] { return parse_slurm_allocation(nodes, tasks); });
  };
  EXPECT_EQ(allocation("n[08-10,7],login", "2(x3),1,4"), "n08*2 n09*2 n10*2 n7*1 login*4");
  EXPECT_EQ(allocation("r[1-2]n[1-2]", ""), "r1n1*0 r1n2*0 r2n1*0 r2n2*0");
  for (const char* nodes : {"n[3-1]", "n[1", "n[x]", "n[1-2000000000][]", "a[1-2000]b[1-2000]"})
    EXPECT_SAYS(allocation(nodes, "1"), "SLURM_JOB_NODELIST");
}

TEST(Mapping, RanksFillTheSlotsInOrder) {
  EXPECT_EQ(hosts("-H a,b,a"), "a a b");
  EXPECT_EQ(hosts("-H a:2,b:2 -n 3"), "a a b");
  EXPECT_EQ(hosts("-H a:2,b -n 7"), "a a b a a b a");
  EXPECT_EQ(hosts("-H a:3,b --map-by node"), "a b a a");
  EXPECT_EQ(hosts("-H a,b -n 5 --map-by node:OVERSUBSCRIBE"), "a b a b a");
  EXPECT_EQ(hosts("-H a:2,b:2 --rank-by node"), "a b a b");
  EXPECT_EQ(hosts("-H a:4,b:4 --map-by socket --rank-by socket:SPAN"), "a a b b a a b b");
  EXPECT_EQ(hosts("-H a:2,b:2 --map-by node --rank-by slot"), "a a b b");
  EXPECT_SAYS(hosts("-H a,b -n 3 --map-by :NOOVERSUBSCRIBE"), "3 ranks of prog do not fit in 2 slots");
}

TEST(Mapping, CountsForEachHostOrSocket) {
  EXPECT_EQ(hosts("-H a:9,b -N 2"), "a a b b");
  EXPECT_EQ(hosts("-H a,b -ppn 2 -n 5"), "a a b b a");
  EXPECT_EQ(hosts("-H a,b -npersocket 1"), "a a b b");
  EXPECT_EQ(hosts("-H a,b --map-by ppr:1:numa -n 5"), "a a a a b");
  EXPECT_SAYS(hosts("-H a,b -npernode 1 -n 3"), "--oversubscribe");
  EXPECT_SAYS(hosts("-H a,b -N 1048576").substr(0, 80), "2097152 ranks");
}

TEST(Mapping, HostfileSlots) {
  const TemporaryFile file("a\nb slots=1 max_slots=2\n");
  EXPECT_EQ(hosts("-f " + file.path()), "a a a a a a a a b");
  EXPECT_EQ(hosts("--map-by slot:PE=4 -f " + file.path()), "a a b");
  EXPECT_EQ(split(hosts("--use-hwthread-cpus -f " + file.path()), " ").size(), 17U);
  EXPECT_EQ(hosts("-n 2 -H b -f " + file.path()), "b b");
  EXPECT_SAYS(hosts("-n 3 -H b -f " + file.path()), "max_slots");
  EXPECT_SAYS(hosts("-H c -f " + file.path()), "-host names c");
}

TEST(Mapping, BatchSystemsGiveTheHostsWhenNoneAreNamed) {
  const TemporaryFile file("a\na\nb\n");
  EXPECT_EQ(hosts("", {"PBS_NODEFILE=" + file.path()}), "a a b");
  const Words slurm = {"SLURM_JOB_NODELIST=n[1-2]", "SLURM_TASKS_PER_NODE=1,2"};
  EXPECT_EQ(hosts("", slurm), "n1 n2 n2");
  EXPECT_EQ(hosts("-H c", slurm), "c");
}

TEST(Mapping, SeveralPrograms) {
  EXPECT_EQ(hosts("-H a:2,b:2 -n 1 first :"), "a a b b");
  EXPECT_EQ(hosts("-H a -n 2 first : -H b,c"), "a a b c");
  EXPECT_EQ(hosts("-H a,b first :"), "a b a");
}

TEST(Binding, ByDefaultRanksDivideTheHost) {
  EXPECT_EQ(cpus("-n 1"), "0-15");
  EXPECT_EQ(cpus("-n 2"), "0-3,8-11 4-7,12-15");
  EXPECT_EQ(cpus("-n 3"), "0-1,8-9 2-4,10-12 5-7,13-15");
  EXPECT_EQ(cpus(""), "0,8 1,9 2,10 3,11 4,12 5,13 6,14 7,15");
  EXPECT_EQ(cpus("-n 16"), "0 8 1 9 2 10 3 11 4 12 5 13 6 14 7 15");
  EXPECT_EQ(cpus("-n 17"), join(Words(17, "free"), " "));
}

TEST(Binding, FollowsTheOptions) {
  const std::pair<const char*, const char*> cases[] = {
      {"-n 2 --bind-to none", "free free"},
      {"-n 2 --bind-to core", "0,8 1,9"},
      {"-n 2 --bind-to hwthread", "0 1"},
      {"-n 3 --bind-to socket", "0-3,8-11 4-7,12-15 0-3,8-11"},
      {"-n 2 --map-by core", "0,8 1,9"},
      {"-n 3 --map-by hwthread", "0 8 1"},
      {"-n 2 --map-by core --bind-to package", "0-3,8-11 0-3,8-11"},
      {"-n 3 --map-by socket --bind-to core", "0,8 4,12 1,9"},
      {"-n 3 --map-by package --bind-to core --rank-by core", "0,8 1,9 4,12"},
      {"-n 3 --map-by package --bind-to core --rank-by core:fill", "0,8 1,9 4,12"},
      {"-n 2 --map-by numa", "0-1,8-9 2-3,10-11"},
      {"--map-by ppr:2:socket --bind-to core", "0,8 1,9 4,12 5,13"},
      {"--map-by ppr:2:socket --bind-to core --rank-by socket", "0,8 4,12 1,9 5,13"},
      {"--map-by ppr:1:socket:PE=2", "0-1,8-9 4-5,12-13"},
      {"-n 2 --map-by slot:PE=3 --bind-to core", "0-2,8-10 3-5,11-13"},
      {"-n 2 --map-by core:pe=2 --use-hwthread-cpus", "0,8 1,9"},
      {"-n 3 --use-hwthread-cpus --bind-to hwthread", "0 8 1"},
      {"--cpu-set 2,5", "2,10 5,13"},
      {"-n 3 --cpu-set 1", "1,9 1,9 1,9"},
      {"-n 3 --cpu-set 0-1 --bind-to core:overload-allowed", "0,8 1,9 0,8"},
      {"-n 2 --map-by slot:PE=9", "free free !"},
      {"-n 1 --cpu-set 7-8", "0-15 !"}};
  for (const auto& [line, expected] : cases) EXPECT_EQ(cpus(line), expected) << line;
  EXPECT_EQ(cpus("-n 9 --bind-to core"), join(Words(9, "free"), " ") + " !");
}

TEST(Binding, Rankfile) {
  const TemporaryFile file(
      "rank 1=b slot=1:0-1\nrank 0 = a slot=3\nrank 2=+n0 slot=0:*\nrank 3=a slot=0:0;1:3\nrank 4=a "
      "slot=2:0\n");
  EXPECT_EQ(hosts("-H c --rankfile " + file.path()), "a b c a a !");
  EXPECT_EQ(cpus("-n 4 --rankfile " + file.path()), "3,11 4-5,12-13 0-3,8-11 0,7-8,15");
  EXPECT_SAYS(cpus("-n 6 --rankfile " + file.path()), "does not place rank 5");
  for (const char* text : {"rank 0=a slot=x", "0=a", "rank 0=a\nrank 0=b", "rank 1=a"})
    EXPECT_THROW(parse_rankfile(text, "file"), Error) << text;
}

TEST(CommandLine, EveryNameTakesOneDashOrTwo) {
  for (const Option& option : options_table()) {
    for (const std::string& name : split(option.names, " ")) {
      const std::string bare = name.substr(name.find_first_not_of('-'));
      for (const char* dashes : {"-", "--"})
        EXPECT_EQ(hosts(dashes + bare + " 1").find(dashes + bare + ";"), std::string::npos) << name;
    }
  }
}

TEST(CommandLine, RefusesWithTheValue) {
  for (const char* line :
       {"-n 0", "-np 2x", "-c 1e3", "-ppn 99999999999999999999", "--map-by rack", "--bind-to cores",
        "--rank-by x", "--cpu-set 3-1", "--stdin -1", "--timeout soon", "-launcher pbs", "-x =1"})
    EXPECT_SAYS(hosts(line), format("'%s'", split(line, " ")[1].c_str()));
  EXPECT_SAYS(hosts("--map-by ppr:2"), "ppr:N:what");
  EXPECT_SAYS(hosts("--display-map=yes"), "takes no value");
  EXPECT_SAYS(hosts("-hostflie x"), "did you mean -hostfile?");
  EXPECT_THROW(parse_command_line({"-n"}, {}), Error);
  EXPECT_THROW(parse_command_line({"a", ":"}, {}), Error);
}

TEST(CommandLine, LinesFromTheFieldChooseTheirNetworks) {
  const auto settings_of = [](const char* line) {
    return check_settings(parse_command_line(split(line, " "), {}), {},
                          [](const std::string& text) { ADD_FAILURE() << text; });
  };
  const Settings ucx = settings_of(
      "-np 2 -mca btl_openib_warn_default_gid_prefix 0 --bind-to core --display-map -mca pml ucx "
      "-x UCX_NET_DEVICES=mlx5_2:1 -x UCX_TLS=ud,sm --map-by node -mca opal_pmix_base_async_modex 0 "
      "-mca btl_openib_if_include mlx5_2:1 ./prog");
  EXPECT_TRUE(ucx.transports.rdma && ucx.transports.shm && !ucx.transports.tcp &&
              ucx.transports.origin.binding);
  EXPECT_EQ(ucx.devices.names, Words{"mlx5_2:1"});
  const Settings intel = settings_of("-hostfile host2 -ppn 1 -genv FI_PROVIDER=verbs -iface ib0 ./prog");
  EXPECT_TRUE(intel.transports.rdma && intel.transports.shm && !intel.transports.tcp &&
              intel.devices.origin.binding);
  EXPECT_EQ(intel.devices.names, Words{"ib0"});
}

}  // namespace
}  // namespace weft::launcher
