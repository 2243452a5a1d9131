#include "gateway/connection.hpp"

#include "gateway/exchange.hpp"
#include "gateway/opening.hpp"
#include "gateway/reply.hpp"
#include "gateway/tunnel.hpp"

namespace roost::gateway {
namespace {

/// How long a client has to speak before its server is asked whether it speaks first, as SMTP's and MySQL's do.
constexpr Duration head_start = 50ms;

/// How long a client that must speak first has for that, on an emulated machine too.
constexpr Duration speaking_patience = 30s;

class Connection {
 public:
  Connection(Passage& passage, std::unique_ptr<ByteStream> stream)
      : passage_(passage), lookahead_(new Lookahead(std::move(stream))), client_(lookahead_) {}

  Task<> run() {
    if (co_await open()) co_await relay_http();
    if (tls_ != nullptr) co_await tls_->send_goodbye();
    // Closing with unread input would reset the connection, and the client might never see our last words.
    client_->close_write();
    co_await race(drain(*client_), sleep_for(5s));
  }

 private:
  /// Sees a tunnel or a refusal to its end. Returns true if requests are to be judged one by one instead.
  Task<bool> open() {
    std::optional<Error> failure;
    try {
      co_await race(decide(), until_client_gives_up());
      if (has_given_up_) co_return false;
      if (!co_await choose_tunnel()) co_return true;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::disconnected) throw;
      failure = error;
    }
    if (failure) {
      const auto text = co_await passage_.report(*failure, *record_);
      record_.finish();
      co_await explain(*failure, text);
    } else {
      co_await run_tunnel(passage_, *client_, *upstream_.stream, *record_);
      record_.finish();
    }
    co_return false;
  }

  Task<> decide() { decision_ = co_await passage_.decide(nullptr, *record_); }

  /// From here on it is recorded, even if no byte ever passes.
  Task<> dial() {
    passage_.require_still_allowed(nullptr, decision_, *record_);
    record_->decision = "allowed";
    upstream_ = co_await passage_.services.dialer.dial(passage_.destination, decision_.route, Dialer::Use::raw);
  }

  /// So that an answer which comes after that is known to be late.
  Task<> until_client_gives_up() {
    co_await sleep_for(250ms);
    while (lookahead_->seen().size() < (64 << 10)) {
      if (co_await lookahead_->look_further()) continue;
      // Other protocols may well end their input before they have a reply.
      has_given_up_ = recognize(lookahead_->seen()).value_or(Opening{Protocol::http}).protocol != Protocol::other;
      if (has_given_up_) co_return;
      break;
    }
    co_await forever();
  }

  Task<> until_client_speaks() {
    if (lookahead_->seen().empty()) co_await lookahead_->look_further();
  }

  /// Once the client has spoken.
  Task<Opening> read_opening() {
    std::optional<Opening> opening;
    const auto read = [&]() -> Task<> {
      while (!(opening = recognize(lookahead_->seen())) && co_await lookahead_->look_further()) {
      }
    };
    const bool may_be_tls = lookahead_->seen().starts_with('\x16');
    if (!lookahead_->seen().empty()) co_await race(read(), sleep_for(may_be_tls ? speaking_patience : 1s));
    // Or a hello that came slowly enough would pass with its name unread.
    if (!opening && may_be_tls) fail(ErrorKind::invalid, "the TLS hello did not arrive whole");
    co_return opening.value_or(Opening{});
  }

  /// Finds out what the client speaks. Returns true, with the server dialled, if its bytes are to pass untouched.
  Task<bool> choose_tunnel() {
    const auto& services = passage_.services;
    const auto& destination = passage_.destination;
    const bool is_limited = decision_.verdict == Verdict::by_request;
    // Whatever is sent to port 80, its server takes it for HTTP.
    if (destination.port == 80) co_return false;

    co_await race(until_client_speaks(), sleep_for(is_limited ? speaking_patience : head_start));
    if (lookahead_->seen().empty() && !is_limited) {
      co_await dial();
      auto server = std::make_unique<Lookahead>(std::move(upstream_.stream));
      const auto until_server_speaks = [&]() -> Task<> { co_await server->look_further(); };
      co_await race(until_client_speaks(), until_server_speaks());
      upstream_.stream = std::move(server);
    }

    const auto opening = co_await read_opening();
    if (opening.server_name) passage_.require_same_host(*opening.server_name, "TLS server name");
    if (opening.protocol == Protocol::http) co_return false;
    const bool has_secrets = !services.credentials.bound_to(passage_.origin.owner, destination).empty();
    if (opening.protocol == Protocol::tls && (is_limited || has_secrets)) {
      if (upstream_.stream) upstream_ = co_await services.dialer.secure(std::move(upstream_), destination.host);
      co_await intercept(destination.host);
      co_return false;
    }
    if (is_limited) {
      fail(ErrorKind::forbidden,
           "{} allows only some HTTP requests, and this is not HTTP; `roost egress allow {}` allows all",
           decision_.rule, to_string(destination));
    }
    if (!upstream_.stream) co_await dial();
    passage_.require_still_allowed(nullptr, decision_, *record_);
    co_return true;
  }

  Task<> intercept(std::string host) {
    lookahead_ = nullptr;
    try {
      auto stream = co_await passage_.services.authority.accept(std::move(client_), host);
      tls_ = stream.get();
      client_ = std::move(stream);
    } catch (const Error& error) {
      fail(ErrorKind::disconnected, "the client broke off TLS: {}", error.what());
    }
  }

  /// In the client's own protocol, as far as that can be told.
  Task<> explain(Error error, std::string text) {
    const auto port = passage_.destination.port;
    co_await race(until_client_speaks(), sleep_for(port == 80 || port == 443 ? speaking_patience : 1s));
    const auto opening = co_await read_opening();
    if (opening.protocol == Protocol::other) co_return co_await client_->write(text + "\r\n");
    if (opening.protocol == Protocol::tls) {
      co_await intercept(http::normalize_host(opening.server_name.value_or("")).value_or(passage_.destination.host));
    }
    // Some clients drop an answer that comes before their request has gone.
    http::Reader requests(*client_, http::Direction::requests);
    const auto head = co_await within(speaking_patience, "the request", requests.read_head());
    if (head) co_await client_->write(refusal_text(error, text, head->method != "HEAD"));
  }

  Task<> relay_http() {
    http::Reader requests(*client_, http::Direction::requests);
    Ends ends{*client_, requests, tls_ != nullptr, std::move(upstream_), decision_.route};
    while (co_await relay_request(ends)) {
    }
  }

  /// Returns whether the connection can take another.
  Task<bool> relay_request(Ends& ends) {
    std::optional<Error> failure;
    std::optional<http::Head> head;
    try {
      head = co_await ends.requests.read_head();
      if (!head) co_return false;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::disconnected) throw;
      failure = error;
    }

    // The records of its requests stand for the connection's.
    record_.discard();
    const auto record = passage_.begin_record();
    if (head) {
      Exchange exchange(passage_, ends, std::move(*head), *record);
      try {
        co_return co_await exchange.run();
      } catch (const Error& error) {
        record->detail = error.what();
        // It is reset, so that the client cannot take what it has for the whole.
        if (exchange.has_answered()) throw Error(ErrorKind::disconnected, error.what());
        failure = error;
      }
    }
    co_await client_->write(
        refusal_text(*failure, co_await passage_.report(*failure, *record), record->method != "HEAD"));
    co_return false;
  }

  Passage& passage_;
  identity::AuditLog::Draft record_ = passage_.begin_record();
  Lookahead* lookahead_;  ///< The client, until TLS takes it over.
  std::unique_ptr<ByteStream> client_;
  http::TlsStream* tls_ = nullptr;
  Upstream upstream_;
  Decision decision_;
  bool has_given_up_ = false;
};

}  // namespace

Task<> serve_connection(const Services& services, const machine::Origin& origin, wire::Egress wanted,
                        std::unique_ptr<ByteStream> stream) {
  const auto host = http::normalize_host(wanted.host);
  if (!host || wanted.port < 1 || wanted.port > 65535) fail(ErrorKind::invalid, "that is not a host and a port");
  Passage passage(services, origin, {*host, static_cast<std::uint16_t>(wanted.port)});
  co_await Connection(passage, std::move(stream)).run();
}

}  // namespace roost::gateway
