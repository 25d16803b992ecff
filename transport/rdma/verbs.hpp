// The seam over libibverbs, where a test presents other cards or makes a call fail. Posting and polling need
// none, since they go through the table in a device's context.
#pragma once

#include <infiniband/verbs.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace weft::rdma {

template <class Object>
using Owned = std::unique_ptr<Object, std::function<void(Object*)>>;

// Each does what ibv_NAME does, unless it says otherwise.
struct Verbs {
  Verbs();

  std::function<ibv_device**(int*)> get_device_list;
  std::function<void(ibv_device**)> free_device_list = ibv_free_device_list;
  std::function<ibv_context*(ibv_device*)> open_device = ibv_open_device;
  std::function<int(ibv_context*)> close_device = ibv_close_device;
  std::function<int(ibv_context*, ibv_device_attr*)> query_device = ibv_query_device;
  std::function<int(ibv_context*, std::uint8_t, ibv_port_attr*)> query_port;
  std::function<int(ibv_context*, std::uint8_t, int, ibv_gid_entry*)> query_gid;
  std::function<int(ibv_context*, std::uint8_t, int, __be16*)> query_pkey = ibv_query_pkey;
  std::function<ibv_pd*(ibv_context*)> alloc_pd = ibv_alloc_pd;
  std::function<int(ibv_pd*)> dealloc_pd = ibv_dealloc_pd;
  std::function<ibv_mr*(ibv_pd*, void*, std::size_t, int)> reg_mr = ibv_reg_mr;
  std::function<int(ibv_mr*)> dereg_mr = ibv_dereg_mr;
  std::function<ibv_comp_channel*(ibv_context*)> create_comp_channel = ibv_create_comp_channel;
  std::function<int(ibv_comp_channel*)> destroy_comp_channel = ibv_destroy_comp_channel;
  std::function<ibv_cq*(ibv_context*, int, void*, ibv_comp_channel*, int)> create_cq = ibv_create_cq;
  std::function<int(ibv_cq*)> destroy_cq = ibv_destroy_cq;
  std::function<ibv_srq*(ibv_pd*, ibv_srq_init_attr*)> create_srq = ibv_create_srq;
  std::function<int(ibv_srq*)> destroy_srq = ibv_destroy_srq;
  std::function<ibv_qp*(ibv_pd*, ibv_qp_init_attr*)> create_qp = ibv_create_qp;
  std::function<int(ibv_qp*, ibv_qp_attr*, int)> modify_qp = ibv_modify_qp;
  std::function<int(ibv_qp*)> destroy_qp = ibv_destroy_qp;
  std::function<ibv_ah*(ibv_pd*, ibv_ah_attr*)> create_ah = ibv_create_ah;
  std::function<int(ibv_ah*)> destroy_ah = ibv_destroy_ah;
  std::function<int(ibv_comp_channel*, ibv_cq**, void**)> get_cq_event = ibv_get_cq_event;
  std::function<void(ibv_cq*, unsigned)> ack_cq_events = ibv_ack_cq_events;
  std::function<int(ibv_context*, ibv_async_event*)> get_async_event = ibv_get_async_event;
  std::function<void(ibv_async_event*)> ack_async_event = ibv_ack_async_event;

  // The names of the devices that the kernel offers to this process.
  std::function<std::vector<std::string>()> kernel_devices;
  // Whether the device is attached to the CPUs that this process may run on.
  std::function<bool(ibv_device*)> is_near;
  // Prepares for fork(), and says whether a child gets copies of pinned pages, as it does since Linux 5.13.
  // Otherwise it gets holes.
  std::function<bool()> survives_fork;
  // Whether the kernel lets this process pass `ulimit -l`.
  std::function<bool()> may_lock_freely;
  // Whether to ask the kernel for word of pages that go away.
  bool watches_unmapping = true;
};

// Takes what a call returned, or throws "cannot <action>: <errno's text>".
[[noreturn]] void fail_verb(const char* action, int error);
template <class Object, class Destroy>
Owned<Object> own(Object* object, const Destroy& destroy, const char* action) {
  if (!object) fail_verb(action, errno);
  return {object, std::cref(destroy)};
}
// For calls that return an error number, or -1 with errno set.
inline void check_verb(int result, const char* action) {
  if (result != 0) fail_verb(action, result > 0 ? result : errno);
}

class DeviceList {
 public:
  explicit DeviceList(const Verbs& verbs) : list_(verbs.get_device_list(&count_), verbs.free_device_list) {}
  std::span<ibv_device*> devices() const {
    return {list_.get(), list_ ? static_cast<std::size_t>(count_) : 0};
  }

 private:
  int count_ = 0;
  Owned<ibv_device*> list_;
};

}  // namespace weft::rdma
