#include "api/e2b/transfers.hpp"

#include "base/digest.hpp"
#include "http/inflate.hpp"
#include "http/multipart.hpp"
#include "machine/transfer.hpp"

namespace roost::api::e2b {
namespace {

constexpr std::string_view attribute_prefix = "e2b.";

std::string parameter(const http::Request& request, std::string_view name) {
  const auto found = request.target().query.find(name);
  return found != request.target().query.end() ? found->second : "";
}

/// None that a browser would run: the file is served from the app's origin.
std::string_view media_type_of(const fs::path& path) {
  static const std::map<std::string, std::string_view> types{
      {".png", "image/png"},         {".jpg", "image/jpeg"},
      {".jpeg", "image/jpeg"},       {".gif", "image/gif"},
      {".webp", "image/webp"},       {".mp4", "video/mp4"},
      {".json", "application/json"}, {".txt", "text/plain; charset=utf-8"}};
  const auto found = types.find(to_lower(path.extension().string()));
  return found != types.end() ? found->second : "application/octet-stream";
}

Task<http::Response> download(Visit visit, const http::Request& request) {
  const fs::path path = parameter(request, "path");
  const auto file = co_await machine::download_file(*visit.sandbox->machine, visit.file(path));
  auto response = http::stream_response(media_type_of(path), [file, visit = std::move(visit)](ByteSink& client) {
    return race(copy(*file, client), visit.until_cut());
  });
  response.headers.add("Content-Disposition", "inline; filename*=utf-8''" + http::escape(path.filename().string()));
  response.headers.add("Content-Security-Policy", "default-src 'none'; sandbox");
  co_return response;
}

wire::Attributes attributes_in(const http::Head& head) {
  constexpr std::string_view prefix = "x-metadata-";
  wire::Attributes attributes;
  for (const auto& [name, value] : head.headers.fields()) {
    const auto lower = to_lower(name);
    if (lower.starts_with(prefix)) attributes[std::string(attribute_prefix) + lower.substr(prefix.size())] = value;
  }
  return attributes;
}

Task<Json> write(const Visit& visit, std::string path, const http::Head& head, ByteSource& contents) {
  if (path.empty() || !is_utf8(path)) fail(ErrorKind::invalid, "give the file's path, in UTF-8");
  const wire::WriteFile file{visit.file(path), std::nullopt, attributes_in(head)};
  const auto entry = co_await machine::upload_file(*visit.sandbox->machine, file, contents);
  JsonObject written{{"name", entry.name}, {"path", entry.path}, {"type", "file"}};
  if (const auto metadata = metadata_of(entry); !metadata.empty()) written["metadata"] = to_json(metadata);
  co_return written;
}

Task<> upload(const Visit& visit, http::Request& request, boost::json::array& written) {
  const auto& head = request.head();
  const auto coding = head.headers.find("Content-Encoding").value_or("identity");
  if (coding != "identity" && coding != "gzip")
    fail(ErrorKind::invalid, "an upload's Content-Encoding can only be gzip");
  std::optional<http::Inflater> inflater;
  ByteSource& body = coding == "gzip" ? static_cast<ByteSource&>(inflater.emplace(request)) : request;
  const auto path = parameter(request, "path");
  const auto type = head.headers.find("Content-Type").value_or("");
  if (!to_lower(type).starts_with("multipart/")) {
    written.push_back(co_await write(visit, path, head, body));
    co_return;
  }
  http::Multipart form(body, type);
  while (const auto part = co_await form.next()) {
    if (part->name != "file") continue;
    if (!path.empty() && !written.empty())
      fail(ErrorKind::invalid, "only one file can go to that path, and the first has");
    written.push_back(co_await write(visit, path.empty() ? part->filename.value_or("") : path, head, form));
  }
  if (written.empty()) fail(ErrorKind::invalid, "the form has no part named `file`");
}

}  // namespace

bool is_signed_for(const Sandbox& sandbox, const http::Request& request) {
  const auto expiry = parameter(request, "signature_expiration");
  const auto text =
      fmt::format("{}:{}:{}:{}{}", parameter(request, "path"), request.head().method == "POST" ? "write" : "read",
                  parameter(request, "username"), sandbox.access_token, expiry.empty() ? "" : ":" + expiry);
  const auto expected = "v1_" + replace_all(to_base64(raw_sha256(text)), "=", "");
  if (sha256(replace_all(parameter(request, "signature"), " ", "+")) != sha256(expected)) return false;
  if (!expiry.empty() && parse_count(expiry).value_or(0) < now().time_since_epoch() / 1s)
    fail(ErrorKind::unauthorized, "signature is already expired");
  return true;
}

Task<http::Response> serve_files(Visit visit, http::Request& request) {
  if (const auto user = parameter(request, "username"); !user.empty()) visit.user = user;
  const auto& method = request.head().method;
  if (method == "GET" || method == "HEAD") co_return co_await download(std::move(visit), request);
  if (method != "POST") fail(ErrorKind::invalid, "/files takes GET and POST");
  boost::json::array written;
  co_await race(upload(visit, request, written), visit.until_cut());
  co_return http::json_response(written);
}

Labels metadata_of(const wire::FileEntry& entry) {
  Labels metadata;
  for (const auto& [name, value] : entry.attributes) {
    if (name.starts_with(attribute_prefix)) metadata[name.substr(attribute_prefix.size())] = value;
  }
  return metadata;
}

}  // namespace roost::api::e2b
