#include "wire/hello.hpp"

#include "base/error.hpp"

namespace roost::wire {
namespace {

constexpr std::string_view magic = "\xF5roost\x01\xFE";
constexpr std::size_t key_size = 16;
constexpr std::size_t nonce_size = 16;
constexpr std::size_t hello_size = magic.size() + key_size + nonce_size;

Task<std::string_view> read_more(ByteStream& channel, std::string& buffer) {
  const auto size = co_await channel.read(buffer);
  if (size == 0) fail(ErrorKind::disconnected, "the machine's channel closed");
  co_return std::string_view(buffer.data(), size);
}

std::string key_of(const BootId& boot) {
  auto key = boot.str();
  key.resize(key_size);
  return key;
}

}  // namespace

Task<std::string> greet(ByteStream& channel, BootId boot) {
  const auto nonce = random_bytes(nonce_size);
  co_await channel.write(std::string(magic) + key_of(boot) + nonce);

  const auto answer = std::string(magic) + nonce;
  std::string buffer(16 << 10, '\0');
  std::string seen;
  while (true) {
    seen.append(co_await read_more(channel, buffer));
    if (const auto at = seen.find(answer); at != std::string::npos) co_return seen.substr(at + answer.size());
    seen.erase(0, seen.size() - std::min(seen.size(), answer.size()));
  }
}

Connections::Connections(ByteStream& channel) : channel_(&channel), marker_(magic) {}

Task<> Connections::accept() {
  std::string buffer(4096, '\0');
  if (!at_hello_) finds_hello(std::exchange(pending_, {}));
  while (!at_hello_) finds_hello(co_await read_more(*channel_, buffer));
  while (pending_.size() < hello_size) pending_.append(co_await read_more(*channel_, buffer));

  key_ = pending_.substr(magic.size(), key_size);
  const auto answer = std::string(magic) + pending_.substr(magic.size() + key_size, nonce_size);
  pending_.erase(0, hello_size);
  at_hello_ = false;
  co_await channel_->write(answer);
}

void Connections::pin_key() {
  marker_ = std::string(magic) + key_;
}

void Connections::pin_key(const BootId& boot) {
  marker_ = std::string(magic) + key_of(boot);
}

void Connections::reset(ByteStream& channel) {
  channel_ = &channel;
  tail_.clear();
  pending_.clear();
  at_hello_ = false;
}

Task<std::size_t> Connections::read(std::span<char> into) {
  if (at_hello_) co_return 0;
  auto size = pending_.copy(into.data(), into.size());
  pending_.erase(0, size);
  if (size == 0) size = co_await channel_->read(into);
  co_return finds_hello({into.data(), size}) ? 0 : size;
}

bool Connections::finds_hello(std::string_view bytes) {
  const auto seam = tail_ + std::string(bytes.substr(0, marker_.size()));
  if (const auto at = seam.find(marker_); at < tail_.size()) {
    pending_ = tail_.substr(at).append(bytes).append(pending_);
  } else if (const auto inside = bytes.find(marker_); inside != std::string_view::npos) {
    pending_ = std::string(bytes.substr(inside)).append(pending_);
  } else {
    tail_.append(bytes.substr(bytes.size() - std::min(bytes.size(), hello_size)));
    tail_.erase(0, tail_.size() - std::min(tail_.size(), marker_.size() - 1));
    return false;
  }
  tail_.clear();
  at_hello_ = true;
  return true;
}

}  // namespace roost::wire
