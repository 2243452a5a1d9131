#include "base/id.hpp"

#include <sys/random.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace roost {
namespace {

constexpr std::string_view alphabet = "0123456789abcdefghjkmnpqrstvwxyz";

}  // namespace

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  for (std::size_t at = 0; at < count;) {
    at += check(TEMP_FAILURE_RETRY(::getrandom(&bytes[at], count - at, 0)), "get random bytes");
  }
  return bytes;
}

std::string random_name(std::size_t length) {
  auto name = random_bytes(length);
  for (auto& letter : name) letter = alphabet[static_cast<unsigned char>(letter) % alphabet.size()];
  return name;
}

void detail::check_id(std::string_view text, std::string_view prefix, std::string_view noun) {
  if (text.size() != prefix.size() + 12 || !text.starts_with(prefix) ||
      text.find_first_not_of(alphabet, prefix.size()) != std::string_view::npos) {
    fail(ErrorKind::not_found, "there is no {} '{}': its id would be {} and 12 more characters", noun,
         printable(text, 40), prefix);
  }
}

}  // namespace roost
