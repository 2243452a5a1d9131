#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

struct Webhook {
  std::string id;
  std::string session;
  std::optional<std::string> text;
  Time created_at;
  std::string path;
  std::optional<std::string> secret;
};
BOOST_DESCRIBE_STRUCT(Webhook, (), (id, session, text, created_at, path, secret))

Task<int> add(const Invocation& invocation) {
  auto wanted = invocation.texts({"text"});
  wanted["session"] = to_json(invocation.get("SESSION"));
  const auto reply = co_await call("POST", "/webhooks", wanted);
  if (invocation.wants_json()) {
    print(json_text(reply));
    co_return 0;
  }
  const auto webhook = from_json<Webhook>(reply);
  print_table({{"Webhook", webhook.id}, {"URL", server_url() + webhook.path}, {"Secret", webhook.secret.value_or("")}});
  say("The secret is shown this once. POST with `Authorization: Bearer SECRET`, or give it to GitHub to sign with.");
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  print_list<Webhook>(invocation, co_await list_all("/webhooks"), {"ID", "SESSION", "MADE", "TEXT"},
                      [](const Webhook& one) -> Row {
                        return {one.id, one.session, age(one.created_at), printable(one.text.value_or(""), 60)};
                      });
  co_return 0;
}

Task<int> remove(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", invocation.path_of("webhooks")));
  co_return 0;
}

}  // namespace

void add_webhook_commands(std::vector<Command>& commands) {
  commands.push_back({"webhook", "URLs at which other programs send a session a message"});
  commands.push_back({"webhook add",
                      "Make a webhook; its secret is shown this once",
                      {{"SESSION", "Who gets the messages"},
                       {"--text TEXT", "The message, with the request's body as a file [the body is the message]"}},
                      add});
  commands.push_back({"webhook ls", "List webhooks", {}, list});
  commands.push_back({"webhook rm", "Remove a webhook", {{"ID", "From `roost webhook ls`"}}, remove});
}

}  // namespace roost::cli
