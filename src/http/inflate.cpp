#include "http/inflate.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include "base/error.hpp"

namespace roost::http {

Inflater::Inflater(ByteSource& packed) : packed_(packed), stream_(std::make_unique<z_stream>()) {
  constexpr int either_header = 32;
  if (inflateInit2(stream_.get(), MAX_WBITS + either_header) != Z_OK) fail(ErrorKind::internal, "cannot set up zlib");
}

Inflater::~Inflater() {
  inflateEnd(stream_.get());
}

Task<std::size_t> Inflater::read(std::span<char> into) {
  // A little input can give much output with no wait at all, and others need the event loop too.
  if (stream_->avail_in > 0) co_await sleep_for(0ms);
  stream_->next_out = reinterpret_cast<Bytef*>(into.data());
  stream_->avail_out = static_cast<uInt>(into.size());
  while (true) {
    if (stream_->avail_in > 0) is_between_members_ = false;
    const int status = inflate(stream_.get(), Z_SYNC_FLUSH);
    if (status == Z_STREAM_END) {
      is_between_members_ = true;
      inflateReset(stream_.get());
    } else if (status != Z_OK && status != Z_BUF_ERROR) {
      fail(ErrorKind::protocol, "the compressed body is damaged");
    }
    if (stream_->avail_out < into.size()) co_return into.size() - stream_->avail_out;
    if (stream_->avail_in > 0) continue;

    const auto bytes = co_await buffer_.read(packed_);
    if (bytes.empty() && is_between_members_) co_return 0;
    if (bytes.empty()) fail(ErrorKind::protocol, "the compressed body was cut short");
    stream_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_->avail_in = static_cast<uInt>(bytes.size());
  }
}

std::string gzip(std::string_view bytes) {
  constexpr int gzip_header = 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + gzip_header, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
    fail(ErrorKind::internal, "cannot set up zlib");
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> end(&stream, deflateEnd);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END) fail(ErrorKind::internal, "zlib could not compress a reply");
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace roost::http
