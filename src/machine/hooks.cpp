#include "machine/hooks.hpp"

#include "base/log.hpp"

namespace roost::machine {
namespace {

Task<> serve_stream(std::unique_ptr<ByteStream> stream, const Origin& origin, const Hooks& hooks) {
  try {
    const auto request = co_await wire::read_request(*stream, wire::largest_guest_request);
    const auto service = hooks.services.find(request.type);
    if (service != hooks.services.end()) co_await service->second(origin, request.body, std::move(stream));
  } catch (const Error& error) {
    // The stream is reset. A guest can cause any other kind at will, and so could fill the log.
    if (error.kind() == ErrorKind::internal) log::warn("machine {}: {}", origin.machine, error.what());
  }
}

}  // namespace

Task<> serve_streams(Guest& guest, const Origin& origin, const Hooks& hooks) {
  Scope streams;
  const auto accept_all = [&]() -> Task<> {
    while (true) streams.spawn(serve_stream(co_await guest.accept(), origin, hooks));
  };
  co_await finally(accept_all(), streams.close());
}

}  // namespace roost::machine
