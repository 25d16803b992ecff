// Both directions of the connection to one peer.
#pragma once

#include <memory>
#include <vector>

#include "transport/burst.hpp"
#include "transport/tcp/stripes.hpp"

namespace weft::tcp {

class TcpLink;

// Room for a piece of 64 KiB with the frames before it.
inline constexpr std::size_t buffer_bytes = 72 * KiB;
using Buffer = std::array<std::byte, buffer_bytes>;

// What the links of a rank have in common, so that an idle one holds no buffer.
struct Commons {
  Bytes landing_bytes() const { return {landing.data(), max_frame_bytes + buffer_bytes}; }

  Transport& transport;
  Connector& connector;
  std::vector<Stripes*> stripes;
  std::vector<TcpLink*> writers;  // those with something left to write or to report
  std::vector<std::unique_ptr<Buffer>> spare_buffers;
  Mapping landing{max_frame_bytes + buffer_bytes};
  bool polling = false;
};

class TcpLink final : public Link {
 public:
  TcpLink(Commons& commons, Peer peer);
  ~TcpLink() override;

  const char* name() const override { return "tcp"; }
  std::byte* reserve(std::size_t bytes) override;
  void commit(Kind kind, std::size_t bytes, Urgency urgency) override;
  Push push(OutgoingBulk& bulk) override;
  void lend(OutgoingBulk& bulk, bool is_offer) override;
  void abandon() override;

  // The rest is for the network's poll. flush() and receive() say whether they moved anything.
  void attach(Connection connection);
  bool flush();
  bool receive();
  void check_host(std::int64_t now_ns);
  // Takes the link off the list of writers, unless it has more to write.
  bool retire_as_writer();

  Stripes& stripes();
  Socket& socket() { return connection_.socket; }
  bool wants_to_write() const { return unsent_bytes() != 0 || piece_left_ != 0; }

  // The network's own notes.
  bool may_stripe = false;
  std::int64_t last_read_ns = 0;
  int read_streak = 0;
  bool hot = false;

 private:
  std::size_t unsent_bytes() const { return filled_ - written_; }
  bool make_room(std::size_t bytes);
  void append_frame(Kind kind, std::size_t bytes);
  bool may_wait_for_company(Urgency urgency);
  std::size_t write(ConstBytes body = {});
  bool start_piece(const OutgoingBulk& bulk);
  bool may_batch_piece();
  void enlist_as_writer();
  void lose(const std::string& cause);

  Commons& commons_;
  Peer peer_;
  Connection connection_;
  FrameReader reader_;
  std::unique_ptr<Stripes> stripes_;

  std::unique_ptr<Buffer> buffer_;
  std::size_t filled_ = 0;
  std::size_t written_ = 0;
  long write_error_ = 0;
  std::size_t piece_left_ = 0;
  bool is_writer_ = false;
  bool socket_full_ = false;
  Burst burst_;
};

}  // namespace weft::tcp
