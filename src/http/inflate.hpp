#pragma once

#include "base/stream.hpp"

struct z_stream_s;

namespace roost::http {

/// A body in the gzip or deflate coding, unpacked as it is read. Throws `protocol` if it is damaged or cut short.
class Inflater final : public ByteSource {
 public:
  explicit Inflater(ByteSource& packed);
  ~Inflater() override;

  Task<std::size_t> read(std::span<char> into) override;

 private:
  ByteSource& packed_;
  ReadBuffer buffer_;
  std::unique_ptr<z_stream_s> stream_;
  bool is_between_members_ = true;
};

/// The other way, for bytes that are all there.
std::string gzip(std::string_view bytes);

}  // namespace roost::http
