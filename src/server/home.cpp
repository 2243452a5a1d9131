#include "server/home.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "machine/backend/supervisor.hpp"
#include "machine/host.hpp"

namespace roost::server {
namespace {

/// Of the package's own user, so that `sudo -u roost roost …` finds the service.
constexpr const char* service_home = "/var/lib/roost";

/// Not an account that someone made with that home, and that has its state in the usual place.
bool is_service_account() {
  if (environment("HOME") != service_home) return false;
  std::error_code ignored;
  const fs::path data = environment("XDG_DATA_HOME").value_or(fs::path(service_home) / ".local/share");
  return !fs::exists(data / "roost/secret.key", ignored);
}

}  // namespace

std::optional<std::string> environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

fs::path own_executable() {
  return fs::read_symlink("/proc/self/exe");
}

Home Home::from_environment() {
  fs::path root;
  if (const auto chosen = environment("ROOST_HOME")) {
    root = *chosen;
  } else if (is_service_account()) {
    root = service_home;
  } else if (const auto data = environment("XDG_DATA_HOME")) {
    root = fs::path(*data) / "roost";
  } else if (const auto user = environment("HOME")) {
    root = fs::path(*user) / ".local/share/roost";
  } else {
    fail(ErrorKind::invalid, "there is nowhere to keep Roost's state; set ROOST_HOME");
  }
  root = fs::absolute(root).lexically_normal();
  if (!root.has_filename()) root = root.parent_path();
  return {root, environment("ROOST_IMAGES").value_or(root / "images")};
}

image::ImageStore Home::cache() const {
  return ::access(images_.root().c_str(), W_OK) == 0 ? images_ : image::ImageStore(root_ / "cache");
}

void Home::create() const {
  machine::LocalHost::drop_ballast_if_full(machines_folder());
  make_private_folders(root_);
  // One that was made for us is closed too; but not a folder such as /tmp, which others need.
  if ((fs::status(root_).permissions() & fs::perms::sticky_bit) == fs::perms::none) ::chmod(root_.c_str(), 0700);
}

void Home::prepare_images(const image::Progress& progress) const {
  // A build or a package has its images near its binary. They are linked or copied in, so machines outlive either.
  std::optional<image::ImageStore> seed;
  for (const char* place : {"images", "lib/roost/images"}) {
    const auto folder = own_executable().parent_path().parent_path() / place;
    if (::access((folder / "names").c_str(), R_OK) == 0) seed.emplace(folder);
  }
  image::ensure_defaults(images_, seed, progress);
}

std::optional<api::ServerAddress> Home::running_server() const {
  if (!is_locked(lock_file())) return std::nullopt;
  const auto text = read_file_if_present(address_file());
  return text ? std::optional(decode<api::ServerAddress>(*text)) : std::nullopt;
}

bool Home::has_live_machines() const {
  if (!fs::exists(machines_folder())) return false;
  return std::ranges::any_of(fs::directory_iterator(machines_folder()),
                             [](const auto& entry) { return machine::Supervisor::is_alive({entry.path()}); });
}

}  // namespace roost::server
