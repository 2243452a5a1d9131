#pragma once

#include "http/client.hpp"

namespace roost::http {

struct AwsKey {
  std::string id;
  std::string secret;
};

struct AwsScope {
  std::string region;
  std::string service;
};

/// Adds the headers of AWS Signature Version 4. It signs the host, the body and the headers that are there. The path
/// must be encoded as it is signed, and the body must be in `request.body`.
void sign_for_aws(ClientRequest& request, const BaseUrl& server, const AwsKey& key, const AwsScope& scope, Time time);

}  // namespace roost::http
