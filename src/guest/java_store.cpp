#include "java_store.hpp"

#include <fmt/format.h>

#include "wire/frame.hpp"

namespace roost::guest {
namespace {

using wire::append_big_endian;

/// roost-init links no OpenSSL.
std::string decode_base64(std::string_view text) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::uint32_t bits = 0;
  int count = 0;
  for (const char letter : text) {
    const auto value = alphabet.find(letter);
    if (value == std::string_view::npos) continue;
    bits = bits << 6 | static_cast<std::uint32_t>(value);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

void append_sized(std::string& out, std::string_view bytes, int size_of_size) {
  append_big_endian(out, bytes.size(), size_of_size);
  out += bytes;
}

}  // namespace

std::vector<std::string> decode_certificates(std::string_view pem) {
  constexpr std::string_view begin = "-----BEGIN CERTIFICATE-----";
  std::vector<std::string> certificates;
  for (auto at = pem.find(begin); at != std::string_view::npos; at = pem.find(begin)) {
    pem.remove_prefix(at + begin.size());
    certificates.push_back(decode_base64(pem.substr(0, pem.find('-'))));
  }
  return certificates;
}

std::string java_store_header(std::uint32_t entries) {
  constexpr std::uint64_t magic_and_version = 0xFEEDFEED'00000002;
  std::string header;
  append_big_endian(header, magic_and_version, 8);
  append_big_endian(header, entries, 4);
  return header;
}

std::string java_store_entries(std::string_view name, const std::vector<std::string>& certificates) {
  constexpr std::uint64_t trusted_certificate = 2;
  std::string entries;
  for (std::size_t at = 0; at < certificates.size(); ++at) {
    append_big_endian(entries, trusted_certificate, 4);
    append_sized(entries, fmt::format("{}-{}", name, at), 2);
    append_big_endian(entries, 0, 8);  // When it was added.
    append_sized(entries, "X.509", 2);
    append_sized(entries, certificates[at], 4);
  }
  return entries;
}

}  // namespace roost::guest
