#pragma once

#include <deque>
#include <memory>

#include "wire/messages.hpp"
#include "wire/mux.hpp"
#include "wire/record.hpp"

namespace roost::machine {

/// One connection to a machine's init. All that arrives on it is hostile: a breach of the protocol ends this
/// connection, and nothing else.
class Guest {
 public:
  /// Shakes hands, sets the guest's clock, reseeds it and thaws it.
  static Task<std::shared_ptr<Guest>> connect(std::unique_ptr<ByteStream> channel, BootId boot,
                                              std::optional<wire::Rebirth> rebirth = {});

  /// The last three of those.
  Task<> resume();

  /// Sends a request, for a caller that has more to send or to read than the reply.
  template <class Message>
  Task<std::unique_ptr<ByteStream>> open(const Message& message) {
    return send(wire::encode_request(message));
  }

  template <class Message>
  Task<typename Message::Reply> call(Message message) {
    const auto stream = co_await open(message);
    co_return co_await wire::read_reply<typename Message::Reply>(*stream);
  }

  /// The next stream that the guest opened. Only so many can be open at once, whether or not they are taken.
  Task<std::unique_ptr<ByteStream>> accept();

  Clock::time_point greeted_at() const { return greeted_at_; }

  /// Why the connection ended, once it has.
  const std::optional<Error>& failure() const { return failure_; }
  Task<> until_closed();
  Task<> close();

 private:
  static Task<> pump(std::shared_ptr<Guest> self, std::unique_ptr<ByteStream> channel, std::string received);
  Task<std::unique_ptr<ByteStream>> send(std::string request);
  void end(const Error& reason);

  wire::Mux mux_{wire::Side::host, [this](std::unique_ptr<ByteStream> stream) {
                   opened_.push_back(std::move(stream));
                   has_opened_.notify();
                 }};
  std::deque<std::unique_ptr<ByteStream>> opened_;
  Condition has_opened_;
  Clock::time_point greeted_at_ = Clock::now();
  std::optional<Error> failure_;
  Condition closed_;
  Scope pump_;
};

}  // namespace roost::machine
