#include "tests/network/fake_verbs.hpp"

#include <endian.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>

#include "runtime/posix.hpp"
#include "transport/tcp/addresses.hpp"

namespace weft::test {

struct FakeContext : ibv_context {
  FakeHost* host;
  Bell event_bell;
  std::deque<ibv_async_event> events;
};

struct FakeRegistration : ibv_mr {
  int access;
};

using Receives = std::deque<std::pair<std::uint64_t, ibv_sge>>;

struct FakePair : ibv_qp {
  struct Posted {
    ibv_send_wr request;
    ibv_sge data;
    std::vector<std::byte> inlined;
  };

  ibv_qp_cap limits;
  std::uint32_t remote_number = 0;
  std::uint32_t queue_key = 0;
  const FakePort* port = nullptr;
  std::uint16_t partition = 0;
  std::uint32_t occupied = 0;  // a request keeps its place until it, or a later one, has a completion
  std::uint32_t silently_done = 0;
  std::deque<Posted> posted;
  Receives receives;
};

namespace {

struct FakeChannel : ibv_comp_channel {
  Bell bell;
  ibv_cq* rung = nullptr;
};

struct FakeQueue : ibv_cq {
  std::deque<ibv_wc> entries;
  bool notifying = false;
};

struct FakeSharedReceives : ibv_srq {
  Receives receives;
};

FakeHost& host_of(ibv_context* context) { return *static_cast<FakeContext*>(context)->host; }
FakeDevice& device_of(ibv_context* context) { return *static_cast<FakeDevice*>(context->device); }

template <class Object>
Object* create_object(ibv_context* context, const char* call) {
  if (!host_of(context).permits(call)) return nullptr;
  ++host_of(context).live_objects;
  auto* object = new Object{};
  object->context = context;
  return object;
}

template <class Object, class Base>
int destroy_object(Base* object) {
  --host_of(object->context).live_objects;
  delete static_cast<Object*>(object);
  return 0;
}

// Null unless a registration allows the access.
std::byte* reach(FakePair& pair, std::uint32_t key, std::uint64_t address, std::size_t size, int access) {
  const auto& registrations = host_of(pair.context).registrations;
  const auto found = registrations.find(key);
  const FakeRegistration* registration = found == registrations.end() ? nullptr : found->second;
  const bool allowed =
      registration && registration->pd == pair.pd && (registration->access & access) == access &&
      fits(address - reinterpret_cast<std::uintptr_t>(registration->addr), size, registration->length);
  EXPECT_TRUE(allowed) << "no registration allows access " << access << " to " << size << " bytes";
  return allowed ? reinterpret_cast<std::byte*>(address) : nullptr;
}

void complete(ibv_cq* base, const ibv_wc& completion) {
  auto& queue = *static_cast<FakeQueue*>(base);
  EXPECT_LT(queue.entries.size(), static_cast<std::size_t>(queue.cqe));
  queue.entries.push_back(completion);
  host_of(queue.context).fabric.hosts_with_completions.insert(host_of(queue.context).number);
  if (!std::exchange(queue.notifying, false)) return;
  static_cast<FakeChannel*>(queue.channel)->rung = &queue;
  static_cast<FakeChannel*>(queue.channel)->bell.ring();
}

// Null if no packet would get there.
FakePair* find_pair(FakePair& from, std::uint32_t number) {
  const FakeFabric& fabric = host_of(from.context).fabric;
  const auto found = fabric.pairs.find(number);
  if (fabric.cut || found == fabric.pairs.end() || found->second->state == IBV_QPS_ERR) return nullptr;
  FakePair& to = *found->second;
  const FakeDevice& here = device_of(from.context);
  const FakeDevice& there = device_of(to.context);
  const bool share_partition =
      ((from.partition ^ to.partition) & 0x7fff) == 0 && ((from.partition | to.partition) & 0x8000) != 0;
  return !here.cut && !there.cut && here.island == there.island && share_partition ? &to : nullptr;
}

// Returns false if the receiver is not ready.
bool deliver(FakePair& to, const std::byte* data, std::uint32_t size) {
  Receives& receives = to.srq ? static_cast<FakeSharedReceives*>(to.srq)->receives : to.receives;
  if (receives.empty()) return false;
  const auto [id, room] = receives.front();
  receives.pop_front();
  const std::uint32_t lead = to.qp_type == IBV_QPT_UD ? sizeof(ibv_grh) : 0;
  EXPECT_LE(lead + size, room.length);
  std::memcpy(reach(to, room.lkey, room.addr + lead, size, IBV_ACCESS_LOCAL_WRITE), data, size);
  complete(to.recv_cq, {.wr_id = id, .opcode = IBV_WC_RECV, .byte_len = lead + size, .qp_num = to.qp_num});
  return true;
}

void send_datagram(FakePair& from, FakePair::Posted& posted) {
  FakeFabric& fabric = host_of(from.context).fabric;
  const auto happens = [&] { return fabric.random() % 100 < fabric.lost_datagrams_in_100; };
  EXPECT_LE(posted.data.length, 128U << from.port->attributes.active_mtu);
  FakePair* to = find_pair(from, posted.request.wr.ud.remote_qpn);
  if (!to || happens()) return;
  EXPECT_EQ(posted.request.wr.ud.remote_qkey, to->queue_key);
  EXPECT_LE(posted.data.length, 128U << to->port->attributes.active_mtu);
  const std::byte* data = posted.inlined.empty()
                              ? reach(from, posted.data.lkey, posted.data.addr, posted.data.length, 0)
                              : posted.inlined.data();
  if (!deliver(*to, data, posted.data.length)) return;
  std::deque<ibv_wc>& entries = static_cast<FakeQueue*>(to->recv_cq)->entries;
  if (entries.size() > 1 && entries.end()[-2].qp_num == to->qp_num && happens())
    std::swap(entries.back(), entries.end()[-2]);
  if (happens()) deliver(*to, data, posted.data.length);
}

// Nothing if the receiver is not ready.
std::optional<ibv_wc_status> carry_out(FakePair& from, FakePair::Posted& posted) {
  if (from.state == IBV_QPS_ERR) return IBV_WC_WR_FLUSH_ERR;
  if (from.qp_type == IBV_QPT_UD) {
    send_datagram(from, posted);
    return IBV_WC_SUCCESS;
  }
  FakePair* found = find_pair(from, from.remote_number);
  if (!found) return IBV_WC_RETRY_EXC_ERR;
  FakePair& to = *found;
  EXPECT_GE(to.state, IBV_QPS_RTR);
  const ibv_send_wr& request = posted.request;
  const std::size_t size = posted.data.length;
  if (size == 0) return IBV_WC_SUCCESS;
  const bool outward = request.opcode == IBV_WR_SEND || request.opcode == IBV_WR_RDMA_WRITE;
  std::byte* local = posted.inlined.data();
  if (!local)
    local = reach(from, posted.data.lkey, posted.data.addr, size, outward ? 0 : IBV_ACCESS_LOCAL_WRITE);
  if (!local) return IBV_WC_LOC_PROT_ERR;

  if (request.opcode == IBV_WR_SEND) {
    if (!deliver(to, local, posted.data.length)) return {};
  } else if (outward || request.opcode == IBV_WR_RDMA_READ) {
    std::byte* remote = reach(to, request.wr.rdma.rkey, request.wr.rdma.remote_addr, size,
                              outward ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ);
    if (!remote) return IBV_WC_REM_ACCESS_ERR;
    host_of(from.context).read_bytes[from.context->device->name] += outward ? 0 : size;
    outward ? std::memcpy(remote, local, size) : std::memcpy(local, remote, size);
  } else {
    const auto& atomic = request.wr.atomic;
    auto* word = reinterpret_cast<std::uint64_t*>(
        reach(to, atomic.rkey, atomic.remote_addr, 8, IBV_ACCESS_REMOTE_ATOMIC));
    if (!word) return IBV_WC_REM_ACCESS_ERR;
    std::memcpy(local, word, 8);
    if (request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
      *word += atomic.compare_add;
    } else if (*word == atomic.compare_add) {
      *word = atomic.swap;
    }
  }
  return IBV_WC_SUCCESS;
}

void run_fabric(FakeFabric& fabric) {
  for (const std::uint32_t number : std::exchange(fabric.pairs_with_work, {})) {
    FakePair* pair = fabric.pairs.at(number);
    for (; !pair->posted.empty(); pair->posted.pop_front()) {
      FakePair::Posted& posted = pair->posted.front();
      const std::optional<ibv_wc_status> status = carry_out(*pair, posted);
      host_of(pair->context).receiver_not_ready_count += !status;
      if (!status) {
        fabric.pairs_with_work.insert(number);
        break;
      }
      ++pair->silently_done;
      if (*status != IBV_WC_SUCCESS) pair->state = IBV_QPS_ERR;
      if (*status == IBV_WC_SUCCESS && !(posted.request.send_flags & IBV_SEND_SIGNALED)) continue;
      pair->occupied -= std::exchange(pair->silently_done, 0);
      complete(pair->send_cq, {.wr_id = posted.request.wr_id, .status = *status, .qp_num = number});
    }
  }
}

int fake_post_send(ibv_qp* base, ibv_send_wr* request, ibv_send_wr**) {
  auto& pair = *static_cast<FakePair*>(base);
  FakeHost& host = host_of(pair.context);
  if (!host.permits("post_send")) return errno;
  for (; request; request = request->next) {
    EXPECT_GE(pair.state, IBV_QPS_RTS);
    EXPECT_LE(++pair.occupied, pair.limits.max_send_wr);
    host.fabric.pairs_with_work.insert(pair.qp_num);
    if (pair.qp_type == IBV_QPT_RC) host.requests.push_back(*request);
    FakePair::Posted& posted = pair.posted.emplace_back(
        FakePair::Posted{*request, request->num_sge ? *request->sg_list : ibv_sge{}});
    if (!(request->send_flags & IBV_SEND_INLINE)) continue;
    EXPECT_LE(posted.data.length, pair.limits.max_inline_data);
    const auto* data = reinterpret_cast<const std::byte*>(posted.data.addr);
    posted.inlined.assign(data, data + posted.data.length);
  }
  return 0;
}

int add_receives(ibv_context* context, Receives& receives, ibv_recv_wr* request) {
  if (!host_of(context).permits("post_recv")) return errno;
  for (; request; request = request->next) receives.emplace_back(request->wr_id, *request->sg_list);
  return 0;
}

void fill_operations(ibv_context_ops& operations) {
  operations.post_send = fake_post_send;
  operations.post_recv = [](ibv_qp* pair, ibv_recv_wr* request, ibv_recv_wr**) {
    return add_receives(pair->context, static_cast<FakePair*>(pair)->receives, request);
  };
  operations.post_srq_recv = [](ibv_srq* shared, ibv_recv_wr* request, ibv_recv_wr**) {
    return add_receives(shared->context, static_cast<FakeSharedReceives*>(shared)->receives, request);
  };
  operations.req_notify_cq = [](ibv_cq* queue, int) {
    static_cast<FakeQueue*>(queue)->notifying = true;
    return 0;
  };
  operations.poll_cq = [](ibv_cq* queue, int most, ibv_wc* out) {
    std::deque<ibv_wc>& entries = static_cast<FakeQueue*>(queue)->entries;
    const int count = std::min<int>(most, entries.size());
    std::copy_n(entries.begin(), count, out);
    entries.erase(entries.begin(), entries.begin() + count);
    run_fabric(host_of(queue->context).fabric);
    return count;
  };
}

void imitate_devices(FakeHost& host) {
  rdma::Verbs& verbs = host.verbs;
  verbs.get_device_list = [&host](int* count) {
    auto* list = new ibv_device*[host.devices.size()];
    *count = 0;
    for (FakeDevice& device : host.devices) list[(*count)++] = &device;
    return list;
  };
  verbs.free_device_list = [](ibv_device** list) { delete[] list; };
  verbs.kernel_devices = [] { return std::vector<std::string>(); };
  verbs.is_near = [](ibv_device* device) { return static_cast<FakeDevice*>(device)->near; };
  verbs.survives_fork = [] { return true; };
  verbs.may_lock_freely = [] { return true; };
  verbs.open_device = [&host](ibv_device* device) -> ibv_context* {
    if (!host.permits("open_device")) return nullptr;
    auto* context = host.contexts.emplace_back(new FakeContext{{device}, &host});
    context->async_fd = context->event_bell.fd();
    fill_operations(context->ops);
    return context;
  };
  verbs.close_device = [&host](ibv_context* context) {
    std::erase(host.contexts, context);
    delete static_cast<FakeContext*>(context);
    return 0;
  };
  verbs.query_device = [&host](ibv_context* context, ibv_device_attr* limits) {
    *limits = device_of(context).limits;
    return host.permits("query_device") ? 0 : errno;
  };
  verbs.query_port = [&host](ibv_context* context, int port, ibv_port_attr* attributes) {
    const FakePort& fake = device_of(context).ports.at(port - 1);
    *attributes = fake.attributes;
    attributes->gid_tbl_len = 16;
    attributes->pkey_tbl_len = fake.partitions.size();
    return host.permits("query_port") ? 0 : errno;
  };
  verbs.query_gid = [&host](ibv_context* context, int port, std::size_t index, ibv_gid_entry* entry) {
    const auto& gids = device_of(context).ports.at(port - 1).gids;
    if (index >= gids.size() || !host.permits("query_gid")) return ENODATA;
    entry->gid = std::bit_cast<ibv_gid>(tcp::IpAddress::parse(gids[index].first).value());
    entry->gid_type = gids[index].second;
    return 0;
  };
  verbs.query_pkey = [](ibv_context* context, int port, int index, __be16* key) {
    *key = htobe16(device_of(context).ports.at(port - 1).partitions.at(index));
    return 0;
  };
  verbs.get_async_event = [](ibv_context* base, ibv_async_event* event) {
    auto& context = *static_cast<FakeContext*>(base);
    errno = EAGAIN;
    if (context.events.empty()) return -1;
    *event = context.events.front();
    context.events.pop_front();
    if (context.events.empty()) context.event_bell.silence();
    return 0;
  };
  verbs.ack_async_event = [&host](ibv_async_event*) { host.permits("ack_async_event"); };
}

void imitate_resources(FakeHost& host) {
  rdma::Verbs& verbs = host.verbs;
  verbs.alloc_pd = [](ibv_context* context) { return create_object<ibv_pd>(context, "alloc_pd"); };
  verbs.dealloc_pd = destroy_object<ibv_pd, ibv_pd>;
  verbs.reg_mr = [&host](ibv_pd* domain, void* start, std::size_t size, int access) -> ibv_mr* {
    errno = ENOMEM;
    if (host.locked_bytes + size > host.lockable_bytes) return nullptr;
    auto* made = create_object<FakeRegistration>(domain->context, "reg_mr");
    if (!made) return nullptr;
    const std::uint32_t key = ++host.fabric.last_number;
    *made = {{domain->context, domain, start, size, 0, key, key}, access};
    host.locked_bytes += size;
    return host.registrations[key] = made;
  };
  verbs.dereg_mr = [&host](ibv_mr* registration) {
    host.locked_bytes -= registration->length;
    host.registrations.erase(registration->lkey);
    return destroy_object<FakeRegistration>(registration);
  };
  verbs.create_comp_channel = [](ibv_context* context) {
    auto* channel = create_object<FakeChannel>(context, "create_comp_channel");
    if (channel) channel->fd = channel->bell.fd();
    return channel;
  };
  verbs.destroy_comp_channel = destroy_object<FakeChannel, ibv_comp_channel>;
  verbs.create_cq = [](ibv_context* context, int entries, void*, ibv_comp_channel* channel, int) {
    auto* queue = create_object<FakeQueue>(context, "create_cq");
    if (queue) std::tie(queue->cqe, queue->channel) = std::pair(entries, channel);
    return queue;
  };
  verbs.destroy_cq = destroy_object<FakeQueue, ibv_cq>;
  verbs.get_cq_event = [](ibv_comp_channel* channel, ibv_cq** queue, void**) {
    static_cast<FakeChannel*>(channel)->bell.silence();
    *queue = std::exchange(static_cast<FakeChannel*>(channel)->rung, nullptr);
    return *queue ? 0 : -1;
  };
  verbs.ack_cq_events = [](ibv_cq*, unsigned) {};
  verbs.create_srq = [](ibv_pd* domain, ibv_srq_init_attr*) {
    EXPECT_NE(device_of(domain->context).limits.max_srq, 0);
    return create_object<FakeSharedReceives>(domain->context, "create_srq");
  };
  verbs.create_ah = [](ibv_pd* domain, ibv_ah_attr*) {
    return create_object<ibv_ah>(domain->context, "create_ah");
  };
  verbs.destroy_ah = destroy_object<ibv_ah, ibv_ah>;
  verbs.destroy_srq = destroy_object<FakeSharedReceives, ibv_srq>;
}

void imitate_queue_pairs(FakeHost& host) {
  host.verbs.create_qp = [&host](ibv_pd* domain, ibv_qp_init_attr* shape) -> ibv_qp* {
    errno = EINVAL;
    if (shape->cap.max_inline_data > device_of(domain->context).inline_bytes) return nullptr;
    auto* pair = create_object<FakePair>(domain->context, "create_qp");
    if (!pair) return nullptr;
    EXPECT_EQ(shape->cap.max_send_sge, 1U);
    std::tie(pair->pd, pair->send_cq, pair->recv_cq, pair->srq, pair->limits) =
        std::tie(domain, shape->send_cq, shape->recv_cq, shape->srq, shape->cap);
    pair->qp_num = ++host.fabric.last_number;
    pair->qp_type = shape->qp_type;
    if (pair->qp_type == IBV_QPT_RC) {
      if (host.connections == 0) host.device_in_use = domain->context->device->name;
      host.most_connections = std::max(host.most_connections, ++host.connections);
    }
    return host.fabric.pairs[pair->qp_num] = pair;
  };
  host.verbs.modify_qp = [&host](ibv_qp* pair, ibv_qp_attr* attributes, int mask) {
    if (!host.permits("modify_qp")) return errno;
    if (!(mask & IBV_QP_STATE)) return 0;
    EXPECT_EQ(attributes->qp_state, pair->state + 1);
    pair->state = attributes->qp_state;
    if (pair->qp_type == IBV_QPT_RC) host.transitions[pair->state] = *attributes;
    auto& fake = *static_cast<FakePair*>(pair);
    if (mask & IBV_QP_QKEY) fake.queue_key = attributes->qkey;
    if (mask & IBV_QP_PORT) {
      fake.port = &device_of(pair->context).ports.at(attributes->port_num - 1);
      fake.partition = fake.port->partitions.at(attributes->pkey_index);
    }
    if (mask & IBV_QP_DEST_QPN) fake.remote_number = attributes->dest_qp_num;
    return 0;
  };
  host.verbs.destroy_qp = [&host](ibv_qp* pair) {
    host.fabric.pairs.erase(pair->qp_num);
    host.fabric.pairs_with_work.erase(pair->qp_num);
    host.connections -= pair->qp_type == IBV_QPT_RC ? 1 : 0;
    return destroy_object<FakePair>(pair);
  };
}

ibv_port_attr active_port(std::uint8_t link_layer, std::uint16_t lid) {
  return {.state = IBV_PORT_ACTIVE,
          .active_mtu = IBV_MTU_4096,
          .max_msg_sz = 1 << 30,
          .lid = lid,
          .active_width = 2,
          .active_speed = 32,
          .link_layer = link_layer};
}

}  // namespace

FakePort FakePort::roce(const char* address) {
  return {active_port(IBV_LINK_LAYER_ETHERNET, 0),
          {{"fe80::1", IBV_GID_TYPE_ROCE_V1},
           {"fe80::1", IBV_GID_TYPE_ROCE_V2},
           {address, IBV_GID_TYPE_ROCE_V1},
           {address, IBV_GID_TYPE_ROCE_V2}}};
}

FakePort FakePort::infiniband(std::uint16_t lid, const char* gid) {
  return {active_port(IBV_LINK_LAYER_INFINIBAND, lid), {{gid, IBV_GID_TYPE_IB}}};
}

FakeDevice::FakeDevice(const char* device_name, std::vector<FakePort> its_ports)
    : ibv_device{}, ports(std::move(its_ports)) {
  std::snprintf(name, sizeof name, "%s", device_name);
  transport_type = IBV_TRANSPORT_IB;
  limits.max_qp = limits.max_qp_wr = limits.max_cqe = limits.max_srq = limits.max_srq_wr = 16384;
  limits.max_qp_rd_atom = limits.max_qp_init_rd_atom = 16;
  limits.atomic_cap = IBV_ATOMIC_HCA;
  limits.phys_port_cnt = ports.size();
}

FakeHost::FakeHost(FakeFabric& joined) : fabric(joined) {
  imitate_devices(*this);
  imitate_resources(*this);
  imitate_queue_pairs(*this);
}

FakeHost::~FakeHost() {
  EXPECT_EQ(live_objects, 0);
  EXPECT_TRUE(contexts.empty());
}

bool FakeHost::permits(const std::string& call) {
  const int before = calls[call]++;
  if (!refusals.contains(call) || before < refusals[call]) return true;
  errno = EIO;
  return false;
}

ibv_context_ops& FakeHost::driver() { return contexts.back()->ops; }

void FakeHost::raise_event(ibv_event_type type) {
  ibv_async_event event{{}, type};
  for (const auto& [number, pair] : fabric.pairs) {
    if (pair->context == contexts.back()) event.element.qp = pair;
  }
  contexts.back()->events.push_back(event);
  contexts.back()->event_bell.ring();
}

std::size_t FakeHost::count(ibv_wr_opcode opcode) const {
  return std::count_if(requests.begin(), requests.end(), [&](auto& one) { return one.opcode == opcode; });
}

}  // namespace weft::test
