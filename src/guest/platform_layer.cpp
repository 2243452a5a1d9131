#include "platform_layer.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.hpp"
#include "capture.hpp"
#include "java_store.hpp"
#include "mounts.hpp"

namespace roost::guest {
namespace {

constexpr const char* system_bundle = "/etc/ssl/certs/ca-certificates.crt";
constexpr const char* own_bundle = "/etc/roost/authorities.pem";
constexpr const char* java_store = "/etc/roost/authorities.jks";

fs::path in_layer(const fs::path& path) {
  return platform_layer / path.relative_path();
}

fs::path in_base(const fs::path& path) {
  return "/stage/base" / path.relative_path();
}

void append(const fs::path& path, std::string_view bytes) {
  const Fd file(::open(in_layer(path).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (file) write_all(file.get(), bytes);
}

}  // namespace

void PlatformLayer::prepare(uid_t tenant_root) {
  root_ = tenant_root;
  mount_at(platform_layer, "tmpfs", "tmpfs", 0, fmt::format("mode=755,uid={0},gid={0}", root_));
  add("/etc/resolv.conf", fmt::format("nameserver {}\n", name_server));

  const auto bundle = read_file_if_present(in_base(system_bundle)).value_or("");
  const auto certificates = decode_certificates(bundle);
  java_entries_ = static_cast<std::uint32_t>(certificates.size());
  add(system_bundle, bundle);
  add(java_store, java_store_header(java_entries_) + java_store_entries("system", certificates));
}

void PlatformLayer::complete(const wire::Provision& provision) {
  trust(provision.authorities);
  for (const auto& [path, bytes] : provision.files) add(path, bytes);
  for (const auto& [path, bytes] : provision.programs) add(path, bytes, 0755);

  auto kept = provision.sudo_keeps;
  for (const auto& [name, value] : trust_variables()) kept.push_back(name);
  add("/etc/sudoers.d/roost", fmt::format("Defaults env_keep += \"{}\"\n", join(kept, " ")), 0440);
}

void PlatformLayer::trust(const std::vector<std::string>& authorities) const {
  const auto pem = join(authorities, "");
  add(own_bundle, pem);
  append(system_bundle, pem);
  // From here, update-ca-certificates puts them in each bundle that it makes.
  for (std::size_t at = 0; at < authorities.size(); ++at) {
    add(fmt::format("/usr/local/share/ca-certificates/roost-{}.crt", at), authorities[at]);
  }
  const auto certificates = decode_certificates(pem);
  append(java_store, java_store_entries("roost", certificates));
  const Fd store(::open(in_layer(java_store).c_str(), O_WRONLY | O_CLOEXEC));
  if (store) write_all(store.get(), java_store_header(java_entries_ + static_cast<std::uint32_t>(certificates.size())));
}

void PlatformLayer::mend_tenants_bundle(const std::vector<std::string>& authorities) {
  const auto path = fs::path(system_bundle).relative_path();
  struct stat status{};
  if (::lstat(("/stage/disk/upper" / path).c_str(), &status) < 0 || !S_ISREG(status.st_mode) ||
      status.st_size > (4 << 20))
    return;
  const auto root = Fd::open(fs::path(handover) / "root", O_PATH);
  const open_how how{.flags = O_RDWR | O_APPEND | O_NONBLOCK | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  const Fd bundle(static_cast<int>(::syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
  if (!bundle) return;
  const auto present = read_to_end(bundle.get());
  for (const auto& authority : authorities) {
    // A full disk must not stop the start.
    if (present.find(authority) == std::string::npos) std::ignore = ::dprintf(bundle.get(), "\n%s", authority.c_str());
  }
}

/// Skips a file whose folder is a link in the base image, since a folder here would hide that link.
void PlatformLayer::add(const fs::path& path, std::string_view bytes, mode_t mode) const {
  fs::path folder;
  for (const auto& name : path.parent_path().relative_path()) {
    folder /= name;
    if (::access(in_layer(folder).c_str(), F_OK) == 0) continue;
    struct stat base{.st_mode = S_IFDIR | 0755};
    ::lstat(in_base(folder).c_str(), &base);
    if (!S_ISDIR(base.st_mode)) return;
    check(::mkdir(in_layer(folder).c_str(), base.st_mode & 07777), "make /{}", folder.string());
    check(::chown(in_layer(folder).c_str(), root_, root_), "give /{} to the tenant", folder.string());
  }
  const auto file = Fd::open(in_layer(path), O_WRONLY | O_CREAT | O_TRUNC, mode);
  check(::fchown(file.get(), root_, root_), "give {} to the tenant", path.string());
  write_all(file.get(), bytes);
}

std::map<std::string, std::string> trust_variables() {
  return {{"SSL_CERT_FILE", system_bundle},
          {"REQUESTS_CA_BUNDLE", system_bundle},
          {"AWS_CA_BUNDLE", system_bundle},
          {"NODE_EXTRA_CA_CERTS", own_bundle},
          {"JAVA_TOOL_OPTIONS", fmt::format("-Djavax.net.ssl.trustStore={}", java_store)}};
}

}  // namespace roost::guest
