#include "gateway/exchange.hpp"

#include "gateway/counted.hpp"
#include "gateway/reply.hpp"
#include "gateway/websocket.hpp"

namespace roost::gateway {
namespace {

/// A body this small goes in one write with its head.
constexpr Bytes small_body{16 << 10};

}  // namespace

Exchange::Exchange(Passage& passage, Ends& ends, http::Head request, identity::AuditEntry& entry)
    : passage_(passage), ends_(ends), entry_(entry), request_(std::move(request)) {
  upgrade_ = upgrade_to_offer();
  const auto path = std::string_view(request_.target).substr(0, request_.target.find('?'));
  line_ = {request_.method, http::unescape(path), !upgrade_.empty() || !ends_.requests.is_body_done()};
  entry_.method = printable(line_.method, 20);
  entry_.path = printable(path, 200);
}

/// The gateway can search only a WebSocket for secrets, and HTTP/2 would carry further requests past it.
std::string Exchange::upgrade_to_offer() const {
  const auto wanted = request_.headers.tokens("Upgrade");
  if (wanted.size() != 1 || wanted[0].starts_with("h2")) return {};
  const bool is_watched = passage_.is_limited() ||
                          !passage_.services.credentials.bound_to(passage_.origin.owner, passage_.destination).empty();
  return wanted[0] == "websocket" || !is_watched ? request_.headers.find("Upgrade").value() : "";
}

Task<bool> Exchange::run() {
  require_sound_head();
  decision_ = co_await passage_.decide(&line_, entry_);
  co_await begin_body();
  if (!co_await check_push()) co_return false;
  if (is_inference()) {
    call_ = passage_.services.ledger.note_call(passage_.origin.machine);
    co_await passage_.services.ledger.admit({passage_.origin.owner, passage_.origin.machine});
  }
  passage_.require_still_allowed(&line_, decision_, entry_);
  entry_.decision = "allowed";
  const auto& services = passage_.services;
  if (const auto* model = services.policies.model_of(passage_.origin.machine); model != nullptr && decision_.is_model) {
    model_ = *model;
  }
  co_await connect();

  // Last, so that a secret which was revoked while we waited is not sent.
  remove_hop_by_hop(request_.headers);
  const auto* repository = services.policies.repository_of(passage_.origin.machine);
  const bool is_vouched = decision_.is_repository && repository != nullptr && repository->vouches_for(line_);
  if (is_vouched) services.stand_ins.authorize(request_.headers, passage_.origin, *repository);
  injection_ =
      co_await services.stand_ins.inject(request_.headers, passage_.origin, passage_.destination, ends_.is_tls);
  require_own_key();
  passage_.require_still_allowed(&line_, decision_, entry_);
  for (const auto& secret : injection_.used) {
    // No machine is given this stand-in, but a reply that echoes the token would show it.
    if (secret->info.kind == identity::SecretKind::github && !is_vouched)
      fail(ErrorKind::forbidden, "the secret {} is for the session's repository alone", secret->info.name);
    if (secret->info.kind == identity::SecretKind::shared && (!model_ || model_->secret != secret->info.name))
      fail(ErrorKind::forbidden, "the key of a shared model is for that model's requests alone");
    if (std::ranges::count(entry_.secrets, secret->info.name) == 0) entry_.secrets.push_back(secret->info.name);
  }

  co_await send_request();
  // A reply may come before the request is all sent.
  co_await race(take_reply(), finish_request());
  if (switched_) co_await race(join_upgraded(std::move(*switched_)), passage_.until_forbidden(&line_));
  if (!keeps_server_ || !is_sent_) ends_.drop_server();
  co_return keeps_client_&& ends_.requests.is_body_done();
}

void Exchange::require_sound_head() const {
  if (!request_.target.starts_with('/') && request_.target != "*") {
    fail(ErrorKind::invalid, "it was used as a proxy; a machine needs no proxy setting");
  }
  // A server may act on these in place of the method or path that is judged.
  for (const char* name :
       {"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override", "X-Original-URL", "X-Rewrite-URL"}) {
    if (request_.headers.find(name) && passage_.is_limited()) {
      fail(ErrorKind::forbidden, "its header {} could get round the rules on methods and paths", name);
    }
  }
  const auto hosts = request_.headers.count("Host");
  if (hosts > 1 || (hosts == 0 && request_.is_http_1_1))
    fail(ErrorKind::invalid, "a request must have one Host header");
  if (hosts == 0) return;
  const auto host = HostPattern::parse(*request_.headers.find("Host"));
  passage_.require_same_host(host.host, "Host header");
  if (host.port.value_or(passage_.destination.port) != passage_.destination.port) {
    fail(ErrorKind::forbidden, "its Host header names another port than the one that it connected to");
  }
}

/// A body that is malformed from its start is refused before the server sees any of the request.
Task<> Exchange::begin_body() {
  if (ends_.requests.is_body_done()) co_return;
  if (request_.headers.tokens("Expect") == std::vector<std::string>{"100-continue"}) {
    co_await ends_.client.write("HTTP/1.1 100 Continue\r\n\r\n");
  }
  if (is_limited_push()) co_return;
  body_start_.resize(std::min(small_body, request_.content_length.value_or(small_body)).count);
  body_start_.resize(co_await ends_.requests.read(body_start_));
}

bool Exchange::is_limited_push() const {
  return passage_.services.policies.repository_of(passage_.origin.machine) != nullptr &&
         is_push(line_, request_.headers);
}

/// False if it was refused, and git has been told.
Task<bool> Exchange::check_push() {
  if (!is_limited_push()) co_return true;
  if (request_.headers.find("Content-Encoding")) fail(ErrorKind::invalid, "a push may not be compressed as a whole");
  const auto push = co_await read_push(ends_.requests);
  body_start_ = push.bytes;
  if (!push.updates.empty()) entry_.detail = printable("push " + push.describe(), 600);
  std::optional<Error> refusal;
  try {
    co_await passage_.permit(push, line_, decision_.is_repository, entry_);
    co_return true;
  } catch (const Error& error) {
    refusal = error;
  }
  // Git shows the reason only if it comes in git's own form, after all of its pack.
  const auto body = push.rejection(co_await passage_.report(*refusal, entry_));
  co_await drain(ends_.requests);
  has_answered_ = true;
  co_await ends_.client.write(
      fmt::format("HTTP/1.1 200 OK\r\nContent-Type: application/x-git-receive-pack-result\r\nContent-Length: "
                  "{}\r\nConnection: close\r\n\r\n{}",
                  body.size(), body));
  co_return false;
}

/// With a stranger's key, the model's host would carry whatever the machine holds to that stranger's account.
void Exchange::require_own_key() const {
  if (!model_ || !model_->secret) return;
  const auto key = passage_.services.credentials.secrets().find(passage_.origin.owner, *model_->secret);
  for (const char* name : {"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key"}) {
    const auto value = request_.headers.find(name);
    if (!value || (key && request_.headers.count(name) == 1 && value->ends_with(key->contents.value))) continue;
    fail(ErrorKind::forbidden, "its header {} holds another key than that of the model {}", name, model_->name);
  }
}

Task<> Exchange::connect() {
  if (ends_.route != decision_.route || (ends_.replies && ends_.upstream.is_spoilt())) ends_.drop_server();
  is_reused_ = ends_.replies != nullptr;
  if (!ends_.upstream.stream) {
    const auto use = ends_.is_tls ? Dialer::Use::https : Dialer::Use::http;
    ends_.upstream = co_await passage_.services.dialer.dial(model_ ? model_->served_at() : passage_.destination,
                                                            decision_.route, use);
    ends_.route = decision_.route;
  }
  if (!ends_.replies)
    ends_.replies = std::make_unique<http::Reader>(*ends_.upstream.stream, http::Direction::responses);
}

std::string Exchange::request_head() {
  auto& headers = request_.headers;
  headers.remove("Expect");
  if (!headers.find("Host")) headers.add("Host", to_string(passage_.destination));
  if (model_) headers.set("Host", http::parse_url(model_->url)->authority);
  if (request_.is_chunked) headers.add("Transfer-Encoding", "chunked");
  if (request_.content_length) headers.set("Content-Length", std::to_string(request_.content_length->count));
  if (ends_.is_tls || !injection_.echoes.empty() || is_cargo_configuration() || is_inference())
    headers.set("Accept-Encoding", "identity");
  if (!upgrade_.empty()) {
    headers.add("Connection", "Upgrade");
    headers.add("Upgrade", upgrade_);
    if (!injection_.echoes.empty()) headers.remove("Sec-WebSocket-Extensions");
  }
  const auto& for_proxy = ends_.upstream.for_proxy;
  const auto origin = for_proxy ? "http://" + *headers.find("Host") : "";
  return fmt::format("{} {}{} HTTP/1.1\r\n{}{}\r\n", request_.method, origin, request_.target, headers.serialize(),
                     for_proxy ? for_proxy->serialize() : "");
}

Task<> Exchange::send_request() {
  auto text = request_head();
  entry_.sent = Bytes{std::ssize(body_start_)};
  if (!request_.is_chunked) {
    text += body_start_;
  } else if (!body_start_.empty()) {
    text += fmt::format("{:x}\r\n{}\r\n", body_start_.size(), body_start_);
  }
  is_sent_ = ends_.requests.is_body_done();
  if (is_sent_ && request_.is_chunked) text += "0\r\n\r\n";
  co_await ends_.upstream.stream->write(text);
}

/// Sends the rest of the body, and then watches. It ends only by throwing.
Task<> Exchange::finish_request() {
  const auto send_rest = [&]() -> Task<> {
    auto& server = *ends_.upstream.stream;
    http::ChunkedSink chunks(server);
    Counted body(ends_.requests, entry_.sent, passage_.origin);
    ReadBuffer buffer;
    while (!is_sent_) {
      const auto bytes = co_await buffer.read(body);
      try {
        co_await (!request_.is_chunked ? server.write(bytes) : bytes.empty() ? chunks.finish() : chunks.write(bytes));
      } catch (const Error&) {
        break;
      }
      is_sent_ = request_.is_chunked ? bytes.empty() : ends_.requests.is_body_done();
    }
    // A server that stopped reading has most likely said why.
    co_await (is_sent_ ? until_client_leaves() : forever());
  };
  // Most replies come before it is worth watching for anything.
  if (is_sent_) co_await sleep_for(250ms);
  co_await race(send_rest(), passage_.until_forbidden(&line_));
}

/// A client that has closed looks the same as one that has only finished sending, until something is written to it.
Task<> Exchange::until_client_leaves() {
  co_await ends_.requests.until_closed();
  for (Bytes before{-1}; before != entry_.received; co_await sleep_for(10s)) before = entry_.received;
  has_answered_ = true;
  fail(ErrorKind::disconnected, "the client left");
}

Task<> Exchange::take_reply() {
  http::Head reply;
  try {
    reply = co_await ends_.replies->read_response(request_.method);
  } catch (const Error& error) {
    // The server closed an idle connection just as we used it. A client that sees the same knows whether to try again.
    has_answered_ = is_reused_ && error.kind() == ErrorKind::disconnected;
    throw Error(ErrorKind::unavailable, error.what());
  }
  entry_.status = reply.status;
  passage_.origin.note_activity();
  learn_from(reply);
  if (reply.status == 101) {
    if (upgrade_.empty()) fail(ErrorKind::unavailable, "the server switched protocols unasked");
    switched_ = std::move(reply);
    co_return;
  }

  const bool keeps_server = reply.keep_alive;
  Counted body(*ends_.replies, entry_.received, passage_.origin);
  std::optional<usage::Ledger::Tally> tally;
  if (is_inference() && reply.status == 200) {
    const auto& origin = passage_.origin;
    tally.emplace(passage_.services.ledger, usage::Payer{origin.owner, origin.machine}, model_ ? model_->name : "");
    // A token is about four bytes of a request, and a few dozen of a stream of events.
    if (model_ && model_->is_shared)
      tally->insist([this] { return usage::Reading{{entry_.sent.count / 4, entry_.received.count / 40}, model_->id}; });
  }
  if (model_ && is_inference() && reply.status >= 400) co_await tell_model_error(reply.status);
  // Or Claude Code tries the same key for three minutes.
  if (model_ && reply.status == 401) reply.headers.set("X-Should-Retry", "false");
  Reply relay(std::move(reply), !ends_.replies->is_body_done(), body, Scrubber(injection_.echoes),
              tally ? &tally->meter : nullptr);
  if (entry_.status == 200 && is_cargo_configuration()) {
    passage_.services.packages.note_cargo_configuration(co_await relay.read_whole());
  }
  co_await relay.prepare(request_.is_http_1_1, request_.keep_alive);
  has_answered_ = true;
  keeps_client_ = co_await relay.send(ends_.client);
  // Bytes beyond the reply would be taken for the next one.
  keeps_server_ = keeps_server && ends_.replies->take_rest().empty();
}

bool Exchange::is_cargo_configuration() const {
  return decision_.is_download && line_.method == "GET" &&
         passage_.services.packages.is_cargo_configuration(passage_.destination, line_.path);
}

bool Exchange::is_inference() const {
  return line_.method == "POST" && usage::is_inference_path(line_.path);
}

/// A harness may try again for minutes without a word.
Task<> Exchange::tell_model_error(int status) const {
  const auto text = fmt::format("the model {} answered {}{}", model_->name, status,
                                status == 401 ? "; `roost model add` replaces its key" : "");
  return passage_.services.sessions.tell_failure(passage_.origin.machine, "model.error",
                                                 {{"status", status}, {"retry_in", nullptr}}, text);
}

void Exchange::learn_from(const http::Head& reply) {
  const auto& services = passage_.services;
  if (reply.status == 401) {
    for (const auto& secret : injection_.used) services.credentials.note_rejection(secret);
  }
  if (decision_.is_download && reply.status / 100 == 3) {
    services.packages.note_redirection(passage_.origin.machine, reply.headers.find("Location").value_or(""));
  }
}

Task<> Exchange::join_upgraded(http::Head reply) {
  Scrubber scrubber(injection_.echoes);
  has_answered_ = true;
  co_await ends_.client.write(head_text(reply, scrubber));
  Lookahead server(std::move(ends_.upstream.stream), ends_.replies->take_rest());
  const auto send_up = [&]() -> Task<> {
    co_await server.write(ends_.requests.take_rest());
    Counted frames(ends_.client, entry_.sent, passage_.origin);
    co_await copy(frames, server);
    server.close_write();
    co_await sleep_for(10s);
  };
  Counted frames(server, entry_.received, passage_.origin);
  co_await race(scrubber.has_work() ? scrub_frames(frames, ends_.client, scrubber) : copy(frames, ends_.client),
                send_up());
}

}  // namespace roost::gateway
