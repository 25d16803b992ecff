#include <dirent.h>
#include <sys/resource.h>

#include <random>

#include "tests/network/rig.hpp"
#include "transport/tcp/frames.hpp"
#include "transport/tcp/handshake.hpp"
#include "transport/tcp/socket.hpp"
#include "transport/wire.hpp"

namespace weft::test {
namespace {

using tcp::Handshake;
using tcp::IpAddress;

// Two ends that may each dial two addresses, and every order in which things can then happen.
struct Crossing {
  enum class Wire { unused, greeting, blocked, held, answered, in_use, dropped };
  struct End {
    Handshake handshake;
    bool will_want;
    bool reachable;
    bool dialling = false;
    std::array<Wire, 2> dials{};
    int uses = -1;  // the dialler's number times two, plus the address
  };

  void act(int who, Handshake::Step step, int wire = 0) {
    End& end = ends[who];
    std::array<Wire, 2>& offers = ends[1 - who].dials;
    using enum Handshake::Step;
    if (step == dial) {
      end.dials.fill(ends[1 - who].reachable ? Wire::greeting : Wire::blocked);
      end.dialling = true;
    }
    if (step == hold_offer || step == drop_offer)
      offers[wire] = step == hold_offer ? Wire::held : Wire::dropped;
    if (step < accept_offer) return;

    end.dialling = false;
    if (step == accept_held) wire = offers[1] == Wire::held;
    if (step != give_up) {
      EXPECT_EQ(end.uses, -1);
      end.uses = 2 * (step == use_dial ? who : 1 - who) + wire;
      (step == use_dial ? end.dials : offers)[wire] = step == use_dial ? Wire::in_use : Wire::answered;
    }
    // A greeting that is already on its way still arrives.
    std::replace(offers.begin(), offers.end(), Wire::held, Wire::dropped);
  }

  // Returns how many complete histories follow from here.
  long explore() const {
    long histories = 0;
    const auto branch = [&](int who, Handshake::Step (Handshake::*event)(), int wire = 0) {
      Crossing next = *this;
      if (event == &Handshake::wanted) next.ends[who].will_want = false;
      next.act(who, (next.ends[who].handshake.*event)(), wire);
      histories += next.explore();
    };
    for (int who = 0; who < 2; ++who) {
      const End& end = ends[who];
      if (end.will_want) branch(who, &Handshake::wanted);
      for (int wire = 0; wire < 2; ++wire) {
        if (end.dials[wire] == Wire::greeting) branch(1 - who, &Handshake::offered, wire);
        if (end.dials[wire] == Wire::answered && end.dialling) branch(who, &Handshake::dial_accepted, wire);
      }
      // Only the lower rank is asked to outlast a firewall: the higher may give up before it is dialled.
      const auto dead = [](Wire wire) { return wire == Wire::blocked || wire == Wire::dropped; };
      const bool holds = end.handshake.state() == Handshake::State::holding;
      if (end.dialling && dead(end.dials[0]) && dead(end.dials[1]) && (ends[1 - who].reachable || holds))
        branch(who, &Handshake::dial_failed);
    }
    if (histories != 0) return histories;
    EXPECT_NE(ends[0].uses, -1);
    EXPECT_EQ(ends[0].uses, ends[1].uses);
    return 1;
  }

  std::array<End, 2> ends;
};

TEST(Handshake, EveryOrderEndsWithTheSameOneConnectionAtBothEnds) {
  const auto histories = [](bool lower_wants, bool higher_wants, bool lower_reachable,
                            bool higher_reachable) {
    return Crossing{{{{Handshake(true), lower_wants, lower_reachable},
                      {Handshake(false), higher_wants, higher_reachable}}}}
        .explore();
  };
  EXPECT_EQ(histories(true, false, true, true), 4);
  EXPECT_EQ(histories(false, true, true, true), 4);
  EXPECT_GT(histories(true, true, true, true), 100);
  EXPECT_GT(histories(true, true, true, false), 10);
  EXPECT_GT(histories(true, true, false, true), 10);
}

PeerName named(Rank rank) { return {JobId{1}, rank}; }

IpAddress ip(const char* text) { return IpAddress::parse(text).value(); }

TEST(Addresses, DevicesAreChosenByNameAddressOrSubnet) {
  const auto allows = [](std::vector<std::string> names, bool exclude, const char* address) {
    const IpAddress at = ip(address);
    return tcp::allows({std::move(names), exclude}, std::array<std::string, 1>{"eth0"}, &at);
  };
  EXPECT_TRUE(allows({}, false, "10.1.2.3"));
  EXPECT_TRUE(allows({"ib0", "eth0"}, false, "10.1.2.3"));
  EXPECT_FALSE(allows({"eth0"}, true, "10.1.2.3"));
  EXPECT_FALSE(allows({"eth", "eth00"}, false, "10.1.2.3"));
  EXPECT_TRUE(allows({"10.0.0.0/15"}, false, "10.1.2.3"));
  EXPECT_FALSE(allows({"10.0.0.0/16"}, false, "10.1.2.3"));
  EXPECT_TRUE(allows({"10.1.2.3"}, false, "10.1.2.3"));
  EXPECT_TRUE(allows({"fd00:1::/32"}, false, "fd00:1::7"));
  EXPECT_FALSE(allows({"::/0"}, false, "10.1.2.3"));
}

TEST(Addresses, NeighboursComeFirstAndOurOwnNever) {
  const std::vector<tcp::Interface> ours{{"docker0", ip("172.17.0.1"), 112}, {"eth0", ip("10.1.0.1"), 120}};
  const std::vector<IpAddress> theirs{ip("172.17.0.1"), ip("192.168.9.2"), ip("10.1.0.2"), ip("fd00::2")};
  EXPECT_EQ(tcp::order_for_dialling(theirs, ours), (std::vector{theirs[2], theirs[1], theirs[3]}));
}

TEST(Frames, MayBeCutAtAnyByte) {
  std::vector<std::byte> wire;
  const auto add = [&](ConstBytes part) { wire.insert(wire.end(), part.begin(), part.end()); };
  const std::vector<std::byte> body = pattern(30, 1);
  for (int number = 0; number < 2; ++number) {
    add(bytes_of(tcp::frame_word(transport_wire::opening, sizeof(transport_wire::Opening))));
    add(bytes_of(transport_wire::Opening{.size = 30, .number = 7, .kind = RigRank::kind}));
    for (const std::uint32_t offset : {15, 0}) {
      add(bytes_of(tcp::frame_word(tcp::piece_kind, sizeof(tcp::PieceHead) + 4)));
      add(bytes_of(tcp::PieceHead{offset, 7, 15}));
      add(bytes_of(std::uint32_t{0}));
      add(std::span(body).subspan(offset, 15));
    }
    add(bytes_of(tcp::frame_word(RigRank::kind, 4)));
    add(bytes_of(number));
  }
  Board board;
  std::vector<std::byte> landing(tcp::max_frame_bytes + wire.size());
  for (std::size_t step = 1; step <= wire.size(); ++step) {
    RigRank rank(board, 0, 2, {}, [] {});
    std::array<std::array<std::byte, 30>, 2> copies{};
    BodyEnd whole(copies[0]);
    BodyEnd scattered(copies[1], true);
    rank.sinks = {&whole, &scattered};
    tcp::FrameDecoder decoder(rank.transport, Peer{1});
    for (std::size_t at = 0; at < wire.size(); at += step) {
      const Bytes arrived(&landing[tcp::max_frame_bytes], std::min(step, wire.size() - at));
      std::memcpy(arrived.data(), &wire[at], arrived.size());
      decoder.decode(arrived);
    }
    EXPECT_EQ(rank.heard[1], 2) << step;
    EXPECT_TRUE(same_bytes(copies[0], body) && same_bytes(copies[1], body)) << step;
  }
}

int count_descriptors() {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir("/proc/self/fd"), closedir);
  int count = 0;
  while (readdir(listing.get())) ++count;
  return count;
}

class Tcp : public testing::Test {
 protected:
  Tcp() {
    rig.start(0);
    rig.start(1);
  }
  // A record begins with the protocol's version, the port and the callers' secret.
  std::byte* record(int rank) { return rig.board.at({Peer{rank}, "weft.tcp"}).data(); }
  template <class T>
  T record_field(int rank, std::size_t offset) {
    ConstBytes field(record(rank) + offset, sizeof(T));
    return take<T>(field);
  }
  tcp::Socket call(int rank, ConstBytes words = {}) {
    tcp::Socket socket = tcp::Socket::dial(
        {IpAddress::loopback(), static_cast<std::uint16_t>(record_field<std::uint32_t>(rank, 4))});
    EXPECT_TRUE(rig.until([&] { return socket.remote_address().has_value(); }));
    socket.write(words);
    return socket;
  }

  Rig rig;
};

TEST_F(Tcp, CrossedDialsLeaveOneConnectionAndLoseNothing) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    Rig crossed;
    crossed.start(0);
    crossed.start(1);
    const int before = count_descriptors();
    std::mt19937 random(seed);
    for (int event = 0; event < 12; ++event) {
      const int who = random() % 2;
      crossed[who].engine.poll();
      if (random() % 2) crossed[who].send(1 - who);
    }
    ASSERT_TRUE(crossed.greet());
    EXPECT_TRUE(crossed.until([&] { return count_descriptors() == before + 2; })) << seed;
  }
}

TEST_F(Tcp, TheFirstMessagesOfABurstLeaveWithNoPoll) {
  ASSERT_TRUE(rig.greet());
  for (int i = 0; i < 3; ++i) rig[0].send(1);
  EXPECT_TRUE(rig.until([&] { return rig[1].heard[0] == 4; }, 1));
  for (int i = 0; i < 500; ++i) rig[0].send(1, i, i % 3 ? Urgency::now : Urgency::soon);
  rig[0].engine.poll();
  EXPECT_TRUE(rig.all_arrive());
}

TEST_F(Tcp, ContiguousBodiesAreNeverCopiedThroughTheirEnds) {
  std::vector<std::byte> from(5 * MiB + 3);
  std::vector<std::byte> to(from.size());
  EXPECT_EQ(move_body(rig, from, to), 0U);
  EXPECT_EQ(move_body(rig, from, to, true, true), 2 * from.size());
}

TEST_F(Tcp, ABurstOfShortBodiesArrivesWholeAndInOrder) {
  ASSERT_TRUE(rig.greet());
  std::deque<std::vector<std::byte>> buffers;
  std::deque<BodyEnd> sources;
  std::deque<BodyEnd> sinks;
  for (int i = 0; i < 300; ++i) {
    const std::size_t size = i % 50 == 49 ? 40 * KiB : i * 67 % 9000;
    sources.emplace_back(buffers.emplace_back(pattern(size, i)), i % 7 == 0);
    rig[1].sinks.push_back(&sinks.emplace_back(buffers.emplace_back(size)));
  }
  for (BodyEnd& source : sources) {
    rig[0].send_body(1, source);
    rig[0].send(1);
  }
  ASSERT_TRUE(rig.all_arrive());
  ASSERT_TRUE(rig.until(
      [&] { return std::ranges::all_of(sinks, [](auto& sink) { return !sink.results.empty(); }); }));
  for (std::size_t i = 0; i < sources.size(); ++i) {
    EXPECT_EQ(sources[i].results, std::vector{Errc::ok}) << i;
    EXPECT_TRUE(same_bytes(sinks[i].bytes, sources[i].bytes)) << i;
  }
}

TEST_F(Tcp, EverythingOnADeadPeerEndsOnceWithOneCause) { check_one_verdict(rig); }

TEST_F(Tcp, CloseDeliversWhatIsQueued) { check_close_delivers(rig); }

TEST_F(Tcp, StrangersChangeNothing) {
  const int before = count_descriptors();
  const auto secret = record_field<std::uint64_t>(1, 8);
  const tcp::Purpose data = tcp::Purpose::data;
  std::vector<tcp::Socket> refused;
  for (const tcp::Greeting& wrong :
       std::vector<tcp::Greeting>{{named(0), named(1), secret + 1, data},
                                  {named(0), named(0), secret, data},
                                  {named(1), named(1), secret, data},
                                  {named(2), named(1), secret, data},
                                  {named(0), named(1), secret, tcp::Purpose{7}},
                                  {named(0), named(1), secret, data, 0, protocol_version + 1}})
    refused.push_back(call(1, bytes_of(wrong)));
  refused.push_back(call(1, pattern(5000, 1)));
  for (const tcp::Socket& socket : refused) {
    std::array<std::byte, 1> answer;
    long outcome = 0;
    EXPECT_TRUE(rig.until([&] { return (outcome = socket.read(answer)) != 0; }));
    EXPECT_LT(outcome, 0);
  }
  refused.clear();

  std::vector<tcp::Socket> silent(200);
  for (int i = 0; i < 200; ++i) silent[i] = call(1, pattern(i % 20, i));
  rig[0].send(1);
  EXPECT_TRUE(rig.all_arrive());
  EXPECT_LT(count_descriptors(), before + 200 + 40);
  EXPECT_FALSE(rig[1].transport.any_failed());
}

TEST_F(Tcp, NonsenseFromAPeerFailsThatPeer) {
  const tcp::Socket peer = call(
      1, bytes_of(tcp::Greeting{named(0), named(1), record_field<std::uint64_t>(1, 8), tcp::Purpose::data}));
  peer.write(bytes_of(tcp::frame_word(RigRank::kind, MiB)));
  ASSERT_TRUE(rig.until([&] { return rig[1].transport.failed(Peer{0}); }));
  EXPECT_SAYS(rig[1].cause(0), "a frame of 1048576 bytes");
}

TEST_F(Tcp, APeerThatIsGoneIsNamedWithItsAddress) {
  rig.kill(1);
  rig[0].send(1);
  ASSERT_TRUE(rig.until([&] { return rig[0].transport.failed(Peer{1}); }));
  EXPECT_SAYS(rig[0].cause(1), "at 127.0.0.1 (Connection refused)");
}

TEST_F(Tcp, AnotherVersionIsNamed) {
  record(1)[0] = std::byte{99};
  rig[0].send(1);
  ASSERT_TRUE(rig.until([&] { return rig[0].transport.failed(Peer{1}); }));
  EXPECT_SAYS(rig[0].cause(1), "version 99");
}

TEST_F(Tcp, AFullPortRangeIsNamed) {
  Settings settings = network_settings();
  settings.lowest_port = settings.highest_port =
      static_cast<std::uint16_t>(record_field<std::uint32_t>(1, 4));
  EXPECT_SAYS(error_of([&] { Rig().start(0, nullptr, settings); }), "WEFT_PORT_RANGE");
  rig.kill(1);
  rig.start(1, nullptr, settings);
  EXPECT_EQ(record_field<std::uint32_t>(1, 4), settings.lowest_port);
  EXPECT_TRUE(rig.greet());
}

// Holds every descriptor that this process could still open.
struct Scarcity {
  Scarcity() {
    getrlimit(RLIMIT_NOFILE, &before);
    const rlimit low{128, before.rlim_max};
    setrlimit(RLIMIT_NOFILE, &low);
    for (int fd = 0; (fd = dup(2)) >= 0;) held.emplace_back(fd);
  }
  ~Scarcity() { setrlimit(RLIMIT_NOFILE, &before); }

  rlimit before{};
  std::vector<Fd> held;
};

TEST_F(Tcp, NoDescriptorToDialWithNamesTheLimit) {
  {
    // Outside the scarcity, since a sanitizer needs a descriptor to check the fixture's type.
    auto& sender = rig[0];
    const Scarcity scarcity;
    sender.send(1);
  }
  ASSERT_TRUE(rig.until([&] { return rig[0].transport.failed(Peer{1}); }));
  EXPECT_SAYS(rig[0].cause(1), "ulimit -n");
}

TEST_F(Tcp, NoDescriptorToAcceptWithNamesTheLimit) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer needs a descriptor to check the type of an exception";
#endif
  rig[0].send(1);
  const Scarcity scarcity;
  EXPECT_SAYS(error_of([&] { static_cast<void>(rig.all_arrive()); }), "ulimit -n");
}

TEST_F(Tcp, StrangersGiveUpTheirDescriptorsToPeers) {
  const int before = count_descriptors();
  const std::array strangers{call(1), call(1)};
  ASSERT_TRUE(rig.until([&] { return count_descriptors() == before + 4; }));
  rig[0].send(1);
  const Scarcity scarcity;
  EXPECT_TRUE(rig.all_arrive());
}

TEST(Choices, OnesThatCannotBeMetAreErrorsUnlessOnlyInherited) {
  for (const bool binding : {true, false}) {
    Settings no_device = network_settings();
    no_device.devices = {{"nowhere0"}, false, {"DEVICES", binding}};
    EXPECT_SAYS(
        error_of([&] { Rig().start(0, nullptr, no_device); }),
        binding ? "DEVICES=nowhere0 leaves no usable device on node0. Its interfaces are" : "no error");
    Settings no_card;
    no_card.transports = {false, true, false, {"TRANSPORTS", binding}};
    EXPECT_SAYS(error_of([&] { Rig().start(0, nullptr, no_card); }),
                binding ? "TRANSPORTS asks for RDMA" : "no error");
  }
}

}  // namespace
}  // namespace weft::test
