#include "identity/caller.hpp"

namespace roost::identity {

void check_scopes(const Scopes& scopes) {
  if (!scopes) return;
  auto areas = enum_names<Area>();
  areas.resize(static_cast<std::size_t>(Area::account));
  const auto is_known = [&](const std::string& scope) {
    return std::ranges::any_of(areas, [&](const auto& area) { return scope == area || scope == area + ":read"; });
  };
  const auto unknown = std::ranges::find_if_not(*scopes, is_known);
  if (unknown == scopes->end() && !scopes->empty()) return;
  fail(ErrorKind::invalid, "'{}' is no scope; they are {}, and each of those with :read after it",
       unknown == scopes->end() ? "" : printable(*unknown, 40), join(areas, ", "));
}

bool Caller::may(Area area, Access access) const {
  const auto has = [&](const std::string& scope) { return std::ranges::count(*scopes, scope) > 0; };
  return !scopes || area == Area::any || has(to_string(area)) ||
         (access == Access::read && has(to_string(area) + ":read"));
}

void Caller::require(Area area, Access access) const {
  if (may(area, access)) return;
  fail(ErrorKind::forbidden, "this token is limited to {}, and that needs {}", join(scopes.value(), ", "),
       area == Area::account ? "one with no scopes"
                             : "the scope " + to_string(area) + (access == Access::read ? ":read" : ""));
}

void Caller::require_administrator() const {
  if (role != Role::administrator) fail(ErrorKind::forbidden, "only an administrator may do that");
}

const UserId& installation() {
  static const auto id = UserId::parse("u_r00st0000000");
  return id;
}

}  // namespace roost::identity
