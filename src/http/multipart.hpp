#pragma once

#include <optional>

#include "base/stream.hpp"

namespace roost::http {

/// Reads the parts of a multipart/form-data body as they arrive. As a source, it gives the current part's contents.
/// Malformed input throws `invalid`.
class Multipart final : public ByteSource {
 public:
  struct Part {
    std::string name;
    std::optional<std::string> filename;
  };

  Multipart(ByteSource& body, std::string_view content_type);

  /// Skips what is left of the current part. Nothing after the last.
  Task<std::optional<Part>> next();
  Task<std::size_t> read(std::span<char> into) override;

 private:
  Task<> fill();

  ByteSource& body_;
  ReadBuffer buffer_;
  std::string delimiter_;
  std::string input_ = "\r\n";  ///< So that the first delimiter looks like the others.
  std::size_t start_ = 0;
  std::size_t contents_end_ = 0;  ///< No delimiter begins in the input before this.
};

}  // namespace roost::http
