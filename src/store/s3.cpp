#include "store/s3.hpp"

#include <unistd.h>

#include "base/digest.hpp"

namespace roost::store {
namespace {

constexpr Duration patience = 30s;

/// A transfer may take any time, so long as it moves.
class Paced final : public ByteStream {
 public:
  explicit Paced(std::unique_ptr<ByteStream> stream) : stream_(std::move(stream)) {}

  Task<std::size_t> read(std::span<char> into) override {
    std::size_t size = 0;
    const auto receive = [&]() -> Task<> { size = co_await stream_->read(into); };
    moved_ = Clock::now();
    co_await race(receive(), until_stalled());
    co_return size;
  }

  Task<> write(std::string_view bytes) override {
    co_await stream_->write(bytes);
    moved_ = Clock::now();
  }

  void close_write() override { stream_->close_write(); }

 private:
  Task<> until_stalled() const {
    while (Clock::now() < moved_ + patience) co_await sleep_for(patience / 4);
    fail(ErrorKind::timeout, "it was silent for {}", to_string(patience));
  }

  std::unique_ptr<ByteStream> stream_;
  Clock::time_point moved_;
};

Task<std::unique_ptr<http::ClientResponse>> send(const S3Account& account, http::BaseUrl server,
                                                 http::ClientRequest request) {
  auto connection = std::make_unique<Paced>(co_await account.connect(server));
  co_return co_await http::ClientResponse::exchange(std::move(connection), server, std::move(request));
}

std::string policy_for(const S3Account& account, const std::string& folder) {
  const auto prefix = account.prefix + folder;
  const auto bucket = "arn:aws:s3:::" + account.bucket;
  const JsonObject objects{{"Effect", "Allow"},
                           {"Action", {"s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"}},
                           {"Resource", fmt::format("{}/{}/*", bucket, prefix)}};
  const JsonObject below{{"s3:prefix", boost::json::array{Json(prefix), Json(prefix + "/*")}}};
  const JsonObject listing{{"Effect", "Allow"},
                           {"Action", "s3:ListBucket"},
                           {"Resource", bucket},
                           {"Condition", JsonObject{{"StringLike", below}}}};
  return json_text(JsonObject{{"Version", "2012-10-17"}, {"Statement", boost::json::array{objects, listing}}});
}

/// A dot in the bucket's name would not fit AWS's certificate.
http::BaseUrl server_of(const S3Account& account) {
  if (account.endpoint) {
    auto server = http::parse_base_url(*account.endpoint);
    server.prefix += "/" + account.bucket;
    return server;
  }
  return http::parse_base_url(account.bucket.find('.') == std::string::npos
                                  ? fmt::format("https://{}.s3.{}.amazonaws.com", account.bucket, account.region)
                                  : fmt::format("https://s3.{}.amazonaws.com/{}", account.region, account.bucket));
}

class S3Bucket final : public Bucket {
 public:
  S3Bucket(S3Account account, std::string folder)
      : account_(std::move(account)), folder_(std::move(folder)), prefix_(account_.prefix + folder_ + "/") {}

  std::string location() const override {
    return fmt::format("s3://{}/{}{}", account_.bucket, account_.prefix, folder_);
  }

  Task<std::vector<Listing>> list() override {
    std::vector<Listing> all;
    for (http::Query query{{"list-type", "2"}, {"prefix", prefix_}};;) {
      const auto response = co_await call({.target = http::with_query("/", query)}, {200});
      const auto xml = co_await read_all(*response, mebibytes(16));
      for (std::size_t at = 0; (at = xml.find("<Contents>", at)) != std::string::npos; ++at) {
        const auto item = std::string_view(xml).substr(at);
        const auto key = http::xml_element(item, "Key");
        if (key.starts_with(prefix_))
          all.push_back({key.substr(prefix_.size()),
                         parse_time(http::xml_element(item, "LastModified").substr(0, 19) + ".000Z")});
      }
      if (http::xml_element(xml, "IsTruncated") != "true") co_return all;
      query["continuation-token"] = http::xml_element(xml, "NextContinuationToken");
    }
  }

  Task<> get(std::string key, const Fd& file) override {
    const auto response = co_await call({.target = target_of(key)}, {200, 404});
    if (response->head().status == 404) fail(ErrorKind::not_found, "{}/{} is gone", location(), key);
    FileStream sink(file.duplicate());
    co_await copy(*response, sink);
  }

  Task<> put(std::string key, const Fd& file) override {
    FileStream source(file.duplicate());
    http::ClientRequest request{.method = "PUT", .target = target_of(key), .upload = &source};
    request.upload_size = Bytes{::lseek(file.get(), 0, SEEK_END)};
    request.headers.add("X-Amz-Content-Sha256",
                        co_await offload([&] { return sha256_of_file(fmt::format("/proc/self/fd/{}", file.get())); }));
    ::lseek(file.get(), 0, SEEK_SET);
    co_await call(std::move(request), {200});
  }

  Task<bool> put_if_absent(std::string key, std::string bytes) override {
    http::ClientRequest request{.method = "PUT", .target = target_of(key), .body = std::move(bytes)};
    request.headers.add("If-None-Match", "*");
    co_return (co_await call(std::move(request), {200, 409, 412}))->head().status == 200;
  }

  Task<> remove(std::string key) override {
    co_await call({.method = "DELETE", .target = target_of(key)}, {200, 204, 404});
  }

 private:
  std::string target_of(const std::string& key) const {
    std::string target;
    for (const auto& name : split(prefix_ + key, '/')) target += "/" + http::escape(name);
    return target;
  }

  Task<http::AwsKey> key() {
    if (!account_.role) co_return account_.key;
    if (Clock::now() >= renew_at_) {
      const auto granted = co_await credentials_for(account_, folder_);
      granted_ = {granted.access_key_id, granted.secret_access_key, granted.session_token};
      renew_at_ = Clock::now() + 30min;
    }
    co_return granted_;
  }

  Task<std::unique_ptr<http::ClientResponse>> call(http::ClientRequest request, std::vector<int> expected) {
    const auto server = server_of(account_);
    if (request.upload == nullptr) request.headers.add("X-Amz-Content-Sha256", sha256(request.body));
    http::sign_for_aws(request, server, co_await key(), {account_.region, "s3"}, now());
    auto response = co_await send(account_, server, std::move(request));
    const int status = response->head().status;
    if (std::ranges::count(expected, status) > 0) co_return response;
    renew_at_ = {};
    fail(ErrorKind::unavailable, "S3 answered {} {}", status,
         printable(http::xml_element(co_await read_all(*response, mebibytes(1)), "Code"), 60));
  }

  S3Account account_;
  std::string folder_;
  std::string prefix_;
  http::AwsKey granted_;
  Clock::time_point renew_at_;
};

}  // namespace

std::unique_ptr<Bucket> open_s3_bucket(S3Account account, const std::string& folder) {
  return std::make_unique<S3Bucket>(std::move(account), folder);
}

Task<http::AwsCredentials> credentials_for(S3Account account, std::string folder) {
  if (!account.role) fail(ErrorKind::conflict, "the server has no s3_role to make credentials with");
  const auto server = http::parse_base_url(account.sts_endpoint.value_or(
      account.endpoint.value_or(fmt::format("https://sts.{}.amazonaws.com", account.region))));
  auto request = http::assume_role_request(*account.role, "roost-" + replace_all(folder, "/", "-"), 1h,
                                           policy_for(account, folder));
  request.target = "/";
  http::sign_for_aws(request, server, account.key, {account.region, "sts"}, now());
  const auto response = co_await send(account, server, std::move(request));
  co_return http::assumed_role(response->head().status, co_await read_all(*response, mebibytes(1)), *account.role);
}

}  // namespace roost::store
