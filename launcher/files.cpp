#include "launcher/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/bytes.hpp"

namespace weft::launcher {
namespace {

void for_each_raw_line(std::string_view text, const std::string& file_name,
                       const std::function<void(std::string_view)>& take) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    fail(Errc::invalid, "%s:1: the file is in UTF-16; save it as UTF-8", file_name.c_str());
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
    try {
      take(line);
    } catch (const Error& error) {
      fail(Errc::invalid, "%s:%d: %s", file_name.c_str(), number, error.what());
    }
  }
}

// Returns whether the line is only a comment.
bool add_words(Words& words, std::string_view line) {
  const std::size_t before = words.size();
  char quote = 0;
  bool in_word = false;
  for (const char letter : line) {
    if (quote == 0 && (letter == ' ' || letter == '\t')) {
      in_word = false;
      continue;
    }
    if (!in_word && letter == '#') return words.size() == before;
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0) fail(Errc::invalid, "a quotation mark is not closed");
  return false;
}

}  // namespace

std::optional<std::string> try_read_file(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return {};
  for (std::string text; text.size() < 64 * MiB;) {
    char buffer[16 * KiB];
    const ssize_t size = read(file.get(), buffer, sizeof buffer);
    if (size < 0) return {};
    if (size == 0) return text;
    text.append(buffer, size);
  }
  errno = EOVERFLOW;
  return {};
}

std::string contents_of(const char* kind, const std::string& path) {
  std::optional<std::string> text = try_read_file(path);
  if (!text) fail_system("read the %s %s", kind, path.c_str());
  return std::move(*text);
}

std::vector<int> numbered_entries(const char* folder) {
  std::vector<int> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder), closedir);
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) {
    if (const auto number = to_integer(entry->d_name)) numbers.push_back(static_cast<int>(*number));
  }
  return numbers;
}

bool write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t size = write(fd, data.data(), data.size());
    if (size >= 0) {
      data.remove_prefix(size);
    } else if (pollfd writable{fd, POLLOUT}; errno == EAGAIN) {
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

Fd create_file(const std::string& path, int flags) {
  for (std::size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;)
    mkdir(path.substr(0, slash).c_str(), 0777);
  Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666));
  if (!file) fail_system("write %s", path.c_str());
  return file;
}

void for_each_line(std::string_view text, const std::string& file_name,
                   const std::function<void(const std::string&)>& take) {
  for_each_raw_line(text, file_name, [&](std::string_view line) {
    // Spaces around = mean nothing.
    std::string tidy;
    for (const std::string& word : split(line.substr(0, line.find('#')), " \t\f\v"))
      tidy.append(tidy.empty() || tidy.ends_with('=') || word.starts_with('=') ? "" : " ").append(word);
    if (!tidy.empty()) take(tidy);
  });
}

void for_each_command(std::string_view text, const std::string& file_name,
                      const std::function<void(const Words&)>& take) {
  Words words;
  // The added line ends a command that the last one continues.
  for_each_raw_line(std::string(text) + "\n\n", file_name, [&](std::string_view line) {
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    const bool continues = line.ends_with('\\');
    const bool is_comment = add_words(words, line.substr(0, line.size() - (continues ? 1 : 0)));
    if (!continues && !is_comment && !words.empty()) take(std::exchange(words, {}));
  });
}

std::string printable(std::string_view text) {
  constexpr std::size_t longest = 160;
  std::string shown(text.substr(0, longest));
  for (char& letter : shown) {
    if (static_cast<unsigned char>(letter) < ' ' || letter == '\x7f') letter = '?';
  }
  return text.size() > longest ? shown + "..." : shown;
}

}  // namespace weft::launcher
