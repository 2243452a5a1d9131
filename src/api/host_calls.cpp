#include "api/routes.hpp"

namespace roost::api {

Task<> serve_host_calls(gateway::Gateway& gateway, const machine::Origin& origin, std::unique_ptr<ByteStream> stream) {
  const http::Handler handler = [&](http::Request& request) -> Task<http::Response> {
    const auto& path = request.target().segments;
    if (request.head().method == "GET" && path.size() == 3 && path[0] == "credentials" && path[1] == "aws") {
      co_return http::json_response(co_await gateway.aws_roles().hand_to(origin, path[2]));
    }
    fail(ErrorKind::not_found, "the host has no such service");
  };
  co_await http::serve_connection(*stream, handler);
}

}  // namespace roost::api
