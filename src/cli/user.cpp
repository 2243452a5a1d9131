#include "api/team_routes.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/fields.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

using identity::User;

Task<std::string> user_path(const Invocation& invocation) {
  co_return "/users/" + http::escape(co_await find_user(invocation.get("NAME")));
}

std::string describe(const Json& json) {
  const auto invitation = from_json<api::UserInvitation>(json);
  return fmt::format(
      "Send them these two. Each works once, for {}.\n\n  In a browser:   {}\n  In a terminal:  roost login {} {}{}",
      roughly(invitation.expires_at - now() + 1min), printable(invitation.link), printable(invitation.url),
      printable(invitation.code), invitation.warning ? "\n\n" + printable(*invitation.warning) : "");
}

Task<int> add(const Invocation& invocation) {
  auto wanted = invocation.texts({"role", "email"});
  wanted["name"] = to_json(invocation.get("NAME"));
  auto made = (co_await call("POST", "/users", wanted)).as_object();
  const auto user = from_json<User>(made);
  auto text = fmt::format("Added {} ({}). ", user.name, user.id);
  if (user.email && !field(co_await call("GET", "/sign-ins/provider"), "host").is_null()) {
    text += fmt::format("They sign in as {}.", printable(*user.email));
  } else {
    const auto invitation = co_await call("POST", fmt::format("/users/{}/invitations", user.id));
    made["invitation"] = invitation;
    text += describe(invitation);
  }
  print_result(invocation, made, text);
  co_return 0;
}

Task<int> invite(const Invocation& invocation) {
  const auto path = co_await user_path(invocation);
  const auto made = co_await call("POST", path + "/invitations", invocation.texts({"expires_in"}));
  print_result(invocation, made, describe(made));
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  http::Query query;
  if (const auto service = invocation.find("--of")) query["service"] = co_await find_user(*service);
  print_list<User>(invocation, co_await list_all(http::with_query("/users", query)),
                   {"ID", "NAME", "ROLE", "ADDED", "EMAIL"}, [](const User& one) -> Row {
                     return {one.id.str(), one.label(), one.service ? "end user" : to_string(one.role),
                             age(one.created_at), one.email.value_or("")};
                   });
  co_return 0;
}

Task<int> change(const Invocation& invocation) {
  const auto wanted = invocation.texts({"name", "role", "email"});
  if (wanted.empty()) fail(ErrorKind::invalid, "give --name, --role or --email");
  const auto path = co_await user_path(invocation);
  print_result(invocation, co_await call("PATCH", path, wanted));
  co_return 0;
}

Task<int> remove(const Invocation& invocation) {
  const auto path = co_await user_path(invocation);
  if (!invocation.has("--yes")) {
    fail(ErrorKind::invalid,
         "that removes the sessions, machines, memory, secrets and records of {0} for good. `roost user export FILE "
         "--user {0}` keeps a copy, and --yes goes ahead",
         printable(invocation.get("NAME")));
  }
  print_result(invocation, co_await call("DELETE", path));
  co_return 0;
}

Task<int> export_data(const Invocation& invocation) {
  std::string path = "/export";
  if (const auto name = invocation.find("--user")) path = "/users/" + http::escape(co_await find_user(*name)) + path;
  co_return co_await save_parcel(invocation, path, nullptr);
}

Task<int> show_self(const Invocation& invocation) {
  const auto reply = co_await call("GET", "/me");
  const auto user = from_json<User>(reply);
  print_result(invocation, reply, fmt::format("{} ({}), {}", printable(user.label()), user.id, to_string(user.role)));
  co_return 0;
}

}  // namespace

Task<std::string> find_user(std::string name) {
  if (name.starts_with(UserIdKind::prefix)) co_return name;
  if (name == "me") co_return text_in(co_await call("GET", "/me"), "id");
  const auto found = co_await call("GET", http::with_query("/users", {{"name", name}}));
  for (const auto& user : items_in(found, "items")) co_return text_in(user, "id");
  fail(ErrorKind::not_found, "there is no user '{}'; `roost user ls` lists them", printable(name, 110));
}

Task<std::string> for_user(const Invocation& invocation, std::string path) {
  auto user = invocation.find("--user");
  if (!user) co_return path;
  if (user != "installation") user = co_await find_user(*user);
  co_return http::with_query(std::move(path), {{"user", *user}});
}

void add_user_commands(std::vector<Command>& commands) {
  const Option name{"NAME", "A name or an id, from `roost user ls`"};
  const Option email{"--email ADDRESS", "With which they sign in at the OpenID Connect provider"};
  commands.push_back({"user", "The people who use this server"});
  commands.push_back(
      {"user add",
       "Add a user, and show their invitation",
       {{"NAME", "Letters, digits and ._-+@"}, {"--role ROLE", "administrator or member [member]"}, email},
       add});
  commands.push_back(
      {"user invite", "Make a new invitation for a user", {name, {"--expires-in TIME", "[7d]"}}, invite});
  commands.push_back({"user ls", "List users", {{"--of NAME", "The end users of that user's service instead"}}, list});
  commands.push_back({"user set",
                      "Change a user",
                      {name, {"--name NEW", "Their new name"}, {"--role ROLE", "administrator or member"}, email},
                      change});
  commands.push_back(
      {"user rm", "Remove a user, and all that is theirs", {name, {"--yes", "It cannot be undone"}}, remove});
  commands.push_back({"user export",
                      "Save all of a user's data, in open formats",
                      {{"FILE", "A .tar.zst to write, or - for standard output"},
                       {"--user NAME", "Whose, if not your own (administrators)"}},
                      export_data});
  commands.push_back({"whoami", "Say which user you are", {}, show_self});
}

}  // namespace roost::cli
