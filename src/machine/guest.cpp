#include "machine/guest.hpp"

#include "wire/hello.hpp"

namespace roost::machine {

Task<std::shared_ptr<Guest>> Guest::connect(std::unique_ptr<ByteStream> channel, BootId boot,
                                            std::optional<wire::Rebirth> rebirth) {
  auto received = co_await wire::greet(*channel, std::move(boot));
  auto guest = std::make_shared<Guest>();
  guest->pump_.spawn(pump(guest, std::move(channel), std::move(received)));
  if (rebirth) co_await guest->call(*rebirth);
  co_await guest->resume();
  co_return guest;
}

Task<> Guest::resume() {
  const auto time = std::chrono::system_clock::now().time_since_epoch();
  co_await call(wire::Resume{time / 1us, to_hex(random_bytes(32))});
}

Task<> Guest::pump(std::shared_ptr<Guest> self, std::unique_ptr<ByteStream> channel, std::string received) {
  try {
    co_await self->mux_.run(*channel, std::move(received));
  } catch (const Error& error) {
    self->end(error);
  }
}

void Guest::end(const Error& reason) {
  if (!failure_) failure_ = reason;
  closed_.notify();
}

Task<std::unique_ptr<ByteStream>> Guest::send(std::string request) {
  auto stream = mux_.open();
  co_await stream->write(request);
  co_return stream;
}

Task<std::unique_ptr<ByteStream>> Guest::accept() {
  while (opened_.empty()) co_await has_opened_.wait();
  auto stream = std::move(opened_.front());
  opened_.pop_front();
  co_return stream;
}

Task<> Guest::until_closed() {
  while (!failure_) co_await closed_.wait();
}

Task<> Guest::close() {
  end({ErrorKind::disconnected, "the machine's channel closed"});
  return pump_.close();
}

}  // namespace roost::machine
