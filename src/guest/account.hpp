#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace roost::guest {

struct Account {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string home;
  std::string shell;
};

/// By name or number, from the tenant's own files. Call it only in a child of Tenant::fork(), which is the tenant's
/// root afterwards. Root is found even if those files are broken, so that they can be mended.
Account find_account(const std::string& user);

void become_user(const Account& account);

/// With the account's home in place of a "~" at its start.
std::string expand_home(const std::string& path, const Account& account);

/// Each is the number, if it has no name.
std::string user_name(uid_t uid);
std::string group_name(gid_t gid);

}  // namespace roost::guest
