#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/secret_input.hpp"

namespace roost::cli {
namespace {

struct Connection {
  std::string host;
  std::string login;
  std::string name;
  std::string email;
  std::optional<std::string> problem;
};
BOOST_DESCRIBE_STRUCT(Connection, (), (host, login, name, email, problem))

struct Repository {
  std::string name;
  std::string url;
  std::string default_branch;
  bool is_private = false;
};
BOOST_DESCRIBE_STRUCT(Repository, (), (name, url, default_branch, is_private))

struct Branch {
  std::string name;
};
BOOST_DESCRIBE_STRUCT(Branch, (), (name))

std::string path_of(const std::string& host) {
  return "/github/" + http::escape(host);
}

Task<std::vector<Connection>> connections() {
  co_return from_json<std::vector<Connection>>((co_await list_all("/github")).at("items"));
}

/// That of --host, or else the only one.
Task<std::string> chosen_path(const Invocation& invocation) {
  if (const auto host = invocation.find("--host")) co_return path_of(*host);
  const auto all = co_await connections();
  if (all.empty()) fail(ErrorKind::not_found, "there is no connection to GitHub; `roost github connect` makes one");
  if (all.size() > 1) fail(ErrorKind::invalid, "say which with --host; `roost github status` lists the connections");
  co_return path_of(all[0].host);
}

Task<int> connect(const Invocation& invocation) {
  const auto host = invocation.find("--host").value_or("github.com");
  const auto token = read_secret(
      fmt::format("A token, from https://{}/settings/tokens/new?scopes=repo&description=Roost", printable(host, 200)));
  const auto reply = co_await call("POST", "/github", JsonObject{{"host", to_json(host)}, {"token", to_json(token)}});
  const auto made = from_json<Connection>(reply);
  print_result(invocation, reply,
               printable(fmt::format("Connected to {} as {}. Commits are by {} <{}>.", made.host, made.login, made.name,
                                     made.email)));
  co_return 0;
}

Task<int> status(const Invocation& invocation) {
  boost::json::array items;
  for (const auto& one : co_await connections()) items.push_back(co_await call("GET", path_of(one.host)));
  print_list<Connection>(invocation, JsonObject{{"items", items}, {"next", nullptr}},
                         {"HOST", "LOGIN", "COMMITS BY", "STATE"}, [](const Connection& one) -> Row {
                           return {one.host, printable(one.login), printable(one.name + " <" + one.email + ">"),
                                   printable(one.problem.value_or("works"))};
                         });
  if (items.empty()) say("`roost github connect` makes a connection.");
  co_return 0;
}

Task<int> list_repositories(const Invocation& invocation) {
  const auto all = co_await list_all(co_await chosen_path(invocation) + "/repositories");
  const auto wanted = to_lower(invocation.find("WORD").value_or(""));
  boost::json::array items;
  for (const auto& item : all.at("items").as_array()) {
    if (to_lower(from_json<Repository>(item).name).find(wanted) != std::string::npos) items.push_back(item);
  }
  print_list<Repository>(invocation, JsonObject{{"items", items}, {"next", nullptr}},
                         {"NAME", "BRANCH", "ACCESS", "URL"}, [](const Repository& one) -> Row {
                           return {printable(one.name), printable(one.default_branch),
                                   one.is_private ? "private" : "public", printable(one.url)};
                         });
  co_return 0;
}

Task<int> list_branches(const Invocation& invocation) {
  const auto name = split(invocation.get("REPOSITORY"), '/');
  if (name.size() != 2) fail(ErrorKind::invalid, "name the repository as `roost github repos` does, like team/project");
  const auto path = fmt::format("{}/repositories/{}/{}/branches", co_await chosen_path(invocation),
                                http::escape(name[0]), http::escape(name[1]));
  print_list<Branch>(invocation, co_await list_all(path), {"NAME"},
                     [](const Branch& one) -> Row { return {printable(one.name)}; });
  co_return 0;
}

Task<int> disconnect(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", co_await chosen_path(invocation)));
  co_return 0;
}

}  // namespace

void add_github_commands(std::vector<Command>& commands) {
  const Option host{"--host HOST", "Which connection, if there are several"};
  commands.push_back({"github", "The connection to GitHub"});
  commands.push_back({"github connect",
                      "Connect with a token, which is read from standard input",
                      {{"--host HOST", "That of GitHub Enterprise [github.com]"}},
                      connect});
  commands.push_back({"github status", "List the connections, and check that each works", {}, status});
  commands.push_back({"github repos",
                      "List your repositories",
                      {{"[WORD]", "Only those with it in their name"}, host},
                      list_repositories});
  commands.push_back(
      {"github branches", "List a repository's branches", {{"REPOSITORY", "Like team/project"}, host}, list_branches});
  commands.push_back({"github disconnect", "Remove the connection and its token", {host}, disconnect});
}

}  // namespace roost::cli
