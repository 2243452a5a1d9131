#include "fleet/nomad.hpp"

#include "http/client.hpp"

namespace roost::fleet {
namespace {

constexpr std::string_view socket_scheme = "unix:";

Task<std::unique_ptr<http::ClientResponse>> ask(const std::string& address, http::ClientRequest request) {
  if (!address.starts_with(socket_scheme))
    return http::ClientResponse::fetch(http::parse_base_url(address), std::move(request));
  auto socket = std::make_unique<FdStream>(connect_unix(address.substr(socket_scheme.size())));
  return http::ClientResponse::exchange(std::move(socket), http::parse_base_url("http://localhost"),
                                        std::move(request));
}

Task<std::set<std::string>> read_registry(const NomadSettings& nomad) {
  http::ClientRequest request{.target = http::with_query("/v1/service/" + http::escape(nomad.nomad_service),
                                                         {{"namespace", nomad.nomad_namespace}})};
  if (!nomad.nomad_token.empty()) request.headers.add("X-Nomad-Token", nomad.nomad_token);
  const auto response = co_await ask(nomad.nomad_address, std::move(request));
  const auto body = co_await read_all(*response, mebibytes(16));
  if (response->head().status != 200)
    fail(ErrorKind::unavailable, "Nomad answered {} {}", response->head().status, printable(trim(body), 200));

  std::set<std::string> addresses;
  for (auto& entry : decode<std::vector<std::map<std::string, Json>>>(body)) {
    const auto port = static_cast<std::uint16_t>(from_json<int>(entry["Port"]));
    addresses.insert(to_string(http::Address{from_json<std::string>(entry["Address"]), port}));
  }
  co_return addresses;
}

}  // namespace

Task<std::set<std::string>> find_workers(const NomadSettings& nomad) {
  return within(10s, "asking Nomad", read_registry(nomad));
}

}  // namespace roost::fleet
