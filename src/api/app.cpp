#include "api/app_routes.hpp"

// web/build.js writes it: a line of JSON, which is a map of `File`, and then the bytes that it points into.
asm(".pushsection .rodata\n"
    "roost_app_begin: .incbin \"" ROOST_APP_PATH
    "\"\n"
    "roost_app_end:\n"
    ".popsection");

extern "C" [[gnu::visibility("hidden")]] const char roost_app_begin[], roost_app_end[];

namespace roost::api {
namespace {

struct File {
  std::string type;
  std::string tag;
  bool is_immutable = false;
  std::map<std::string, std::vector<std::int64_t>> codings;  ///< An offset and a size for each.
};
BOOST_DESCRIBE_STRUCT(File, (), (type, tag, is_immutable, codings))

/// Nothing inline, nothing from elsewhere, and no way to turn a string into markup. noVNC draws from data: URLs.
constexpr const char* content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; connect-src 'self'; "
    "manifest-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types worker";

/// Relative, so that it holds below a proxy's prefix too.
http::Response redirection() {
  http::Response response{302};
  response.headers.add("Location", "app/");
  return response;
}

}  // namespace

std::optional<http::Response> serve_app(const http::Request& request) {
  const auto& head = request.head();
  const auto path = head.target.substr(0, head.target.find('?'));
  if (head.method != "GET" && head.method != "HEAD") return std::nullopt;
  if (path == "/" || path == "/app") return redirection();
  if (!path.starts_with("/app/")) return std::nullopt;

  static const std::string_view pack(roost_app_begin, roost_app_end);
  static const auto bytes = pack.substr(pack.find('\n') + 1);
  static const auto files = decode<std::map<std::string, File>>(pack.substr(0, pack.find('\n')));
  const auto found = files.find(path == "/app/" ? "index.html" : path.substr(5));
  if (found == files.end()) fail(ErrorKind::not_found, "the app has no such file");
  const auto& file = found->second;

  http::Response response;
  auto& headers = response.headers;
  headers.add("Content-Type", file.type);
  headers.add("Cache-Control", file.is_immutable ? "max-age=31536000, immutable" : "no-cache");
  headers.add("ETag", "W/\"" + file.tag + "\"");
  headers.add("Vary", "Accept-Encoding");
  headers.add("Content-Security-Policy", content_policy);
  headers.add("Cross-Origin-Opener-Policy", "same-origin");
  headers.add("Referrer-Policy", "same-origin");
  if (head.headers.find("If-None-Match").value_or("").find(file.tag) != std::string::npos) {
    response.status = 304;
    return response;
  }
  std::string coding = "identity";
  for (const char* better : {"gzip", "br"}) {
    if (file.codings.contains(better) && http::accepts_coding(head, better)) coding = better;
  }
  if (coding != "identity") headers.add("Content-Encoding", coding);
  response.body = bytes.substr(file.codings.at(coding).at(0), file.codings.at(coding).at(1));
  return response;
}

}  // namespace roost::api
