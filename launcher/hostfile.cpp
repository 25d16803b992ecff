// The formats in which hosts are listed.
#include <arpa/inet.h>

#include <algorithm>
#include <map>

#include "launcher/files.hpp"
#include "launcher/hosts.hpp"
#include "launcher/option_values.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

bool is_made_of(const std::string& word, std::string_view punctuation) {
  const auto allowed = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || punctuation.find(static_cast<char>(letter)) != std::string::npos;
  };
  // ssh would take a name that begins with a dash for an option.
  return !word.empty() && word.size() < 256 && word[0] != '-' && std::ranges::all_of(word, allowed);
}

bool is_ipv6_address(const std::string& word) {
  in6_addr address{};
  return is_made_of(word, ":.%-_") &&
         inet_pton(AF_INET6, word.substr(0, word.find('%')).c_str(), &address) == 1;
}

constexpr int no_slots = -1;

int parse_slots(const std::string& what, const std::string& text) {
  return text == "0" ? no_slots : parse_count(what, text);
}

// [user@]name[:slots], where an IPv6 address needs brackets only before a count.
Host parse_host(const std::string& word) {
  Host host;
  const std::size_t at = word.rfind('@');
  if (at != std::string::npos) host.user = word.substr(0, at);
  host.name = word.substr(at + 1);
  const std::size_t colon = host.name.rfind(':');
  if (colon != std::string::npos && !host.name.ends_with(']') && !is_ipv6_address(host.name)) {
    host.slots =
        parse_slots(format("the count in '%s'", printable(word).c_str()), host.name.substr(colon + 1));
    host.name.resize(colon);
  }
  const bool bracketed = host.name.starts_with('[') && host.name.ends_with(']');
  if (bracketed) host.name = host.name.substr(1, host.name.size() - 2);
  const bool good_name = is_ipv6_address(host.name) || (!bracketed && is_made_of(host.name, ".-_"));
  if (!good_name || (at != std::string::npos && !is_made_of(host.user, ".-_@")))
    fail(Errc::invalid, "'%s' is not a host's name", printable(word).c_str());
  return host;
}

void apply_keyword(Host& host, const std::string& word) {
  const std::size_t equals = word.find('=');
  const std::string key = equals == std::string::npos ? "" : lower_case(word.substr(0, equals));
  const std::string value = word.substr(equals + 1);
  const std::string what = format("'%s'", printable(word).c_str());
  if (is_among(key, "slots cpu cpus count")) {
    host.slots = value == "auto" ? 0 : parse_slots(what, value);
  } else if (is_among(key, "max_slots max-slots slots_max slots-max")) {
    host.max_slots = std::max(parse_slots(what, value), 0);
  } else if (is_among(key, "user username") && is_made_of(value, ".-_@")) {
    host.user = value;
  } else if (is_among(key, "port ifhn binding")) {
    fail(Errc::invalid, "%s cannot be set for one host; use %s", what.c_str(),
         key == "port"   ? "Port in ~/.ssh/config"
         : key == "ifhn" ? "WEFT_DEVICES"
                         : "a rankfile");
  } else {
    fail(Errc::invalid, "%s makes no sense here; a line is a host, then slots=N or max_slots=N",
         what.c_str());
  }
}

// Appends the hosts that "rack[1-2]-n[01-04,9]" stands for.
// `copies` is how many hosts the brackets already expanded stand for, so that a vast list is refused at once.
void expand_ranges(const std::string& pattern, Words& hosts, std::int64_t copies = 1) {
  const std::size_t open = pattern.find('[');
  const std::size_t close = pattern.find(']', open);
  if (std::ssize(hosts) >= max_job_size || copies > max_job_size)
    fail(Errc::invalid, "it names too many hosts");
  if (close == std::string::npos) return hosts.push_back(parse_host(pattern).name);
  const Words ranges = split(pattern.substr(open + 1, close - open - 1), ",");
  if (ranges.empty()) fail(Errc::invalid, "a bracket is empty");
  for (const std::string& range : ranges) {
    const std::string first = range.substr(0, range.find('-'));
    const auto from = to_integer(first);
    const auto to = to_integer(range.substr(range.find('-') + 1));
    if (!from || !to || *from > *to || *to > INT32_MAX)
      fail(Errc::invalid, "'%s' is not a range", printable(range).c_str());
    for (std::int64_t number = *from; number <= *to; ++number) {
      expand_ranges(format("%s%0*d%s", pattern.substr(0, open).c_str(), static_cast<int>(first.size()),
                           static_cast<int>(number), pattern.substr(close + 1).c_str()),
                    hosts, copies * std::max<std::int64_t>(std::ssize(ranges), *to - *from + 1));
    }
  }
}

}  // namespace

Hosts mentions_in_list(const std::string& list) {
  Hosts mentions;
  for (const std::string& word : split(list, ", ")) {
    if (is_among(word, "^* !^* +*"))
      fail(Errc::invalid, "'%s' is not a host's name; name the hosts to use, or give --nolocal",
           printable(word).c_str());
    if (Host host = parse_host(word); host.slots != no_slots) mentions.push_back(std::move(host));
  }
  if (mentions.empty()) fail(Errc::invalid, "'%s' names no host with a slot", printable(list).c_str());
  return mentions;
}

Hosts mentions_in_file(std::string_view text, const std::string& file_name) {
  Hosts mentions;
  for_each_line(text, file_name, [&](const std::string& line) {
    Words words = split(line, " ");
    // Grid Engine writes the slots, the queue and the cores.
    if (words.size() > 2 && to_integer(words[1]) && line.find('=') == std::string::npos)
      words = {words[0], "slots=" + words[1]};
    Host host = parse_host(words[0]);
    for (const std::string& word : std::span(words).subspan(1)) apply_keyword(host, word);
    if (host.max_slots != 0 && host.slots > host.max_slots)
      fail(Errc::invalid, "slots=%d is more than max_slots=%d", host.slots, host.max_slots);
    if (host.slots == 0) host.slots = host.max_slots;
    if (host.slots != no_slots) mentions.push_back(host);
  });
  return mentions;
}

Hosts merge_mentions(const Hosts& mentions, int lone_slots) {
  Hosts hosts;
  std::map<std::string, std::size_t> places;
  for (const Host& mention : mentions) {
    const auto [place, is_new] = places.emplace(mention.name, hosts.size());
    if (is_new) {
      hosts.push_back(mention);
      continue;
    }
    Host& host = hosts[place->second];
    host.slots = std::min(std::max(host.slots, 1) + std::max(mention.slots, 1), max_job_size);
    host.max_slots = host.max_slots == 0 && mention.max_slots == 0
                         ? 0
                         : std::max({host.max_slots, mention.max_slots, host.slots});
  }
  for (Host& host : hosts) {
    if (host.slots == 0) host.slots = lone_slots;
  }
  return hosts;
}

Hosts parse_host_list(const std::string& list) { return merge_mentions(mentions_in_list(list), 1); }

Hosts parse_hostfile(std::string_view text, const std::string& file_name, int lone_slots) {
  const Hosts mentions = mentions_in_file(text, file_name);
  if (mentions.empty()) fail(Errc::invalid, "%s names no host with a slot", file_name.c_str());
  return merge_mentions(mentions, lone_slots);
}

std::vector<Seating> parse_rankfile(std::string_view text, const std::string& file_name) {
  std::map<std::int64_t, Seating> by_rank;
  for_each_line(text, file_name, [&](const std::string& line) {
    const Words words = split(line, " =");
    const std::int64_t rank = words.size() < 3 ? -1 : to_integer(words[1]).value_or(-1);
    if (rank < 0 || words[0] != "rank" ||
        (words.size() != 3 && (words.size() != 5 || !is_among(words[3], "slot slots"))))
      fail(Errc::invalid, "'%s' is not of the form 'rank 0=host slot=1:0-3'", printable(line).c_str());
    const Seating seating{words[2].starts_with("+n") ? words[2] : parse_host(words[2]).name,
                          words.size() == 5 ? words[4] : ""};
    for (const std::string& list : split(seating.slot, ":;")) {
      if (list != "*") parse_cpu_list(list);
    }
    if (!by_rank.emplace(rank, seating).second)
      fail(Errc::invalid, "rank %s is placed twice", words[1].c_str());
  });
  std::vector<Seating> seatings;
  while (by_rank.contains(std::ssize(seatings))) seatings.push_back(by_rank[std::ssize(seatings)]);
  if (seatings.empty() || seatings.size() < by_rank.size())
    fail(Errc::invalid, "%s does not place rank %zu", file_name.c_str(), seatings.size());
  return seatings;
}

Words expand_host_ranges(const std::string& list) {
  Words hosts;
  std::string pattern;
  bool in_brackets = false;
  for (const char letter : list + ",") {
    in_brackets = letter == '[' || (in_brackets && letter != ']');
    if (letter != ',' || in_brackets) {
      pattern += letter;
    } else {
      expand_ranges(std::exchange(pattern, ""), hosts);
    }
  }
  if (in_brackets) fail(Errc::invalid, "a bracket is not closed");
  return hosts;
}

Hosts parse_slurm_allocation(const std::string& node_list, const std::string& tasks_per_node) try {
  Hosts hosts;
  for (const std::string& name : expand_host_ranges(node_list)) hosts.push_back({name});
  std::size_t next = 0;
  for (const std::string& entry : split(tasks_per_node, ",")) {
    const Words numbers = split(entry, "(x)");
    const int slots = parse_count("a count of tasks", numbers.empty() ? entry : numbers[0]);
    const int repeats = numbers.size() > 1 ? parse_count("a count of nodes", numbers[1]) : 1;
    for (const std::size_t end = std::min(next + repeats, hosts.size()); next < end;)
      hosts[next++].slots = slots;
  }
  return hosts;
} catch (const Error& error) {
  fail(Errc::invalid, "cannot read SLURM_JOB_NODELIST=%s with SLURM_TASKS_PER_NODE=%s: %s",
       printable(node_list).c_str(), printable(tasks_per_node).c_str(), error.what());
}

}  // namespace weft::launcher
