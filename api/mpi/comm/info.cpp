// Info objects, all of whose calls also work before MPI_Init and after MPI_Finalize.
#include "api/mpi/comm/info.hpp"

#include <strings.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "api/mpi/entry.hpp"
#include "api/mpi/errhandler.hpp"

namespace weft::mpi {
namespace {

std::vector<std::string> own_command_line() {
  std::vector<std::string> words;
  std::ifstream file("/proc/self/cmdline");
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

Info describe_environment(const std::vector<std::string>& words) {
  Info info;
  const auto set = [&](const char* key, std::string_view value) {
    info.set(key, value.substr(0, MPI_MAX_INFO_VAL - 1));
  };
  if (!words.empty()) set("command", words[0]);
  std::string arguments;
  for (std::size_t i = 1; i < words.size(); ++i) arguments.append(i > 1 ? " " : "").append(words[i]);
  if (words.size() > 1) set("argv", arguments);
  if (utsname system; uname(&system) == 0) {
    set("host", system.nodename);
    set("arch", system.machine);
  }
  if (char directory[PATH_MAX]; getcwd(directory, sizeof(directory))) set("wdir", directory);
  set("mpi_initial_errhandler", initial_errhandler_name());
  set("mpi_memory_alloc_kinds", memory_kinds);
  return info;
}

std::string_view checked_key(const char* key) {
  if (!key) fail_null("key", MPI_ERR_INFO_KEY);
  const std::string_view text = key;
  check_range(MPI_ERR_INFO_KEY, "the length of key", text.size(), 1, MPI_MAX_INFO_KEY - 1);
  return text;
}

const std::string* look_up_info(MPI_Info info, const char* key, int* flag) {
  const std::string* value = info_of(info).find(checked_key(key));
  at("flag", flag) = value != nullptr;
  return value;
}

}  // namespace

const std::string* Info::find(std::string_view key) const {
  for (const auto& [name, value] : entries) {
    if (name == key) return &value;
  }
  return nullptr;
}

bool Info::is_true(std::string_view key) const {
  const std::string* value = find(key);
  return value && strcasecmp(value->c_str(), "true") == 0;
}

void Info::set(std::string_view key, std::string_view value) {
  for (auto& [name, old_value] : entries) {
    if (name != key) continue;
    old_value = value;
    return;
  }
  entries.emplace_back(key, value);
}

Info& info_of(MPI_Info info) {
  if (info != MPI_INFO_ENV) return infos.get(info);
  if (!infos.find(info)) infos.add_predefined(info, make_ref<Info>(describe_environment(own_command_line())));
  Info& environment = infos.get(info);
  if (running_process) environment.set("maxprocs", std::to_string(process().world->size()));
  return environment;
}

const Info& hints_of(MPI_Info info) {
  static const Info none;
  return info == MPI_INFO_NULL ? none : info_of(info);
}

WEFT_MPI(Info_create, MPI_Info* info) {
  return guarded_anytime([&] {
    check_pointer("info", info);
    *info = add_info({});
  });
}

WEFT_MPI(Info_create_env, int argc, char* argv[], MPI_Info* info) {
  return guarded_anytime([&] {
    check_pointer("info", info);
    check_range(MPI_ERR_ARG, "argc", argc, 0);
    check_array("argv", argv, argc);
    *info = add_info(
        describe_environment(argc > 0 ? std::vector<std::string>(argv, argv + argc) : own_command_line()));
  });
}

WEFT_MPI(Info_dup, MPI_Info info, MPI_Info* newinfo) {
  return guarded_anytime([&] {
    check_pointer("newinfo", newinfo);
    *newinfo = add_info(info_of(info));
  });
}

WEFT_MPI(Info_free, MPI_Info* info) {
  return guarded_anytime([&] {
    if (at("info", info) == MPI_INFO_ENV) fail(MPI_ERR_INFO, "info is MPI_INFO_ENV, which cannot be freed");
    infos.get(*info);
    infos.remove(std::exchange(*info, MPI_INFO_NULL));
  });
}

WEFT_MPI(Info_set, MPI_Info info, const char* key, const char* value) {
  return guarded_anytime([&] {
    Info& found = info_of(info);
    const std::string_view name = checked_key(key);
    if (!value) fail_null("value", MPI_ERR_INFO_VALUE);
    check_range(MPI_ERR_INFO_VALUE, "the length of value", std::strlen(value), 0, MPI_MAX_INFO_VAL);
    found.set(name, value);
  });
}

WEFT_MPI(Info_delete, MPI_Info info, const char* key) {
  return guarded_anytime([&] {
    auto& entries = info_of(info).entries;
    if (std::erase_if(entries,
                      [name = checked_key(key)](const auto& entry) { return entry.first == name; }) == 0)
      fail(MPI_ERR_INFO_NOKEY, "key is \"%s\", which info does not hold", key);
  });
}

WEFT_MPI(Info_get, MPI_Info info, const char* key, int valuelen, char* value, int* flag) {
  return guarded_anytime([&] {
    check_range(MPI_ERR_ARG, "valuelen", valuelen, 0);
    if (const std::string* text = look_up_info(info, key, flag))
      copy_text("value", value, std::size_t{1} + valuelen, *text);
  });
}

WEFT_MPI(Info_get_string, MPI_Info info, const char* key, int* buflen, char* value, int* flag) {
  return guarded_anytime([&] {
    check_range(MPI_ERR_ARG, "buflen", at("buflen", buflen), 0);
    if (const std::string* text = look_up_info(info, key, flag)) {
      if (*buflen > 0) copy_text("value", value, *buflen, *text);
      *buflen = text->size() + 1;
    }
  });
}

WEFT_MPI(Info_get_valuelen, MPI_Info info, const char* key, int* valuelen, int* flag) {
  return guarded_anytime([&] {
    check_pointer("valuelen", valuelen);
    if (const std::string* text = look_up_info(info, key, flag)) *valuelen = text->size();
  });
}

WEFT_MPI(Info_get_nkeys, MPI_Info info, int* nkeys) {
  return guarded_anytime([&] { at("nkeys", nkeys) = info_of(info).entries.size(); });
}

WEFT_MPI(Info_get_nthkey, MPI_Info info, int n, char* key) {
  return guarded_anytime([&] {
    const auto& entries = info_of(info).entries;
    check_range(MPI_ERR_ARG, "n", n, 0, std::ssize(entries) - 1);
    copy_text("key", key, MPI_MAX_INFO_KEY, entries[n].first);
  });
}

}  // namespace weft::mpi
