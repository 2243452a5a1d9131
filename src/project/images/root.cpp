#include "project/images/root.hpp"

#include <sys/stat.h>

#include <set>

namespace roost::project {
namespace {

using image::Node;
using image::Tree;

constexpr const char* bundle = "/etc/ssl/certs/ca-certificates.crt";

/// Keeps the file's owner and mode.
void rewrite(Tree& root, const fs::path& path, std::string_view contents) {
  const auto* found = root.resolve(path);
  const auto former = found != nullptr && S_ISREG(found->mode) ? *found : Node{.mode = 0644};
  auto& file = root.write(path, contents, former.mode & 07777);
  file.user = former.user;
  file.group = former.group;
  file.time = former.time;
}

/// It goes right after root's, so that it is the one that names the id 1000, which Ubuntu has given to another too.
void add_user_line(Tree& root, const fs::path& table, std::string_view roots, std::string_view line) {
  auto lines = split(root.read(table).value_or(std::string(roots)), '\n');
  std::erase_if(lines, [](const std::string& one) { return one.starts_with("user:"); });
  lines.emplace(lines.begin() + (lines.empty() ? 0 : 1), line);
  rewrite(root, table, join(lines, "\n") + "\n");
}

void give_to_user(Node& node) {
  node.user = node.group = 1000;
  for (const auto& [name, child] : node.children) give_to_user(*child);
}

void add_user(Tree& root) {
  const char* shell = root.resolve("/bin/bash") != nullptr ? "/bin/bash" : "/bin/sh";
  add_user_line(root, "/etc/passwd", "root:x:0:0::/root:/bin/sh",
                fmt::format("user:x:1000:1000::/home/user:{}", shell));
  add_user_line(root, "/etc/group", "root:x:0:", "user:x:1000:");
  if (root.read("/etc/shadow")) add_user_line(root, "/etc/shadow", "", "user:!:::::::");
  if (root.read("/etc/gshadow")) add_user_line(root, "/etc/gshadow", "", "user:!::");
  // Also with no sudo, which a Dockerfile may yet install.
  root.write("/etc/sudoers.d/user", "user ALL=(ALL:ALL) NOPASSWD: ALL\n", 0440);
  for (const char* name : {".profile", ".bashrc"}) {
    const auto text = root.read(fs::path("/etc/skel") / name);
    if (const auto path = fs::path("/home/user") / name; text && root.find(path) == nullptr) root.write(path, *text);
  }
  for (const char* folder : {"/home/user", "/workspace"}) give_to_user(root.make_folder(folder));
}

void clear_what_machines_fill(Tree& root) {
  for (const char* folder : {"/dev", "/proc", "/sys", "/run", "/opt/roost"}) root.make_folder(folder).children.clear();
  root.write("/etc/resolv.conf", "");
  root.write("/etc/machine-id", "", 0444);
}

void remove_authorities(Tree& root, const std::vector<std::string>& authorities) {
  if (auto text = root.read(bundle)) {
    for (const auto& authority : authorities) *text = replace_all(*text, authority, "");
    rewrite(root, bundle, *text);
  }
  // Init adds the first kind, and update-ca-certificates makes links to those, and links to the links.
  for (const char* path : {"/usr/local/share/ca-certificates", "/etc/ssl/certs"}) {
    if (auto* folder = root.find(path)) {
      std::erase_if(folder->children, [](const auto& child) {
        return child.first.starts_with("roost-") || child.second->target.starts_with("roost-");
      });
    }
  }
}

}  // namespace

void furnish(Tree& root) {
  if (root.resolve("/bin/sh") == nullptr) fail(ErrorKind::invalid, "the image has no /bin/sh, which a machine needs");
  add_user(root);
  clear_what_machines_fill(root);
  root.make_folder("/root");
  root.make_folder("/tmp").mode = S_IFDIR | 01777;
  root.write("/etc/hostname", "roost\n");
  root.write("/etc/hosts", "127.0.0.1 localhost roost\n::1 localhost\n");
  // Init adds the gateway's authority to this file, but not through a link, as Fedora has.
  rewrite(root, bundle, root.read(bundle).value_or(root.read("/etc/ssl/certs/ca-bundle.crt").value_or("")));
}

void depersonalize(Tree& root, const wire::Provision& provision) {
  clear_what_machines_fill(root);
  remove_authorities(root, provision.authorities);
  for (const auto& [path, contents] : provision.files) root.remove(path);
  for (const auto& [path, contents] : provision.programs) root.remove(path);
  for (const char* path : {"/etc/roost/authorities.pem", "/etc/roost/authorities.jks", "/etc/sudoers.d/roost",
                           "/var/lib/systemd/random-seed", "/var/lib/systemd/credential.secret"}) {
    root.remove(path);
  }
  if (const auto* cargo = root.find("/.cargo"); cargo != nullptr && cargo->children.empty()) root.remove("/.cargo");
  if (auto* journals = root.find("/var/log/journal")) journals->children.clear();
  if (auto* id = root.find("/var/lib/dbus/machine-id")) *id = {.mode = S_IFLNK | 0777, .target = "/etc/machine-id"};
}

std::vector<std::string> apt_mirrors(const Tree& root) {
  std::vector<fs::path> lists{"/etc/apt/sources.list"};
  if (const auto* more = root.find("/etc/apt/sources.list.d")) {
    for (const auto& [name, file] : more->children) {
      if (name.ends_with(".list") || name.ends_with(".sources")) lists.emplace_back("/etc/apt/sources.list.d/" + name);
    }
  }
  lists.resize(std::min<std::size_t>(lists.size(), 50));
  std::set<std::string> urls;
  for (const auto& list : lists) {
    for (const auto& line : split(root.read(list).value_or(""), '\n')) {
      if (!line.starts_with("deb") && !line.starts_with("URIs:")) continue;
      for (const auto& word : split(line, ' ')) {
        if (urls.size() < 50 && (word.starts_with("http://") || word.starts_with("https://"))) urls.insert(word);
      }
    }
  }
  return {urls.begin(), urls.end()};
}

}  // namespace roost::project
