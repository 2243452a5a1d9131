#include "account.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

namespace roost::guest {
namespace {

// A static binary cannot load the name service's modules, so the files are read directly.
auto open_table(const char* path) {
  return std::unique_ptr<FILE, int (*)(FILE*)>(std::fopen(path, "re"), std::fclose);
}

std::vector<gid_t> groups_of(const std::string& name, gid_t primary) {
  std::vector<gid_t> groups{primary};
  const auto table = open_table("/etc/group");
  while (const auto* group = table ? ::fgetgrent(table.get()) : nullptr) {
    for (char** member = group->gr_mem; *member != nullptr; ++member) {
      if (name == *member) groups.push_back(group->gr_gid);
    }
  }
  return groups;
}

void set_ids(uid_t uid, gid_t gid, const std::vector<gid_t>& groups) {
  check(::setgroups(groups.size(), groups.data()), "set the groups");
  check(::setresgid(gid, gid, gid), "set the group {}", gid);
  check(::setresuid(uid, uid, uid), "set the user {}", uid);
  // A change of user resets this to the host's fs.suid_dumpable.
  ::prctl(PR_SET_DUMPABLE, 0);
}

}  // namespace

Account find_account(const std::string& user) {
  set_ids(0, 0, {});
  const auto table = open_table("/etc/passwd");
  while (const auto* entry = table ? ::fgetpwent(table.get()) : nullptr) {
    if (user != entry->pw_name && user != std::to_string(entry->pw_uid)) continue;
    Account account{entry->pw_name, entry->pw_uid, entry->pw_gid, {}, entry->pw_dir, entry->pw_shell};
    account.groups = groups_of(account.name, account.gid);
    return account;
  }
  if (user == "root") return {"root", 0, 0, {0}, "/root", "/bin/sh"};
  fail(ErrorKind::invalid, "the machine has no user '{}' in /etc/passwd", printable(user, 40));
}

void become_user(const Account& account) {
  set_ids(account.uid, account.gid, account.groups);
}

std::string expand_home(const std::string& path, const Account& account) {
  return path == "~" || path.starts_with("~/") ? account.home + path.substr(1) : path;
}

std::string user_name(uid_t uid) {
  const auto table = open_table("/etc/passwd");
  while (const auto* entry = table ? ::fgetpwent(table.get()) : nullptr) {
    if (entry->pw_uid == uid) return entry->pw_name;
  }
  return std::to_string(uid);
}

std::string group_name(gid_t gid) {
  const auto table = open_table("/etc/group");
  while (const auto* entry = table ? ::fgetgrent(table.get()) : nullptr) {
    if (entry->gr_gid == gid) return entry->gr_name;
  }
  return std::to_string(gid);
}

}  // namespace roost::guest
