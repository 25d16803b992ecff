#include "options.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <stdexcept>

namespace bench {
namespace {

// A whole number, which may end in k or m.
std::size_t parse_number(const std::string& text, std::size_t least, std::size_t most,
                         const std::string& what) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const std::string suffix = end;
  const std::size_t scale = suffix == "k" || suffix == "K" ? kib : suffix == "m" || suffix == "M" ? mib : 1;
  if (error != std::errc{} || (scale == 1 && !suffix.empty()) || number > most / scale ||
      number * scale < least) {
    throw std::invalid_argument(what + " must be a number from " + std::to_string(least) + " to " +
                                std::to_string(most) + ", not '" + text + "'");
  }
  return number * scale;
}

// Sizes and doubling ranges, with commas between: 8,1k-64k.
std::vector<std::size_t> parse_sizes(const std::string& list) {
  constexpr std::size_t largest_bytes = 1024 * mib;
  std::vector<std::size_t> sizes;
  for (std::size_t start = 0, end = 0; start <= list.size(); start = end + 1) {
    end = std::min(list.find(',', start), list.size());
    const std::string item = list.substr(start, end - start);
    const std::size_t dash = item.find('-', 1);
    const std::size_t first = parse_number(item.substr(0, dash), 0, largest_bytes, "a size");
    const std::size_t last = dash == std::string::npos
                                 ? first
                                 : parse_number(item.substr(dash + 1), first, largest_bytes, "a range's end");
    for (std::size_t size = first; size <= last; size = std::max<std::size_t>(2 * size, 1))
      sizes.push_back(size);
  }
  return sizes;
}

// `word` is NAME or NAME:SIZES, where NAME may be a shell pattern.
void add_cases(std::vector<Case>& cases, const std::string& word, const std::string& common_sizes) {
  const std::size_t colon = word.find(':'), cases_before = cases.size();
  const std::string name = word.substr(0, colon);
  const bool has_sizes = colon != std::string::npos;
  const std::string sizes = has_sizes ? word.substr(colon + 1) : common_sizes;
  bool known = false;
  for (const Suite& suite : suites()) {
    for (const Row& row : suite.rows) {
      if (fnmatch(name.c_str(), row.name, 0) != 0) continue;
      known = true;
      const bool keeps_own = !has_sizes && (sizes.empty() || row.size_unit == 0);
      for (const std::size_t bytes : keeps_own ? row.sizes : parse_sizes(sizes)) {
        if (row.size_unit == 0 ? bytes == row.sizes[0] : bytes % row.size_unit == 0) {
          cases.push_back({&suite, &row, bytes});
        }
      }
    }
  }
  if (!known) throw std::invalid_argument("there is no row '" + name + "'; --help lists them");
  if (cases.size() == cases_before) throw std::invalid_argument(name + " cannot run at a size of " + sizes);
}

}  // namespace

Options parse_options(const std::vector<std::string>& words) {
  Options options;
  std::vector<std::string> rows;
  std::string sizes;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::size_t equals = words[i].find('=');
    const std::string flag = words[i].substr(0, equals);
    const auto value = [&] {
      if (equals != std::string::npos) return words[i].substr(equals + 1);
      if (++i == words.size()) throw std::invalid_argument(flag + " needs a value");
      return words[i];
    };
    if (flag == "--help" || flag == "-h") {
      options.help = true;
    } else if (flag == "--csv") {
      options.csv = true;
    } else if (flag == "--thread-multiple") {
      options.thread_multiple = true;
    } else if (flag == "--sizes") {
      sizes = value();
    } else if (flag == "--sweep") {
      sizes = "0-4m";
    } else if (flag == "--batches") {
      options.schedule.batches = static_cast<int>(parse_number(value(), 1, 100000, flag));
    } else if (flag == "--batch-ms") {
      options.schedule.batch_seconds = parse_number(value(), 0, 60000, flag) / 1e3;
    } else if (flag == "--directory") {
      options.schedule.directory = value();
    } else if (flag == "--line-file") {
      options.line_file = value();
    } else if (flag == "--turns") {
      options.turns_fifo = value();
    } else if (flag[0] == '-') {
      throw std::invalid_argument("there is no option " + flag + "; --help lists them");
    } else {
      rows.push_back(words[i]);
    }
  }
  for (const std::string& row : rows) add_cases(options.cases, row, sizes);
  const auto has_threads = [](const Case& each) { return fnmatch("threads-*", each.row->name, 0) == 0; };
  options.thread_multiple |= std::any_of(options.cases.begin(), options.cases.end(), has_threads);
  if (!rows.empty()) return options;
  add_cases(options.cases, "*", sizes);
  // Hosts need not share a directory, nor may one be writable, so files must be asked for. So must threads,
  // which change how some libraries run every row.
  const auto must_be_asked = [&](const Case& each) {
    return fnmatch("file-*", each.row->name, 0) == 0 || has_threads(each);
  };
  options.cases.erase(std::remove_if(options.cases.begin(), options.cases.end(), must_be_asked),
                      options.cases.end());
  return options;
}

void print_help() {
  std::puts(R"(Usage: mpirun -n 2 weft-bench [OPTION...] [ROW[:SIZES]...]
Times communication between the first rank and the last, collectives and files among all, and checks the data.
With no ROW it runs all but 'file-*' and 'threads-*'; a * names all that start alike. SIZES is in bytes, and a range
doubles: 8,1k-64k,16m.

  --sizes SIZES      these sizes for every row that can take them
  --sweep            the same as --sizes 0-4m
  --csv              print CSV instead of a table
  --batches N        report the median of N batches (9)
  --batch-ms MS      make a batch last about this long (5)
  --directory DIR    make the file of each file row there, and remove it (.)
  --thread-multiple  initialize MPI with MPI_THREAD_MULTIPLE
  --line-file FILE   print each batch as CSV, with the time that a cache line in FILE took between two
                     ranks of one host before and after it
  --turns FIFO       before each row and at the end, every rank waits for a byte from FIFO

Rows:)");
  for (const Suite& suite : suites()) {
    for (const Row& row : suite.rows) std::printf("  %-24s%s\n", row.name, row.help);
  }
}

}  // namespace bench
