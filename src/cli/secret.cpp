#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/secret_input.hpp"
#include "gateway/aws_roles.hpp"
#include "gateway/oauth.hpp"
#include "http/server.hpp"
#include "http/tcp.hpp"

namespace roost::cli {
namespace {

using gateway::Authorization;
using identity::SecretInfo;

std::string path_of(const Invocation& invocation) {
  return "/secrets/" + http::escape(invocation.get("NAME"));
}

std::string required(const Invocation& invocation, const std::string& option) {
  if (const auto value = invocation.find(option)) return require_utf8(*value);
  fail(ErrorKind::invalid, "{} is required", option);
}

identity::Binding binding_of(const Invocation& invocation) {
  return {invocation.all("--host"), invocation.all("--header"), invocation.has("--allow-http")};
}

void announce(const Invocation& invocation, const SecretInfo& secret) {
  print_result(invocation, to_json(secret),
               fmt::format("New commands find a stand-in in ${}, good for {}. A secret does not open its host: `roost "
                           "egress allow` or an approval does.",
                           secret.name, join(secret.hosts, ", ")));
}

Task<int> set(const Invocation& invocation) {
  const gateway::SecretRequest request{binding_of(invocation), read_secret("The value")};
  announce(invocation, from_json<SecretInfo>(co_await call("PUT", path_of(invocation), to_json(request))));
  co_return 0;
}

/// The browser comes back to this program, on loopback (RFC 8252), so the server needs no public address.
Task<Authorization> connect_in_browser(gateway::AuthorizationRequest request, std::int64_t port) {
  auto listener = http::listen_tcp(http::parse_address(fmt::format("127.0.0.1:{}", port)));
  request.redirect_uri = fmt::format("http://{}/callback", to_string(listener.address));
  const auto begun = from_json<Authorization>(co_await call("POST", "/authorizations", to_json(request)));
  const auto state = http::parse_target(http::parse_url(begun.url).value().target()).query["state"];
  say("Open this in a browser on this computer:\n\n  " + begun.url + "\n");

  std::optional<http::Query> answer;
  Condition answered;
  const auto take_callback = [&](http::Request& callback) -> Task<http::Response> {
    auto query = callback.target().query;
    if (query["state"] != state) fail(ErrorKind::not_found, "this is not the answer that Roost waits for");
    co_return http::stream_response("text/plain; charset=utf-8", [&, query](ByteSink& browser) -> Task<> {
      co_await browser.write("You can close this page, and go back to the terminal.\n");
      answer = query;
      answered.notify();
    });
  };
  Json finished;
  const auto finish = [&]() -> Task<> {
    while (!answer) co_await answered.wait();
    if (answer->contains("error"))
      fail(ErrorKind::forbidden, "the provider said {}", printable(answer->at("error"), 80));
    finished = co_await call("POST", "/authorizations/" + begun.id.str(),
                             to_json(gateway::Callback{(*answer)["code"], state}));
  };
  co_await within(15min, "the authorization", race(finish(), http::serve(std::move(listener.socket), take_callback)));
  co_return from_json<Authorization>(finished);
}

Task<Authorization> connect_with_code(gateway::AuthorizationRequest request) {
  auto status = from_json<Authorization>(co_await call("POST", "/authorizations", to_json(request)));
  say(fmt::format("Open {} on any device, and enter the code {}", status.url, status.user_code.value_or("")));
  while (!status.secret) {
    co_await sleep_for(status.interval);
    status = from_json<Authorization>(co_await call("POST", "/authorizations/" + status.id.str()));
  }
  co_return status;
}

Task<int> connect(const Invocation& invocation) {
  gateway::AuthorizationRequest request{binding_of(invocation),
                                        {required(invocation, "--token-url"), required(invocation, "--client-id")}};
  request.name = invocation.get("NAME");
  request.scope = join(invocation.all("--scope"), " ");
  request.authorize_url = invocation.find("--authorize-url");
  request.device_url = invocation.find("--device-url");
  if (invocation.has("--client-secret")) request.client_secret = read_secret("The client secret");
  const auto done =
      co_await (request.authorize_url ? connect_in_browser(request, invocation.count("--redirect-port").value_or(0))
                                      : connect_with_code(request));
  if (!done.secret) fail(ErrorKind::unavailable, "the provider gave no token");
  announce(invocation, *done.secret);
  co_return 0;
}

Task<int> add_role(const Invocation& invocation) {
  gateway::AwsRole role{.access_key_id = required(invocation, "--key-id"), .role_arn = required(invocation, "--arn")};
  const auto policy_file = required(invocation, "--policy");
  role.policy = decode_saved_text(read_file(policy_file), policy_file);
  role.region = invocation.find("--region").value_or(role.region);
  role.sts_url = invocation.find("--sts-url");
  if (const auto duration = invocation.find("--duration")) role.duration = parse_duration(*duration);
  role.allow_http = invocation.has("--allow-http");
  role.secret_access_key = read_secret("The secret access key");
  print_result(invocation, co_await call("PUT", path_of(invocation) + "/aws", to_json(role)),
               "AWS's tools in new commands get short-lived credentials of that role. A machine holds those for real.");
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  print_list<SecretInfo>(invocation, co_await list_all("/secrets"), {"NAME", "KIND", "CHANGED", "HOSTS"},
                         [](const SecretInfo& one) -> Row {
                           return {one.name, to_string(one.kind), age(one.updated_at),
                                   join(one.hosts, ",") + (one.allow_http ? " (plain HTTP too)" : "") +
                                       (one.problem ? "; unusable: " + *one.problem : "")};
                         });
  co_return 0;
}

Task<int> remove(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", path_of(invocation)));
  co_return 0;
}

}  // namespace

void add_secret_commands(std::vector<Command>& commands) {
  const Option name{"NAME", "Its name, which is also the variable that holds its stand-in"};
  const Option host{"--host HOST...", "HOST[:PORT] to which it may be sent"};
  const Option header{"--header NAME...", "Another header that may carry it"};
  const Option allow_http{"--allow-http", "Let it go over plain HTTP; for administrators"};
  commands.push_back({"secret", "Credentials that machines use, and never see"});
  commands.push_back(
      {"secret set", "Set or rotate a secret, from standard input", {name, host, header, allow_http}, set});
  commands.push_back({"secret connect",
                      "Sign in with OAuth 2; the server keeps the tokens fresh",
                      {name,
                       host,
                       header,
                       allow_http,
                       {"--client-id ID", "Of your app at the provider"},
                       {"--client-secret", "The app has one; it is read from standard input"},
                       {"--token-url URL", "The provider's token endpoint"},
                       {"--authorize-url URL", "Its authorization endpoint, to sign in with a browser here"},
                       {"--device-url URL", "Or its device endpoint, to type a code on any device"},
                       {"--scope SCOPE...", "What to ask for"},
                       {"--redirect-port PORT", "For http://127.0.0.1:PORT/callback [any free one]"}},
                      connect});
  commands.push_back(
      {"secret role",
       "Give machines short-lived credentials of an AWS role; the secret access key is on standard input",
       {{"NAME", "What $ROOST_AWS_ROLE calls it"},
        {"--arn ARN", "The role"},
        {"--key-id ID", "Of the access key that may assume it"},
        {"--policy FILE", "The session policy, which narrows the role"},
        {"--region NAME", "[us-east-1]"},
        {"--sts-url URL", "For another STS than Amazon's"},
        {"--duration TIME", "How long the credentials last [15m]"},
        allow_http},
       add_role});
  commands.push_back({"secret ls", "List secrets, without their values", {}, list});
  commands.push_back({"secret rm", "Revoke a secret", {{"NAME", "From `roost secret ls`"}}, remove});
}

}  // namespace roost::cli
