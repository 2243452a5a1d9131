#pragma once

#include "http/client.hpp"

namespace roost::http {

struct AwsKey {
  std::string id;
  std::string secret;
  std::string session_token;  ///< Of a short-lived one.
};

struct AwsScope {
  std::string region;
  std::string service;
};

/// Adds the headers of AWS Signature Version 4. It signs the host, the body and the headers that are there. The path
/// must be encoded as it is signed, and the body must be in `request.body`, or its hash in X-Amz-Content-Sha256.
void sign_for_aws(ClientRequest& request, const BaseUrl& server, const AwsKey& key, const AwsScope& scope, Time time);

struct AwsCredentials {
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;
  std::string expiration;
};
BOOST_DESCRIBE_STRUCT(AwsCredentials, (), (access_key_id, secret_access_key, session_token, expiration))

/// For STS, with no target or signature yet. `session` shows in the cloud's own logs.
ClientRequest assume_role_request(const std::string& role, const std::string& session, Duration duration,
                                  const std::string& policy);

/// From its answer. Throws `forbidden` or `unavailable`, naming the role as `name`.
AwsCredentials assumed_role(int status, std::string_view body, std::string_view name);

/// The text of the first element of that name, in one of AWS's flat replies.
std::string xml_element(std::string_view xml, std::string_view name);

}  // namespace roost::http
