#pragma once

#include "gateway/passage.hpp"
#include "http/reader.hpp"

namespace roost::gateway {

/// The two ends of an HTTP connection through the gateway.
struct Ends {
  ByteStream& client;
  http::Reader& requests;
  bool is_tls = false;

  // Kept from one request to the next, if the server lets us.
  Upstream upstream;
  Route route;
  std::unique_ptr<http::Reader> replies;

  void drop_server() {
    replies.reset();
    upstream = {};
  }
};

/// One request and its reply. Each is parsed, and written anew, so the server cannot see another message than the one
/// that was judged. A request is never sent twice.
class Exchange {
 public:
  Exchange(Passage& passage, Ends& ends, http::Head request, identity::AuditEntry& entry);

  /// Returns whether the client's connection can take another request.
  Task<bool> run();

  /// After a failure: whether it is too late to tell the client in HTTP.
  bool has_answered() const { return has_answered_; }

 private:
  std::string upgrade_to_offer() const;
  void require_sound_head() const;
  Task<> begin_body();
  bool is_limited_push() const;
  Task<bool> check_push();
  void require_own_key() const;
  Task<> connect();
  std::string request_head();
  Task<> send_request();
  Task<> finish_request();
  Task<> take_reply();
  Task<> until_client_leaves();
  Task<> join_upgraded(http::Head reply);
  bool is_cargo_configuration() const;
  bool is_inference() const;
  Task<> tell_model_error(int status) const;
  void learn_from(const http::Head& reply);

  Passage& passage_;
  Ends& ends_;
  identity::AuditEntry& entry_;
  http::Head request_;
  RequestLine line_;
  Decision decision_;
  std::optional<ModelGrant> model_;  ///< If that is what allows it.
  std::shared_ptr<void> call_;       ///< While it is one to a model.
  Injection injection_;
  std::string upgrade_;     ///< The protocol that the server may switch to, if any.
  std::string body_start_;  ///< What was read of the body before any of it is sent.
  bool is_reused_ = false;
  bool is_sent_ = false;
  bool has_answered_ = false;
  bool keeps_client_ = false;
  bool keeps_server_ = false;
  std::optional<http::Head> switched_;  ///< The reply that switched to it.
};

}  // namespace roost::gateway
