// pages check|write SOURCE_DIR: compares the parts of the manual that come from the tables of options and
// settings with those tables, or rewrites them. Such a part lies between two comment lines.
#include <fcntl.h>

#include <cstdio>

#include "launcher/files.hpp"
#include "launcher/options.hpp"
#include "runtime/job/settings.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

std::string replaced(const std::string& text, char letter, const char* by) {
  std::string result;
  for (const char next : text) result += next == letter ? by : std::string(1, next);
  return result;
}

std::string as_code(const char* names) {
  return *names == 0 ? "" : "`" + join(split(names, " "), "`, `") + "`";
}

std::string options_in_markdown() {
  std::string text;
  std::string_view section;
  for (const Option& option : options_table()) {
    if (std::exchange(section, option.section) != option.section)
      text +=
          format("\n## %s\n\n| Option | Value | Meaning | Variables |\n|---|---|---|---|\n", option.section);
    text += format("| %s | %s | %s | %s |\n", as_code(option.names).c_str(), option.value,
                   replaced(option.help, '<', "&lt;").c_str(), as_code(option.variables).c_str());
  }
  return text + "\n";
}

std::string options_in_roff() {
  std::string text;
  std::string_view section;
  for (const Option& option : options_table()) {
    if (*option.names == 0) continue;
    if (std::exchange(section, option.section) != option.section) text += format(".SS %s\n", option.section);
    const std::string value = *option.value == 0 ? "" : format(" \\fI%s\\fR", option.value);
    text += format(".TP\n\\fB%s\\fR%s\n%s\n", join(split(option.names, " "), "\\fR, \\fB").c_str(),
                   value.c_str(), option.help);
  }
  return replaced(text, '-', "\\-");
}

std::string settings_in_markdown() {
  std::string text = "\n| Name | Value | Default | Meaning | Other names |\n|---|---|---|---|---|\n";
  for (const Setting& setting : settings_table()) {
    text += format("| `%s` | %s | %s | %s | %s |\n", setting.name, setting.type, setting.default_value,
                   setting.help, as_code(setting.other_names).c_str());
  }
  return text + "\n";
}

bool update_page(const std::string& path, const std::string& part, bool write) {
  std::string page = try_read_file(path).value_or("");
  const std::size_t begin = page.find('\n', page.find("From the table in")) + 1;
  const std::size_t closing = page.find("End of the table", begin);
  if (begin != 0 && closing != std::string::npos) {
    const std::size_t size = page.rfind('\n', closing) + 1 - begin;
    if (page.compare(begin, size, part) == 0) return true;
    if (write) return write_all(create_file(path, O_TRUNC).get(), page.replace(begin, size, part));
  }
  std::fprintf(stderr, "%s differs from its table; run 'make update-pages'\n", path.c_str());
  return false;
}

}  // namespace
}  // namespace weft::launcher

int main(int argc, char** argv) try {
  using namespace weft::launcher;
  if (argc != 3) return 2;
  const bool write = std::string_view(argv[1]) == "write";
  const std::string top = argv[2];
  bool current = update_page(top + "/docs/options.md", options_in_markdown(), write);
  current &= update_page(top + "/docs/settings.md", settings_in_markdown(), write);
  current &= update_page(top + "/launcher/mpirun.1", options_in_roff(), write);
  return current ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
