#pragma once

#include "gateway/gateway.hpp"

namespace roost::project::github {

/// Whose calls these are, and where they go.
struct Access {
  UserId owner;
  std::string api;  ///< With no slash at its end.
  identity::Secrets::Held secret;
  bool reaches_private = false;
};

/// Where the REST API is, for a URL on github.com or on GitHub Enterprise.
std::string api_of(const http::Url& site);

/// GitHub's REST API. It repeats no download that an ETag can spare, and makes no call while a token is rate limited.
///
/// A refusal is thrown: `busy` for a rate limit, `forbidden`, `not_found`, `conflict` for what GitHub calls
/// unprocessable, and otherwise `unavailable`. A path follows Access::api.
class Client {
 public:
  struct Page {
    boost::json::array items;
    std::optional<std::string> next;  ///< A path.
  };

  explicit Client(gateway::Gateway& gateway) : gateway_(gateway) {}

  Task<Json> get(Access access, std::string path);
  Task<Json> post(Access access, std::string path, Json body);

  /// For a list that is inside an object, `field` names it.
  Task<Page> page(Access access, std::string path, http::Query query, std::string field = "");

  /// The first 3,000 items.
  Task<boost::json::array> list(Access access, std::string path, std::string field = "");

  /// For a path that redirects to a file on another host, which does not get the token.
  Task<std::string> download(Access access, std::string path);

 private:
  struct Reply {
    int status = 0;
    http::Headers headers;
    std::string body;
  };

  struct Pause {
    Time until;
    int refusals = 0;  ///< In a row.
  };

  Task<Page> page_at(const Access& access, const std::string& path, const std::string& field);
  Task<Reply> call(const Access& access, std::string path, http::ClientRequest request);
  Task<Reply> call_once(const Access& access, const std::string& path, http::ClientRequest request);
  Task<Reply> send(gateway::Errand errand, http::ClientRequest request) const;
  void heed_limits(const std::string& token_hash, const Reply& reply);
  void require_no_pause(const std::string& token_hash) const;
  void keep(const std::string& key, const Reply& reply);

  gateway::Gateway& gateway_;
  std::map<std::string, Pause> pauses_;
  std::map<std::string, Reply> kept_;
  std::size_t kept_size_ = 0;
};

}  // namespace roost::project::github
