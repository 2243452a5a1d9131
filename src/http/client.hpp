#pragma once

#include "http/reader.hpp"
#include "http/url.hpp"

namespace roost::http {

struct ClientRequest {
  std::string method = "GET";
  std::string target;
  Headers headers;
  std::string body;

  /// If set, it gives the body instead.
  ByteSource* upload = nullptr;
  std::optional<Bytes> upload_size;  ///< For a server that takes no chunks.
};

/// A response whose body is still on its way. As a source, it gives that body.
class ClientResponse final : public ByteSource {
 public:
  /// Makes one request, on a connection of its own.
  static Task<std::unique_ptr<ClientResponse>> fetch(BaseUrl server, ClientRequest request);

  /// The same, on a connection that the caller made.
  static Task<std::unique_ptr<ClientResponse>> exchange(std::unique_ptr<ByteStream> connection, BaseUrl server,
                                                        ClientRequest request);

  explicit ClientResponse(std::unique_ptr<ByteStream> connection);

  const Head& head() const { return head_; }
  Task<std::size_t> read(std::span<char> into) override { return reader_.read(into); }

 private:
  Task<> send(const BaseUrl& server, const ClientRequest& request);
  Task<> receive_head(std::string_view method);

  std::unique_ptr<ByteStream> connection_;
  Reader reader_;
  Head head_;
};

}  // namespace roost::http
