#pragma once

#include "http/sigv4.hpp"
#include "store/bucket.hpp"

namespace roost::store {

struct S3Account {
  std::string bucket;
  std::string prefix;  ///< Empty, or with a slash at its end.
  std::string region;
  std::optional<std::string> endpoint;  ///< Without it, AWS.
  http::AwsKey key;
  std::optional<std::string> role;
  std::optional<std::string> sts_endpoint;

  std::function<Task<std::unique_ptr<ByteStream>>(http::BaseUrl)> connect;
};

/// With a role, it works with credentials that reach this folder and no other.
std::unique_ptr<Bucket> open_s3_bucket(S3Account account, const std::string& folder);

/// Those credentials, for an hour. Throws `conflict` if the account has no role.
Task<http::AwsCredentials> credentials_for(S3Account account, std::string folder);

}  // namespace roost::store
