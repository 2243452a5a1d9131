#include "gateway/outbound.hpp"

namespace roost::gateway {

void require_safe_url(std::string_view url, std::string_view field, bool allow_http) {
  const auto parsed = http::parse_url(url);
  if (!parsed || !http::normalize_host(parsed->address.host) || !parsed->user.empty()) {
    fail(ErrorKind::invalid, "{} must be a URL like https://example.com/path", field);
  }
  if (!parsed->tls && !allow_http) {
    fail(ErrorKind::invalid, "{} is plain HTTP, over which a secret goes only if an administrator says --allow-http",
         field);
  }
}

Task<Answer> Outbound::fetch(Errand errand, http::ClientRequest request) const {
  const identity::AuditLog::Draft record(audit_, errand.owner, {.type = "call", .secrets = {errand.secret}});
  try {
    co_return co_await within(60s, "its answer", exchange(errand, std::move(request), *record));
  } catch (const Error& error) {
    const bool is_refused = error.kind() == ErrorKind::forbidden;
    record->decision = is_refused ? "refused" : "failed";
    record->detail = error.what();
    fail(is_refused ? ErrorKind::forbidden : ErrorKind::unavailable, "cannot call {}: {}", record->host.value_or(""),
         error.what());
  }
}

Task<Answer> Outbound::exchange(const Errand& errand, http::ClientRequest request, identity::AuditEntry& entry) const {
  auto url = http::parse_url(errand.url).value();
  const Destination destination{http::normalize_host(url.address.host).value(), url.address.port};
  const RequestLine line{request.method, http::unescape(url.prefix), !request.body.empty()};
  entry.host = destination.host;
  entry.port = destination.port;
  entry.method = line.method;
  entry.path = printable(line.path, 200);

  // The user named this URL, so only a rule that blocks stands in its way.
  auto policy = policies_.policy_for(errand.owner, std::nullopt, destination);
  policy.level = Level::open;
  for (auto& rule : policy.rules) {
    if (rule.action == Action::block) continue;
    rule.methods.clear();
    rule.path.reset();
  }
  auto decision = judge(policy, destination, &line);
  entry.rule = policy.rules.empty() ? "the secret's own settings" : decision.rule;
  if (decision.verdict != Verdict::allow) throw Error(ErrorKind::forbidden, decision.reason);
  decision.route.reaches_private = decision.route.reaches_private || errand.reaches_private;

  auto upstream = co_await dialer_.dial(destination, decision.route, url.tls ? Dialer::Use::https : Dialer::Use::raw);
  entry.decision = "allowed";
  entry.sent = Bytes{std::ssize(request.body)};
  request.target = url.target();
  url.prefix.clear();
  const auto response = co_await http::ClientResponse::exchange(
      std::move(upstream.stream), static_cast<const http::BaseUrl&>(url), std::move(request));
  Answer answer{response->head().status, co_await read_all(*response, mebibytes(1))};
  entry.status = answer.status;
  entry.received = Bytes{std::ssize(answer.body)};
  co_return answer;
}

}  // namespace roost::gateway
