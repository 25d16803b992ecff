// The options, variables and files of other launchers and of schedulers.
#include <gtest/gtest.h>

#include <set>

#include "launcher/environment.hpp"
#include "launcher/launch.hpp"
#include "launcher/remote_start.hpp"
#include "runtime/text.hpp"
#include "tests/launcher/placed.hpp"

namespace weft::launcher {
namespace {

Options options_of(const Words& words, const Words& environment = {}) {
  return parse_command_line(words, environment);
}

std::string ssh_of(Words words, const Words& environment = {}) {
  words.emplace_back("prog");
  return check_settings(options_of(words, environment), environment, [](const std::string& /*warning*/) {})
      .ssh;
}

TEST(Schedulers, LsfAndGridEngineGiveTheHosts) {
  const TemporaryFile slots("b\nb\nc\n");
  const TemporaryFile queues("b 2 all.q@b UNDEFINED\nc 1 all.q@c 0,0:0,1\nb 1 fast.q@b <NULL>\n");
  EXPECT_EQ(hosts("", {"LSB_MCPU_HOSTS=b 2 c 1 "}), "b b c");
  EXPECT_EQ(hosts("", {"LSB_DJOB_HOSTFILE=" + slots.path()}), "b b c");
  EXPECT_EQ(hosts("", {"LSB_DJOB_HOSTFILE=/nowhere", "LSB_HOSTS=c b c"}), "c c b");
  EXPECT_EQ(hosts("", {"PE_HOSTFILE=" + queues.path()}), "b b b c");
  EXPECT_EQ(hosts("", {"COBALT_NODEFILE=" + slots.path()}), "b b c");
  EXPECT_EQ(hosts("-rmk sge", {"LSB_MCPU_HOSTS=a 1", "PE_HOSTFILE=" + queues.path()}), "b b b c");
  EXPECT_EQ(hosts("-mca ras ^lsf", {"LSB_MCPU_HOSTS=a 1", "PE_HOSTFILE=" + queues.path()}), "b b b c");
  EXPECT_SAYS(hosts("", {"LSB_MCPU_HOSTS=b 2 c"}), "LSB_MCPU_HOSTS");
  EXPECT_EQ(hosts("-machinefile " + queues.path()), "b b b c");
  EXPECT_SAYS(hosts("", {"LSB_DJOB_HOSTFILE=/nowhere"}), "LSB_DJOB_HOSTFILE /nowhere");
}

TEST(Schedulers, VariablesNameAHostfile) {
  const TemporaryFile file("b slots=2\nc\n");
  for (const char* name : {"HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE", "OMPI_MCA_orte_default_hostfile",
                           "PRTE_MCA_prte_default_hostfile"}) {
    const std::string variable = format("%s=%s", name, file.path().c_str());
    EXPECT_EQ(hosts("", {variable, "OMPI_MCA_orte_set_default_slots=3"}), "b b c c c") << name;
    EXPECT_EQ(hosts("-H a", {variable}), "a") << name;
    // As each of the peers has it.
    EXPECT_EQ(hosts("-n 1", {variable, "LSB_MCPU_HOSTS=a 1"}),
              variable.find("HYDRA") == std::string::npos ? "a" : "b");
  }
}

TEST(Schedulers, AStepCoversAnAllocationWithGpus) {
  const auto nodes = [](const Words& more) {
    return join(srun_step({"a", "b", "c"}, {"b"}, "mpirun", more).arguments, " ");
  };
  EXPECT_SAYS(nodes({}), "--nodelist=b ");
  setenv("SLURM_GPUS", "4", 1);
  EXPECT_SAYS(nodes({}), "--nodelist=b,a,c ");
  EXPECT_SAYS(nodes({"--external-launcher"}), "--nodelist=b ");
  Words environment = srun_step({"a", "b"}, {"b"}, "mpirun").environment;
  unsetenv("SLURM_GPUS");
  for (const char* host : {"a", "b"}) {
    set_variable(environment, format("SLURMD_NODENAME=%s", host));
    EXPECT_EQ(is_spare_slurm_task(environment), *host == 'a');
  }
}

TEST(RemoteShell, TakesThePeersCommandsAndArguments) {
  EXPECT_EQ(ssh_of({"-mca", "plm_rsh_args", "-p 50000"}), "ssh -p 50000");
  EXPECT_EQ(ssh_of({"--prtemca", "plm_ssh_agent", "oarsh : ssh"}, {"OMPI_MCA_plm_rsh_args=-q"}), "oarsh -q");
  EXPECT_EQ(ssh_of({"-launcher", "rsh"}), "rsh");
  EXPECT_EQ(ssh_of({"-mca", "plm", "rsh"}), "ssh");
  EXPECT_EQ(ssh_of({"-bootstrap", "sge"}), "qrsh -inherit -V");
  EXPECT_EQ(ssh_of({}, {"WEFT_SSH=mine", "HYDRA_LAUNCHER_EXEC=theirs"}), "mine");
  EXPECT_EQ(ssh_of({"-mca", "plm_rsh_agent", "typed"}, {"WEFT_SSH=mine"}), "typed");
  EXPECT_EQ(ssh_of({}, {"LSB_MCPU_HOSTS=a 1", "PATH=/nowhere"}), "ssh");
}

TEST(RemoteShell, WhatSlurmSetsForOtherLaunchersGoesToSrun) {
  const Words slurm = {"HYDRA_BOOTSTRAP=slurm", "HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher",
                       "PRTE_MCA_plm_slurm_args=--external-launcher"};
  EXPECT_EQ(ssh_of({}, slurm), "ssh");
  EXPECT_EQ(options_of({"prog"}, slurm).launcher, "");
  EXPECT_EQ(options_of({"prog"}, slurm).srun_arguments, Words{"--external-launcher"});
}

TEST(OtherLaunchers, ChooseHosts) {
  const TemporaryFile file("head slots=0\na slots=2\nb:2\na\n");
  const std::pair<const char*, const char*> cases[] = {
      {"-f @", "a a a b b"},
      {"--hostfile @ --host a:1,b:1 -n 2", "a b"},
      {"--hostfile @ --host b -n 1 first : -n 3", "b a a a"},
      {"--hostfile @ --map-by seq", "a b a"},
      {"--map-by seq:file=@ -n 1 first : -n 4", "a b a a b"},
      {"-machine @", "a a b b a"},
      {"-f @ -rr -n 4", "a b a b"},
      {"-f @ -pernode", "a b"},
      {"-f @ -grr 2 -n 5", "a a b b a"},
      {"-f @ -genv I_MPI_PERHOST 1", "a b"},
      {"-f @ -mca rmaps_base_mapping_policy node -n 2", "a b"},
      {"-f @ -n 4 --map-by ppr:2:node --rank-by span", "a b a b"},
      {"-H a:0,b", "b"},
      {"-H localhost,b --nolocal", "b"},
      {"-hosts-group n[08-10]", "n08 n09 n10"},
      {"-H a,b -n 1 first : --map-by node -n 1", "a b !"}};
  for (const auto& [pattern, expected] : cases) {
    std::string line = pattern;
    if (const std::size_t at = line.find('@'); at != std::string::npos) line.replace(at, 1, file.path());
    EXPECT_EQ(hosts(line), expected) << pattern;
  }
  EXPECT_EQ(hosts("-H a,b -N 2", {"I_MPI_PERHOST=1"}), "a a b b");
  EXPECT_SAYS(hosts("--nolocal"), "has no other");
  EXPECT_SAYS(hosts("--map-by seq"), "needs a -hostfile");
}

TEST(OtherLaunchers, OptionsBind) {
  const std::pair<const char*, const char*> cases[] = {
      {"-n 2 --cpus-per-proc 2", "0-1,8-9 2-3,10-11"},
      {"-n 2 -bind-to core:2", "0-1,8-9 2-3,10-11"},
      {"-n 2 -bind-to hwthread:2 -map-by hwthread:2", "0,8 1,9"},
      {"-n 3 -bind-to user:0+2,9", "0,2 9 0,2"},
      {"-n 3 -binding rr", "0 1 2"},
      {"--map-by pe-list=3,1:ordered", "3,11 1,9"},
      {"--map-by pe-list=0,1", "0-1,8-9 0-1,8-9"},
      {"--cpu-list 2,0 --bind-to cpu-list:ordered", "2,10 0,8"},
      {"--cpu-set 1,5 --bind-to cpulist:ordered", "1,9 5,13"},
      {"-n 2 --bind-to-core -bysocket", "0,8 4,12"},
      {"-n 2 --map-by L3 --bind-to l1dcache", "0,8 4,12"},
      {"-n 2 -binding domain=2:compact;cell=core", "0-1,8-9 2-3,10-11"},
      {"-n 2 -mca hwloc_base_binding_policy none", "free free"},
      {"-n 1 -bind-to user:99", "free !"}};
  for (const auto& [line, expected] : cases) EXPECT_EQ(cpus(line), expected) << line;
  EXPECT_SAYS(cpus("-bind-to core -map-by core:2"), "user:0,2,4");
}

TEST(OtherLaunchers, IntelsVariablesBind) {
  const std::pair<const char*, const char*> cases[] = {
      {"I_MPI_PIN=off", "free free"},
      {"I_MPI_PIN=on", "0-3,8-11 4-7,12-15"},
      {"I_MPI_PIN_PROCESSOR_LIST=1,0", "1 0"},
      {"I_MPI_PIN_PROCESSOR_LIST=1,0 I_MPI_PIN=0", "free free"},
      {"I_MPI_PIN_PROCESSOR_LIST=allcores:map=scatter", "0,8 4,12"},
      {"I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=4", "0-1,8-9 2-3,10-11"},
      {"I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=2 I_MPI_PIN_ORDER=scatter", "0,8 4,12"},
      {"I_MPI_PIN_DOMAIN=omp", "free free"},
      {"I_MPI_PIN_DOMAIN=numa I_MPI_PIN_PROCESSOR_LIST=1,0", "0-1,8-9 2-3,10-11"},
      {"I_MPI_PIN_DOMAIN=[0x5,a00]", "0,2 9,11"},
      {"I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0-5,8-13", "6,14 7,15"},
      {"I_MPI_PIN_DOMAIN=4:scatter", "0-3,8-11 4-7,12-15 !"}};
  for (const auto& [variables, expected] : cases)
    EXPECT_EQ(cpus("-n 2", split(variables, " ")), expected) << variables;
  EXPECT_EQ(cpus("-n 2 --bind-to core", {"I_MPI_PIN=off"}), "0,8 1,9");
  EXPECT_SAYS(cpus("-genv I_MPI_PIN_DOMAIN 4:scatter"), "I_MPI_PIN_ORDER=scatter");
  EXPECT_SAYS(cpus("-env I_MPI_PIN_PROCESSOR_LIST 0 first : -env I_MPI_PIN_PROCESSOR_LIST 1"), "rankfile");
}

TEST(OtherLaunchers, ApplicationFiles) {
  const TemporaryFile file(
      "# two programs\r\n-genv A 'b c'\r\n\r\n-n 2 -host a \\\r\n  # between\r\n  first \"x y\" '' a#b # the "
      "end\r\n-np 1 second");
  for (const char* flag : {"-configfile", "--app"}) {
    const Options options = options_of({flag, file.path(), "-wdir", "there"});
    ASSERT_EQ(options.programs.size(), 2U);
    EXPECT_EQ(options.environment, Words{"A=b c"});
    EXPECT_EQ(options.programs[0].arguments, (Words{"first", "x y", "", "a#b"}));
    EXPECT_EQ(options.programs[0].count, 2);
    EXPECT_EQ(options.programs[1].directory, "there");
  }
  EXPECT_SAYS(hosts("--app " + file.path()), "may name none");
  for (const char* text : {"", "-n 2", "a\n-n", "a 'b", "--app other"})
    EXPECT_THROW(options_of({"--app", TemporaryFile(text).path()}), Error) << text;
}

TEST(OtherLaunchers, ChangeTheEnvironment) {
  const TemporaryFile file("-x A=1 --mca btl self,tcp\ncoll = ^hcoll\n");
  const Words inherited = {"KEPT=1", "SECRET=1", "LIST=b"};
  const Options options = options_of({"--tune", file.path(), "-genvexcl", "SECRET", "--prepend-env",
                                      "LIST[:]", "a", "-mca", "mca_base_env_list", "B=2;C=3", "prog"},
                                     inherited);
  Words environment = environment_for(options, options.programs[0], inherited);
  std::erase_if(environment,
                [](const std::string& entry) { return is_among(entry, "WEFT_* OMPI_MCA_mca*"); });
  EXPECT_EQ(join(environment, " "), "KEPT=1 A=1 OMPI_MCA_btl=self,tcp OMPI_MCA_coll=^hcoll LIST=a:b B=2 C=3");
}

TEST(OtherLaunchers, VariablesThatChangeAJobAreNotDropped) {
  EXPECT_TRUE(options_of({"prog"}, {"I_MPI_FAULT_CONTINUE=on"}).fault_tolerant);
  EXPECT_EQ(options_of({"prog"}, {"HYDRA_ENV=none"}).only_variables, Words{});
  EXPECT_EQ(hosts("-H a -mca orte_abort_on_non_zero_status 0"), "a !");
  EXPECT_EQ(hosts("-H a -mca orte_abort_on_non_zero_status 1 -mca rmaps_rank_file_physical 0"), "a");
  EXPECT_EQ(hosts("-H a", {"I_MPI_BIND_NUMA=1"}), "a !");
  EXPECT_SAYS(hosts("-mca orte_do_not_launch 1"), "--display-map");
}

TEST(OtherLaunchers, NoNameIsInTheTableTwice) {
  std::set<std::string> seen;
  for (const Option& option : options_table()) {
    for (const std::string& name : split(format("%s %s", option.names, option.variables), " "))
      EXPECT_TRUE(seen.insert(name.substr(name.starts_with("--") ? 1 : 0)).second) << name;
  }
}

TEST(OtherLaunchers, ARefusalSaysWhatToUse) {
  for (const Option& option : options_table()) {
    if (option.section != std::string_view("Refused")) continue;
    for (const std::string& name : split(option.names, " ")) EXPECT_SAYS(hosts(name + " 1"), option.help);
  }
  EXPECT_SAYS(hosts("--runtime-options donotlaunch"), "--display-map");
  EXPECT_SAYS(hosts("-mca orte_xml_output 1"), "--tag-output");
  EXPECT_EQ(hosts("-H a", {"OMPI_MCA_orte_xml_output=1"}), "a !");
  EXPECT_SAYS(hosts("-d 4"), "--cpus-per-proc");
  EXPECT_EQ(hosts("-H a -d"), "a");
  EXPECT_SAYS(hosts("-profile /bin/sh"), "the name of the page");
  EXPECT_EQ(hosts("--frobnicate"), "unknown option --frobnicate; --help lists the options");
}

}  // namespace
}  // namespace weft::launcher
