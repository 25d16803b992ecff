#include "transport/rdma/verbs.hpp"

#include <dirent.h>
#include <hwloc.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <fstream>

#include "runtime/bytes.hpp"
#include "runtime/text.hpp"
#include "transport/rdma/rdma.hpp"

namespace weft::rdma {
namespace {

// A topology would take far longer to load, and hwloc would move the thread over every CPU for it.
bool is_near_by_sysfs(ibv_device* device) {
  std::string mask;
  cpu_set_t bound;
  const Owned<hwloc_bitmap_s> local(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (!(std::ifstream(std::string(device->ibdev_path) + "/device/local_cpus") >> mask) ||
      hwloc_bitmap_sscanf(local.get(), mask.c_str()) != 0 || sched_getaffinity(0, sizeof bound, &bound) != 0)
    return true;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &bound) && hwloc_bitmap_isset(local.get(), cpu)) return true;
  }
  return false;
}

// The capability counts only in the first user namespace, which alone maps every id.
bool has_lock_capability() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  std::ifstream map("/proc/self/uid_map");
  std::array<std::uint32_t, 3> ids{0, 0, map ? 0 : UINT32_MAX};
  map >> ids[0] >> ids[1] >> ids[2];
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0 && ids[2] == UINT32_MAX;
}

// A container sees all of its host's devices in sysfs, but only its own in /dev.
std::vector<std::string> list_kernel_devices() {
  std::vector<std::string> names;
  const Owned<DIR> nodes(opendir("/dev/infiniband"), closedir);
  while (const dirent* node = nodes ? readdir(nodes.get()) : nullptr) {
    const Owned<FILE> file(
        std::fopen(format("/sys/class/infiniband_verbs/%s/ibdev", node->d_name).c_str(), "re"), std::fclose);
    std::array<char, IBV_SYSFS_NAME_MAX> name{};
    if (file && std::fscanf(file.get(), "%63s", name.data()) == 1) names.emplace_back(name.data());
  }
  return names;
}

}  // namespace

Verbs::Verbs()
    : get_device_list([](int* count) { return ibv_get_device_list(count); }),
      query_port([](ibv_context* context, std::uint8_t port, ibv_port_attr* attributes) {
        return ibv_query_port(context, port, attributes);
      }),
      query_gid([](ibv_context* context, std::uint8_t port, int index, ibv_gid_entry* entry) {
        return ibv_query_gid_ex(context, port, index, entry, 0);
      }),
      kernel_devices(list_kernel_devices),
      is_near(is_near_by_sysfs),
      survives_fork([] {
        if (ibv_is_fork_initialized() == IBV_FORK_UNNEEDED) return true;
        ibv_fork_init();
        return false;
      }),
      may_lock_freely(has_lock_capability) {}

const Verbs* system_verbs() {
  static const Verbs& verbs =
      *new Verbs;  // never destroyed, since the helper thread may outlive exit handlers
  return &verbs;
}

void fail_verb(const char* action, int error) {
  std::string remedy;
  rlimit limit{};
  if (error == EMFILE) remedy = "; raise the limit on open files (ulimit -n)";
  if ((error == ENOMEM || error == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0) {
    remedy = "; raise the limit on locked memory (ulimit -l)";
    if (limit.rlim_cur != RLIM_INFINITY)
      remedy += format(", now %zu KiB", static_cast<std::size_t>(limit.rlim_cur / KiB));
  }
  fail(Errc::system, "cannot %s: %s%s", action, strerror(error), remedy.c_str());
}

}  // namespace weft::rdma
