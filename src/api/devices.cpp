#include <qrencode.h>

#include "api/app_routes.hpp"
#include "api/paging.hpp"

namespace roost::api {
namespace {

struct PairRequest {
  std::string code;
  std::string name = "A browser";
};
BOOST_DESCRIBE_STRUCT(PairRequest, (), (code, name))

struct OwnDevice {
  DeviceId id;
  std::string push_key;  ///< To subscribe to Web Push with.
};
BOOST_DESCRIBE_STRUCT(OwnDevice, (), (id, push_key))

std::vector<std::string> qr_code(const std::string& text) {
  const std::unique_ptr<QRcode, decltype(&QRcode_free)> code(
      QRcode_encodeString(text.c_str(), 0, QR_ECLEVEL_L, QR_MODE_8, 1), QRcode_free);
  if (!code) fail(ErrorKind::invalid, "the public URL is too long for a QR code");
  std::vector<std::string> rows(code->width);
  for (int at = 0; at < code->width * code->width; ++at)
    rows[at / code->width] += (code->data[at] & 1) != 0 ? '1' : '0';
  return rows;
}

}  // namespace

http::Response welcome(const Site& site, const http::Head& request, const identity::PairedDevice& device) {
  auto response = http::json_response(to_json(device.info), 201);
  response.headers.add("Set-Cookie", site.cookie(request, device.credential));
  return response;
}

void add_device_routes(Router& router, identity::Devices& devices, const Site& site, const std::string& push_key) {
  using identity::DeviceInfo;

  router.add("POST", "/pairings", "Make a code and a link, each of which pairs one device")
      .reply(
          [&](Call& call) -> Task<Pairing> {
            refuse_end_users(call);
            const auto made = co_await devices.invite(call.caller);
            // In the fragment, which no proxy sees or logs.
            const auto link = site.app_url() + "#/pair?code=" + made.link_code;
            co_return Pairing{made.code, site.app_url(), link, made.expires_at, site.warning(), qr_code(link)};
          },
          201);

  auto& pair = router.add("POST", "/devices", "Pair this browser by a code, and give it its cookie");
  pair.status = 201;
  pair.checks_its_own_secret()
      .takes<PairRequest>()
      .gives("application/json", schema_of<DeviceInfo>())
      .handle([&](Call& call) -> Task<http::Response> {
        site.require_own_page(call.request.head());
        const auto request = co_await call.body<PairRequest>();
        const auto device = co_await devices.pair(request.code, request.name);
        co_return welcome(site, call.request.head(), device);
      });

  router.add("POST", "/devices/current", "Say which device this is, and renew its cookie")
      .gives("application/json", schema_of<OwnDevice>())
      .handle([&site, push_key](Call& call) -> Task<http::Response> {
        const auto& head = call.request.head();
        if (!call.caller.device) fail(ErrorKind::invalid, "this request has a token, and so is from no device");
        auto response = http::json_response(to_json(OwnDevice{*call.caller.device, push_key}));
        response.headers.add("Set-Cookie", site.cookie(head, site.credential_in(head).value()));
        co_return response;
      });

  paged(router.add("GET", "/devices", "List paired devices, newest first"))
      .reply([&](Call& call) -> Task<store::Page<DeviceInfo>> {
        co_return make_page(call, co_await devices.list(call.caller.user));
      });

  router.add("DELETE", "/devices/{id}", "Revoke a device; its open streams end, and its notifications")
      .reply([&](Call& call) -> Task<Nothing> {
        co_await devices.revoke(call.caller.user, call.id<DeviceId>());
        co_return Nothing{};
      });
}

}  // namespace roost::api
