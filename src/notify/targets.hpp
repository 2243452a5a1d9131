#pragma once

// The places where a person can be told something, and the request that each takes.

#include "http/client.hpp"
#include "notify/web_push.hpp"

namespace roost::notify {

/// It is also what the app's service worker gets.
struct Notice {
  std::string title;
  std::string text;
  std::optional<SessionId> session;
  std::optional<ApprovalId> approval;
  std::int64_t seq = 0;  ///< Of the event that it tells of.
};
BOOST_DESCRIBE_STRUCT(Notice, (), (title, text, session, approval, seq))

BOOST_DEFINE_ENUM_CLASS(Way, push, ntfy)

struct PushKeys {
  std::string p256dh;
  std::string auth;
};
BOOST_DESCRIBE_STRUCT(PushKeys, (), (p256dh, auth))

struct TargetRequest {
  Way way = Way::ntfy;
  std::string url;    ///< A push subscription's endpoint, or a topic's address.
  PushKeys keys;      ///< For push.
  std::string token;  ///< For ntfy, if the topic needs one.
};
BOOST_DESCRIBE_STRUCT(TargetRequest, (), (way, url, keys, token))

/// Who the notices are from.
struct Sender {
  KeyPair key;
  std::string app_url;
};

struct Post {
  std::string url;
  http::ClientRequest request{"POST"};
};

/// Throws `invalid` for a target that cannot be posted to.
Post compose(const TargetRequest& target, const Notice& notice, const Sender& sender);

}  // namespace roost::notify
