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

Destination destination_of(std::string_view url) {
  const auto address = http::parse_url(url).value().address;
  return {http::normalize_host(address.host).value(), address.port};
}

Decision Outbound::judge(const Errand& errand, const std::string& method) const {
  require_safe_url(errand.url, "the address", true);
  const auto destination = destination_of(errand.url);
  const auto path = http::unescape(http::parse_url(errand.url)->prefix);
  const RequestLine line{method, path.empty() ? "/" : path, method != "GET"};
  if (const auto& chooser = errand.chooser) {
    auto policy = policies_.policy_for(errand.owner, chooser->machine, destination);
    if (!chooser->machine && chooser->level) policy.level = *chooser->level;
    if (!chooser->machine && chooser->level == Level::none) {
      std::erase_if(policy.rules, [](const Rule& rule) { return rule.action == Action::allow; });
    }
    packages_.complete(policy, chooser->machine.value_or(MachineId()), destination);
    const auto decision = gateway::judge(policy, destination, &line);
    return decision.verdict == Verdict::unknown && chooser->is_approved ? Decision{Verdict::allow, "an approval"}
                                                                        : decision;
  }

  // The user named this URL, so only a rule that blocks stands in its way.
  auto policy = policies_.policy_for(errand.owner, std::nullopt, destination);
  policy.level = Level::open;
  for (auto& rule : policy.rules) {
    if (rule.action == Action::block) continue;
    rule.methods.clear();
    rule.path.reset();
  }
  auto decision = gateway::judge(policy, destination, &line);
  if (policy.rules.empty()) decision.rule = "the user gave the URL";
  decision.route.reaches_private = decision.route.reaches_private || errand.reaches_private;
  return decision;
}

Task<std::unique_ptr<Outbound::Call>> Outbound::open(Errand errand, http::ClientRequest request) const {
  auto call = std::make_unique<Call>(*this, errand);
  auto& record = *call->record_;
  try {
    co_await call->send(errand, std::move(request));
  } catch (const Error& error) {
    const bool is_refused = error.kind() == ErrorKind::forbidden;
    record.decision = is_refused ? "refused" : "failed";
    record.detail = error.what();
    fail(is_refused ? ErrorKind::forbidden : ErrorKind::unavailable, "cannot call {}: {}", record.host.value_or(""),
         error.what());
  }
  co_return call;
}

Task<Answer> Outbound::fetch(Errand errand, http::ClientRequest request) const {
  const auto exchange = [&]() -> Task<Answer> {
    const auto call = co_await open(errand, std::move(request));
    co_return Answer{call->head().status, co_await read_all(*call, mebibytes(1))};
  };
  try {
    co_return co_await within(60s, "its answer", exchange());
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::forbidden || error.kind() == ErrorKind::unavailable) throw;
    fail(ErrorKind::unavailable, "cannot call {}: {}", destination_of(errand.url).host, error.what());
  }
}

std::optional<Outbound::Connection> Outbound::take_idle(const Connection& like) const {
  std::erase_if(idle_, [](const auto& one) { return Clock::now() - one.idle_since > 50s || one.upstream.is_spoilt(); });
  const auto found = std::ranges::find_if(idle_, [&](const Connection& one) {
    return one.owner == like.owner && one.origin == like.origin && one.route == like.route;
  });
  if (found == idle_.end()) return std::nullopt;
  auto taken = std::move(*found);
  idle_.erase(found);
  return taken;
}

Scrubber Outbound::scrubber_for(const Errand& errand, const Destination& destination) const {
  const auto is_here = [&](const std::string& host) { return HostPattern::parse(host).matches(destination); };
  std::vector<Replacement> echoes;
  for (const auto& secret : secrets_.of(errand.owner)) {
    if (secret->info.name != errand.secret && std::ranges::none_of(secret->info.hosts, is_here)) continue;
    auto values = secret->contents.former;
    if (!secret->contents.value.empty()) values.push_back(secret->contents.value);
    for (const auto& value : values) std::ranges::move(echoes_of(value, "[secret]"), std::back_inserter(echoes));
  }
  return Scrubber(std::move(echoes));
}

Outbound::Call::Call(const Outbound& outbound, const Errand& errand)
    : outbound_(outbound), record_(outbound.audit_, errand.owner, {.type = "call"}) {
  if (!errand.secret.empty()) record_->secrets = {errand.secret};
  if (errand.chooser) record_->machine = errand.chooser->machine;
}

Task<> Outbound::Call::send(const Errand& errand, http::ClientRequest request) {
  const auto decision = outbound_.judge(errand, request.method);
  const auto url = http::parse_url(errand.url).value();
  const auto destination = destination_of(errand.url);
  record_->host = destination.host;
  record_->port = destination.port;
  record_->method = request.method;
  if (!errand.has_secret_path) record_->path = printable(http::unescape(url.prefix), 200);
  record_->rule = decision.rule;
  if (decision.verdict != Verdict::allow) throw Error(ErrorKind::forbidden, decision.reason);
  scrubber_.emplace(outbound_.scrubber_for(errand, destination));

  connection_ = {{}, errand.owner, (url.tls ? "https://" : "http://") + url.authority, decision.route};
  if (auto idle = errand.is_repeatable ? outbound_.take_idle(connection_) : std::nullopt) {
    connection_ = std::move(*idle);
  } else {
    const auto use = url.tls ? Dialer::Use::https : Dialer::Use::raw;
    connection_.upstream = co_await outbound_.dialer_.dial(destination, decision.route, use);
  }
  record_->decision = "allowed";
  record_->sent = Bytes{std::ssize(request.body)};

  auto& headers = request.headers;
  if (!headers.find("User-Agent")) headers.add("User-Agent", "roost");
  if (!errand.is_repeatable) headers.add("Connection", "close");
  if (request.method != "GET") headers.add("Content-Length", std::to_string(request.body.size()));
  auto& stream = *connection_.upstream.stream;
  bool is_sent = false;
  const auto write = [&]() -> Task<> {
    try {
      co_await stream.write(fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\n{}\r\n{}", request.method, url.target(),
                                        url.authority, headers.serialize(), request.body));
      is_sent = true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a server that stopped reading has most likely said why
    }
    co_await forever();
  };
  reader_.emplace(stream, http::Direction::responses);
  const auto receive = [&]() -> Task<> { head_ = co_await reader_->read_response(request.method); };
  co_await race(write(), receive());
  record_->status = head_.status;
  is_kept_ = errand.is_repeatable && is_sent && head_.keep_alive;
}

Task<std::size_t> Outbound::Call::read(std::span<char> into) {
  if (!reader_) co_return 0;
  const auto size = co_await reader_->read(into);
  record_->received.count += static_cast<std::int64_t>(size);
  if (is_kept_ && reader_->is_body_done() && reader_->take_rest().empty()) {
    reader_.reset();
    connection_.idle_since = Clock::now();
    outbound_.idle_.push_back(std::move(connection_));
  }
  co_return size;
}

}  // namespace roost::gateway
