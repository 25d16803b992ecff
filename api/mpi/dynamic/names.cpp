// Published names: a file for each, in a directory that only its user can read.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cinttypes>
#include <filesystem>
#include <fstream>

#include "api/mpi/comm/info.hpp"
#include "api/mpi/entry.hpp"
#include "runtime/text.hpp"

namespace weft::mpi {
namespace {

[[noreturn]] void fail_on_names(int error_class, const char* action, const std::string& path) {
  fail(error_class, "cannot %s %s: %s; WEFT_NAMES_DIRECTORY can name another directory", action, path.c_str(),
       std::generic_category().message(errno).c_str());
}

// The home directory is the one that a cluster's hosts are most likely to share.
std::string names_directory(int error_class) {
  if (const auto& chosen = process().settings.names_directory) return *chosen;
  const char* home = std::getenv("HOME");
  if (!home || *home != '/')
    fail(error_class, "HOME is not set, so WEFT_NAMES_DIRECTORY must name a directory");
  return std::string(home) + "/.weft/names";
}

// Whoever can write there can send this user's clients to a port of their own.
void require_own_directory(int error_class, const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return;
  if (status.st_uid != geteuid() || (status.st_mode & S_IWOTH) != 0) {
    fail(error_class, "other users can write to %s; WEFT_NAMES_DIRECTORY must name a directory of your own",
         path.c_str());
  }
}

class PublishedName {
 public:
  PublishedName(const char* service_name, MPI_Info info, int error_class) : error_class_(error_class) {
    hints_of(info);
    check_pointer("service_name", service_name);
    service_ = service_name;
    directory_ = names_directory(error_class);
    require_own_directory(error_class, directory_);
    // A name may hold any character and be of any length, so the file has the whole of it inside.
    path_ = format("%s/%016zx", directory_.c_str(), std::hash<std::string>()(service_));
  }

  std::optional<std::string> port() const {
    std::ifstream file(path_);
    if (!file && errno != ENOENT) fail_on_names(error_class_, "read", path_);
    std::string service;
    std::string port;
    const bool whole = std::getline(file, service, '\0') && std::getline(file, port, '\0');
    return whole && service == service_ ? std::optional(port) : std::nullopt;
  }

  // It takes the place of any that a job before has left.
  void publish(const std::string& port) const {
    std::error_code ignored;
    std::filesystem::create_directories(std::filesystem::path(directory_).parent_path(), ignored);
    if (mkdir(directory_.c_str(), 0700) != 0 && errno != EEXIST)
      fail_on_names(error_class_, "make", directory_);
    require_own_directory(error_class_, directory_);
    const std::string draft = format("%s.%" PRIx64, path_.c_str(), random_token());
    const std::string text = service_ + '\0' + port + '\0';
    const Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (file && write(file.get(), text.data(), text.size()) == std::ssize(text) && fsync(file.get()) == 0 &&
        rename(draft.c_str(), path_.c_str()) == 0)
      return;
    const int cause = errno;
    unlink(draft.c_str());
    errno = cause;
    fail_on_names(error_class_, "write to", directory_);
  }

  void withdraw() const {
    if (unlink(path_.c_str()) != 0) fail_on_names(error_class_, "remove", path_);
  }

  const std::string& directory() const { return directory_; }

 private:
  int error_class_;
  std::string service_;
  std::string directory_;
  std::string path_;
};

}  // namespace

WEFT_MPI(Publish_name, const char* service_name, MPI_Info info, const char* port_name) {
  return guarded([&] {
    const PublishedName name(service_name, info, MPI_ERR_SERVICE);
    check_pointer("port_name", port_name);
    check_range(MPI_ERR_PORT, "the length of port_name", static_cast<MPI_Count>(std::strlen(port_name)), 0,
                MPI_MAX_PORT_NAME - 1);
    name.publish(port_name);
  });
}

WEFT_MPI(Lookup_name, const char* service_name, MPI_Info info, char* port_name) {
  return guarded([&] {
    const PublishedName name(service_name, info, MPI_ERR_NAME);
    check_pointer("port_name", port_name);
    const std::optional<std::string> port = name.port();
    if (!port) fail(MPI_ERR_NAME, "nobody has published '%s' in %s", service_name, name.directory().c_str());
    copy_text("port_name", port_name, MPI_MAX_PORT_NAME, *port);
  });
}

WEFT_MPI(Unpublish_name, const char* service_name, MPI_Info info, const char* port_name) {
  return guarded([&] {
    const PublishedName name(service_name, info, MPI_ERR_SERVICE);
    check_pointer("port_name", port_name);
    if (name.port() != port_name) fail(MPI_ERR_SERVICE, "'%s' is not published with that port", service_name);
    name.withdraw();
  });
}

}  // namespace weft::mpi
