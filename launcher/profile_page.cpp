// The page is plain HTML and SVG with no script, so it opens anywhere and a name can never become code.
#include "launcher/profile_page.hpp"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <string_view>

#include "launcher/source_lines.hpp"
#include "runtime/text.hpp"

namespace weft {
namespace {

using RankProfiles = std::span<const RankProfile>;

constexpr const char* page_head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Weft profile</title>
<style>
body{font:15px/1.45 system-ui,sans-serif;color:#1d2430;background:#fff;max-width:860px;margin:2em auto;padding:0 1em}
h2{font-size:1.15em;margin:2em 0 .2em} p{margin:.3em 0 .8em;color:#4b5565} code{overflow-wrap:anywhere}
table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}
th,td{padding:.2em .5em;white-space:nowrap;text-align:right;border-bottom:1px solid #e4e7ec} th{font-weight:600}
th:first-child,td:first-child{text-align:left} td.site{white-space:normal} td.bar{width:22%} .bar div{display:flex;height:.9em}
.bar i{background:#3a6fc4} .bar b{background:#e8a13a}
svg{width:100%;display:block} svg text{font-size:12px;fill:#4b5565} rect:has(title):hover{stroke:#000}
.swatch{display:inline-block;width:4em;height:.9em} summary{cursor:pointer;margin:.6em 0}
</style></head><body>
)";

std::string html_text(std::string_view text) {
  std::string html;
  for (const char c : text) {
    switch (c) {
      case '&': html += "&amp;"; break;
      case '<': html += "&lt;"; break;
      case '>': html += "&gt;"; break;
      case '"': html += "&quot;"; break;
      case '\'': html += "&#39;"; break;
      default: html += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return html;
}

std::string readable_time(double ns) {
  if (ns >= 1e9) return format("%.2f s", ns / 1e9);
  if (ns >= 1e6) return format("%.1f ms", ns / 1e6);
  return ns >= 1e3 ? format("%.1f µs", ns / 1e3) : format("%.0f ns", ns);
}

std::string readable_bytes(double bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return format("%.4g %s", bytes, units[unit]);
}

double percent_of(double part, double whole) { return whole > 0 ? std::min(100 * part / whole, 100.0) : 0; }

// A table cell with a blue bar and an orange one after it.
std::string bar_cell(double blue_percent, double orange_percent = 0) {
  return format(R"(<td class="bar"><div><i style="width:%.1f%%"></i><b style="width:%.1f%%"></b></div>)",
                blue_percent, orange_percent);
}

// Neighbouring ranks share a bar or a cell, so that a picture keeps its size however large the job is.
struct RankBins {
  RankBins(std::size_t rank_count, int most)
      : ranks(static_cast<int>(rank_count)),
        width(std::max((ranks + most - 1) / most, 1)),
        count((ranks + width - 1) / width) {}

  int first(int bin) const { return bin * width; }
  int end(int bin) const { return std::min(first(bin + 1), ranks); }
  int label_step() const { return (count + 15) / 16; }
  std::string name(int bin) const {
    if (end(bin) - first(bin) == 1) return format("rank %d", first(bin));
    return format("ranks %d–%d", first(bin), end(bin) - 1);
  }

  int ranks, width, count;
};

std::string summary_section(const std::string& command, RankProfiles ranks) {
  std::set<std::string_view> hosts;
  std::int64_t longest_ns = 0;
  std::size_t silent = 0;
  std::size_t cut_short = 0;
  for (const RankProfile& rank : ranks) {
    if (!rank.host.empty()) hosts.insert(rank.host);
    longest_ns = std::max(longest_ns, rank.elapsed_ns);
    if (rank.elapsed_ns == 0) ++silent;
    if (rank.cut_short) ++cut_short;
  }
  std::string html = format("<h1>Weft profile</h1>\n<p><code>%s</code><br>%zu rank%s on %zu host%s, for %s.",
                            html_text(command).c_str(), ranks.size(), ranks.size() == 1 ? "" : "s",
                            hosts.size(), hosts.size() == 1 ? "" : "s", readable_time(longest_ns).c_str());
  if (silent > 0)
    html += format(" <strong>%zu of them did not finalize, and sent no figures.</strong>", silent);
  if (cut_short > 0)
    html +=
        format(" <strong>The job was cut short: %zu of them sent their figures without finalizing.</strong>",
               cut_short);
  return html + "</p>\n";
}

std::string calls_section(RankProfiles ranks) {
  std::map<std::string_view, Profile::CallTotals> by_name;
  double elapsed_ns = 0;
  for (const RankProfile& rank : ranks) {
    elapsed_ns += rank.elapsed_ns;
    for (const auto& [name, totals] : rank.calls) {
      Profile::CallTotals& sum = by_name[name];
      sum.count += totals.count;
      sum.total_ns += totals.total_ns;
      sum.waiting_ns += totals.waiting_ns;
    }
  }
  std::vector<std::pair<std::string_view, Profile::CallTotals>> calls(by_name.begin(), by_name.end());
  std::stable_sort(calls.begin(), calls.end(),
                   [](const auto& a, const auto& b) { return a.second.total_ns > b.second.total_ns; });

  std::string html =
      "<h2>Time per call</h2>\n<p>Summed over all ranks. Blue is work in the library, orange is "
      "waiting.</p>\n"
      "<table><tr><th>Call<th>Count<th>Total<th>Each<th>Waiting<th>Of the run<th>\n";
  for (const auto& [name, totals] : calls) {
    const double total_ns = totals.total_ns, longest_ns = calls.front().second.total_ns;
    html += format("<tr><td>%s<td>%" PRIu64 "<td>%s<td>%s<td>%s<td>%.1f%%%s\n", html_text(name).c_str(),
                   totals.count, readable_time(total_ns).c_str(),
                   readable_time(total_ns / std::max<double>(totals.count, 1)).c_str(),
                   readable_time(totals.waiting_ns).c_str(), percent_of(total_ns, elapsed_ns),
                   bar_cell(percent_of(total_ns - totals.waiting_ns, longest_ns),
                            percent_of(totals.waiting_ns, longest_ns))
                       .c_str());
  }
  return html + "</table>\n";
}

std::string sites_section(RankProfiles ranks) {
  struct Site {
    std::string_view call;
    std::string frame;
    double total_ns = 0;
    int ranks = 0;
  };
  std::map<std::pair<std::string_view, std::string_view>, Site> by_place;
  for (const RankProfile& rank : ranks) {
    for (const auto& [call, frame, total_ns] : rank.sites) {
      if (frame.empty()) continue;
      Site& site =
          by_place.try_emplace({call, frame}, Site{call, frame.substr(0, frame.find('\n'))}).first->second;
      site.total_ns += total_ns;
      ++site.ranks;
    }
  }
  std::vector<Site> sites;
  sites.reserve(by_place.size());
  for (const auto& [place, site] : by_place) sites.push_back(site);
  std::ranges::stable_sort(sites, std::greater{}, &Site::total_ns);
  constexpr std::size_t most_sites = 20;
  sites.resize(std::min(sites.size(), most_sites));
  if (sites.empty()) return {};
  Words frames;
  frames.reserve(sites.size());
  for (const Site& site : sites) frames.push_back(site.frame);
  const auto described = launcher::describe_frames(frames);

  std::string html =
      "<h2>Call sites</h2>\n<p>Those that took most time, summed over all ranks, from a sample for each 100 "
      "µs in calls.</p>\n"
      "<table><tr><th>Call and site<th>Ranks<th>Total<th>\n";
  for (const Site& site : sites) {
    html += format(
        "<tr><td class=\"site\">%s from <code>%s</code><td>%d<td>%s%s\n", html_text(site.call).c_str(),
        html_text(launcher::innermost(described.at(site.frame))).c_str(), site.ranks,
        readable_time(site.total_ns).c_str(), bar_cell(percent_of(site.total_ns, sites[0].total_ns)).c_str());
  }
  return html + "</table>\n";
}

double waiting_percent(const RankProfile& rank) {
  double waiting_ns = 0;
  for (const RankProfile::Call& call : rank.calls) waiting_ns += call.totals.waiting_ns;
  return percent_of(waiting_ns, rank.elapsed_ns);
}

// A bar shows the least that a rank of its bin waited, because the rank that waits least is the one to find.
std::string waiting_chart(const std::vector<double>& percents) {
  const RankBins bins(percents.size(), 256);
  const double step = 760.0 / std::max(bins.count, 8);
  std::string svg = R"(<svg viewBox="-44 -10 820 184" role="img" aria-label="Share of time spent waiting">)";
  for (int percent = 0; percent <= 100; percent += 25) {
    const double y = 150 - 1.5 * percent;
    svg +=
        format(R"(<path d="M0 %gH760" stroke="#e4e7ec"/><text x="-6" y="%g" text-anchor="end">%d%%</text>)",
               y, y + 4, percent);
  }
  for (int bin = 0; bin < bins.count; ++bin) {
    const auto [least, most] =
        std::minmax_element(percents.begin() + bins.first(bin), percents.begin() + bins.end(bin));
    const std::string share =
        bins.width == 1 ? format("%.1f%%", *most) : format("%.1f to %.1f%%", *least, *most);
    for (const auto& [percent, colour] : {std::pair{*most, "#f6dcb2"}, std::pair{*least, "#e8a13a"}}) {
      svg += format(
          R"(<rect x="%.2f" y="%.1f" width="%.2f" height="%.1f" fill="%s"><title>%s: %s</title></rect>)",
          bin * step, 150 - 1.5 * percent, step * (step < 6 ? 1 : 0.85), 1.5 * percent, colour,
          bins.name(bin).c_str(), share.c_str());
    }
    if (bin % bins.label_step() == 0) {
      svg += format(R"(<text x="%.1f" y="168" text-anchor="middle">%d</text>)", (bin + 0.42) * step,
                    bins.first(bin));
    }
    svg += '\n';
  }
  return svg + "</svg>\n";
}

std::string waiting_section(RankProfiles ranks) {
  constexpr std::size_t listed_ranks = 1024;
  std::vector<double> percents(ranks.size());
  std::transform(ranks.begin(), ranks.end(), percents.begin(), waiting_percent);
  std::vector<int> order(ranks.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int rank) { return ranks[rank].elapsed_ns == 0; });
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return percents[a] < percents[b]; });
  order.resize(std::min(order.size(), listed_ranks));

  std::string html =
      "<h2>Waiting, by rank</h2>\n<p>Each rank's share of its time. The ranks that wait least are those the "
      "others wait for. Where ranks share a bar, dark is their least and pale their most.</p>\n" +
      waiting_chart(percents) + "<details" + (ranks.size() <= 16 ? " open" : "") +
      "><summary>The ranks that wait least come first</summary>\n"
      "<table><tr><th>Rank<th>Host<th>Run<th>Waiting<th>\n";
  for (const int rank : order) {
    html += format("<tr><td>%d<td>%s<td>%s<td>%.1f%%%s\n", rank, html_text(ranks[rank].host).c_str(),
                   readable_time(ranks[rank].elapsed_ns).c_str(), percents[rank],
                   bar_cell(0, percents[rank]).c_str());
  }
  return html + "</table></details>\n";
}

std::string sizes_section(RankProfiles ranks) {
  decltype(RankProfile::sizes) counts{};
  for (const RankProfile& rank : ranks) {
    std::transform(counts.begin(), counts.end(), rank.sizes.begin(), counts.begin(), std::plus{});
  }
  const double most = *std::max_element(counts.begin(), counts.end());
  std::string html =
      "<h2>Message sizes</h2>\n<p>Messages, puts, gets, atomics and the steps of collectives.</p>\n"
      "<table><tr><th>Size<th>Count<th>\n";
  for (int bits = 0; bits < static_cast<int>(counts.size()); ++bits) {
    if (counts[bits] == 0) continue;
    const std::string size = bits <= 1 ? readable_bytes(bits)
                                       : readable_bytes(std::ldexp(1, bits - 1)) + " to under " +
                                             readable_bytes(std::ldexp(1, bits));
    html += format("<tr><td>%s<td>%" PRIu64 "%s\n", size.c_str(), counts[bits],
                   bar_cell(percent_of(counts[bits], most)).c_str());
  }
  return html + "</table>\n";
}

struct TrafficTotals {
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
};
using TrafficByTransport = std::map<std::string_view, TrafficTotals>;

// `depth` runs from 0 for the least traffic to 1 for the most.
std::string transport_colour(std::string_view transport, double depth) {
  const int hue = transport == "shm" ? 216 : transport == "tcp" ? 24 : transport == "rdma" ? 150 : 285;
  return format("hsl(%d,70%%,%.0f%%)", hue, 86 - 56 * depth);
}

std::string heat_map(const RankBins& bins, const std::map<std::pair<int, int>, TrafficByTransport>& cells) {
  const auto busiest = [](const TrafficByTransport& cell) {
    return std::max_element(cell.begin(), cell.end(),
                            [](const auto& a, const auto& b) { return a.second.bytes < b.second.bytes; });
  };
  double least = HUGE_VAL, most = 0;
  for (const auto& [place, cell] : cells) {
    least = std::min<double>(least, busiest(cell)->second.bytes);
    most = std::max<double>(most, busiest(cell)->second.bytes);
  }
  least = std::min(least, most / 16);  // or nearly even traffic would look uneven
  const double range = std::log1p(most) - std::log1p(least);
  const int step = std::min(704 / bins.count, 56), side = step * bins.count;

  std::string svg = format(
      "<p>Rows send and columns receive, %d rank%s to each. Shades run from %s to %s on a log scale; point "
      "at a "
      "cell for its figures.</p>\n"
      R"(<svg viewBox="-52 -22 820 %d" role="img" aria-label="Bytes between ranks" shape-rendering="crispEdges">)"
      R"(<rect width="%d" height="%d" fill="#f5f6f8"/>)",
      bins.width, bins.width == 1 ? "" : "s", readable_bytes(least).c_str(), readable_bytes(most).c_str(),
      side + 26, side, side);
  for (int bin = 0; bin < bins.count; bin += bins.label_step()) {
    const int middle = bin * step + step / 2;
    svg += format(
        R"(<text x="%d" y="-6" text-anchor="middle">%d</text><text x="-6" y="%d" text-anchor="end">%d</text>)",
        middle, bins.first(bin), middle + 4, bins.first(bin));
  }
  for (const auto& [place, cell] : cells) {
    const auto& [from, to] = place;
    const auto& [transport, totals] = *busiest(cell);
    const double depth = range > 0 ? (std::log1p(totals.bytes) - std::log1p(least)) / range : 1;
    svg += format(R"(<rect x="%d" y="%d" width="%d" height="%d" fill="%s"><title>%s to %s)", to * step,
                  from * step, step, step, transport_colour(transport, depth).c_str(),
                  bins.name(from).c_str(), bins.name(to).c_str());
    for (const auto& [name, part] : cell) {
      svg += format("\n%s: %" PRIu64 " bytes in %" PRIu64 " messages", html_text(name).c_str(), part.bytes,
                    part.messages);
    }
    svg += "</title></rect>\n";
  }
  return svg + "</svg>\n";
}

std::string traffic_section(RankProfiles ranks) {
  const RankBins bins(ranks.size(), 64);
  std::map<std::pair<int, int>, TrafficByTransport> cells;
  TrafficByTransport whole_job;
  for (int from = 0; from < bins.ranks; ++from) {
    for (const RankProfile::Traffic& traffic : ranks[from].traffic) {
      if (traffic.to < 0 || traffic.to >= bins.ranks) continue;
      for (TrafficByTransport* sum : {&whole_job, &cells[{from / bins.width, traffic.to / bins.width}]}) {
        TrafficTotals& totals = (*sum)[traffic.transport];
        totals.messages += traffic.messages;
        totals.bytes += traffic.bytes;
      }
    }
  }
  std::string html = "<h2>Bytes between ranks</h2>\n";
  if (cells.empty()) return html + "<p>No rank sent anything.</p>\n";
  html += "<table><tr><th>Transport<th>Messages<th>Bytes<th>Colour\n";
  for (const auto& [transport, totals] : whole_job) {
    html += format(
        "<tr><td>%s<td>%" PRIu64
        R"html(<td>%s<td><span class="swatch" style="background:linear-gradient(90deg,%s,%s)"></span>)html"
        "\n",
        html_text(transport).c_str(), totals.messages, readable_bytes(totals.bytes).c_str(),
        transport_colour(transport, 0).c_str(), transport_colour(transport, 1).c_str());
  }
  return html + "</table>\n" + heat_map(bins, cells);
}

}  // namespace

std::string profile_page(const std::string& command, std::span<const RankProfile> ranks) {
  return page_head + summary_section(command, ranks) + calls_section(ranks) + sites_section(ranks) +
         waiting_section(ranks) + sizes_section(ranks) + traffic_section(ranks) + "</body></html>\n";
}

}  // namespace weft
