#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/fields.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

struct Status {
  std::string commit;
  std::int64_t epoch = 0;
  Bytes size;
  std::int64_t kept = 0;
  std::string store;
  std::int64_t unsaved_commits = 0;
  std::optional<Time> unsaved_since;
  std::optional<std::string> store_error;
};
BOOST_DESCRIBE_STRUCT(Status, (), (commit, epoch, size, kept, store, unsaved_commits, unsaved_since, store_error))

struct Commit {
  std::string commit;
  Time time;
  std::string author;
  std::string message;
  std::optional<std::string> session;
};
BOOST_DESCRIBE_STRUCT(Commit, (), (commit, time, author, message, session))

Task<int> print_status(const Invocation& invocation, Task<Json> asking) {
  const auto reply = co_await std::move(asking);
  if (invocation.wants_json()) {
    print(json_text(reply));
    co_return 0;
  }
  const auto status = from_json<Status>(reply);
  std::vector<Row> rows{{"Commit", fmt::format("{}, in epoch {}", status.commit.substr(0, 7), status.epoch)},
                        {"Size", to_string(status.size) + ", with its history"},
                        {"Git URL", server_url() + "/api/v1/memory.git"},
                        {"Store", status.store},
                        {"Saved", status.unsaved_since ? fmt::format("all but {} commits, the oldest from {}",
                                                                     status.unsaved_commits, age(*status.unsaved_since))
                                                       : "all of it"}};
  if (status.store_error) rows.push_back({"Trouble", *status.store_error});
  if (status.kept > 0)
    rows.push_back({"Kept", fmt::format("work that did not get in; see `{} memory kept`", own_name())});
  print_table(rows);
  co_return 0;
}

Task<int> status(const Invocation& invocation) {
  return print_status(invocation, call("GET", "/memory"));
}

Task<int> sync(const Invocation& invocation) {
  return print_status(invocation, call("POST", "/memory/sync", JsonObject{{"quick", invocation.has("--quick")}}));
}

Task<int> log(const Invocation& invocation) {
  http::Query query{{"limit", std::to_string(invocation.count("--limit").value_or(20))}};
  if (const auto path = invocation.find("PATH")) query["path"] = *path;
  if (const auto after = invocation.find("--after")) query["after"] = *after;
  print_list<Commit>(invocation, co_await call("GET", http::with_query("/memory/log", query)),
                     {"COMMIT", "WHEN", "AUTHOR", "SESSION", "MESSAGE"}, [](const Commit& one) -> Row {
                       return {one.commit.substr(0, 7), age(one.time), printable(one.author, 30),
                               one.session.value_or(""), printable(one.message.substr(0, one.message.find('\n')), 80)};
                     });
  co_return 0;
}

Task<int> credentials(const Invocation& invocation) {
  const auto reply = co_await call("POST", "/memory/credentials");
  print_result(invocation, reply,
               fmt::format("export AWS_ACCESS_KEY_ID={} AWS_SECRET_ACCESS_KEY={} AWS_SESSION_TOKEN={}",
                           text_in(reply, "access_key_id"), text_in(reply, "secret_access_key"),
                           text_in(reply, "session_token")));
  if (!invocation.wants_json()) say("With git-remote-s3, for an hour: git clone " + text_in(reply, "url"));
  co_return 0;
}

}  // namespace

void add_memory_commands(std::vector<Command>& commands) {
  commands.push_back({"memory", "Your notes, which your agents read and write at /memory"});
  commands.push_back({"memory status", "Show its git URL, and how far the object store is behind", {}, status});
  commands.push_back({"memory log",
                      "List the latest commits",
                      {{"[PATH]", "Only those that changed this file or folder"},
                       {"--limit N", "[20]"},
                       {"--after COMMIT", "Those before this one"}},
                      log});
  commands.push_back({"memory sync",
                      "Bring running machines, the vault and the object store in line now",
                      {{"--quick", "Only wait until the store has the latest commits, as increments"}},
                      sync});
  commands.push_back({"memory credentials", "Print S3 credentials that reach your vault alone", {}, credentials});
}

}  // namespace roost::cli
