#include "fleet/protocol.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "http/tcp.hpp"
#include "image/collection.hpp"
#include "wire/frame.hpp"

namespace roost::fleet {
namespace {

constexpr off_t piece_size = 1 << 20;
constexpr int offset_size = 8;

}  // namespace

Task<Fd> dial(const std::string& address) {
  return http::connect_tcp(http::parse_address(address));
}

Task<> send_file(fs::path file, ByteSink& sink) {
  const auto input = Fd::open(file, O_RDONLY);
  co_await sink.write(wire::encode_reply(Bytes{::lseek(input.get(), 0, SEEK_END)}));
  for (const auto& extent : co_await offload([&] { return extents_of(input); })) {
    for (auto at = extent.start; at < extent.end; at += piece_size) {
      std::string piece;
      wire::append_big_endian(piece, at, offset_size);
      const auto size = std::min(piece_size, extent.end - at);
      piece.resize(offset_size + size);
      co_await offload([&] { check(::pread(input.get(), &piece[offset_size], size, at), "read {}", file.string()); });
      co_await sink.write(wire::encode_record(wire::RecordKind::out, piece));
    }
  }
  co_await sink.write(wire::encode_record(wire::RecordKind::exit, ""));
}

Task<> receive_file(ByteSource& source, fs::path file) {
  const auto size = co_await wire::read_reply<Bytes>(source);
  make_blank_file(file, size);
  const auto output = Fd::open(file, O_WRONLY);
  while (true) {
    const auto record = co_await wire::read_record(source);
    if (!record) fail(ErrorKind::disconnected, "the connection ended in the middle of a file");
    if (record->kind == wire::RecordKind::exit) co_return;
    const std::string_view piece = record->payload;
    if (piece.size() < offset_size) fail(ErrorKind::protocol, "a piece of a file has no offset");
    const auto offset = wire::big_endian(piece.substr(0, offset_size));
    if (std::cmp_greater(offset, size.count - (std::ssize(piece) - offset_size)))
      fail(ErrorKind::protocol, "a piece of a file lies beyond its end");
    co_await offload([&] { write_sparse(output, static_cast<off_t>(offset), piece.substr(offset_size)); });
  }
}

Task<> fetch_blob(const store::Buckets& buckets, GetBlob order, const image::ImageStore& images, fs::path home) {
  const auto scratch = images.scratch();
  const auto file = scratch.path() / "blob";
  store::Chunks chunks(buckets, order.locker);
  co_await chunks.unpack(order.manifest, file);
  const auto found = co_await offload([&] { return image::Pins(images, home).add_image(file, "fleet"); });
  if (found != order.blob) fail(ErrorKind::unavailable, "the object store has other bytes for {}", order.blob.sha256);
}

}  // namespace roost::fleet
