#pragma once

// Java reads no PEM file, so it gets the same authorities as a JKS key store: a header, then entries. The store has no
// password, and so needs no closing digest.

#include <cstdint>
#include <string>
#include <vector>

namespace roost::guest {

/// The DER of each certificate in PEM text.
std::vector<std::string> decode_certificates(std::string_view pem);

std::string java_store_header(std::uint32_t entries);

/// Their aliases are `name` and a number.
std::string java_store_entries(std::string_view name, const std::vector<std::string>& certificates);

}  // namespace roost::guest
