// What the gateway reads from a machine, from the servers beyond it, and from settings.

#include "base/fuzzing.hpp"
#include "gateway/fence.hpp"
#include "gateway/git_push.hpp"
#include "gateway/host_settings.hpp"
#include "gateway/opening.hpp"
#include "gateway/repository.hpp"
#include "gateway/websocket.hpp"

namespace roost::fuzzing {
namespace {

using namespace gateway;
using namespace std::string_literals;

const std::string secret = "sk-live/4f9a+Zq7";

Task<> read_opening(std::string input) {
  recognize(input);
  co_return;
}

Task<> read_git_push(std::string input) {
  Trickle body(input);
  const auto push = co_await read_push(body);
  require(input.starts_with(push.bytes));
  push.rejection(push.describe());
}

Task<> read_pattern(std::string input) {
  RequestLine{"GET", input}.is_ambiguous();
  const auto pattern = HostPattern::parse(input).str();
  require(HostPattern::parse(pattern).str() == pattern);
  co_return;
}

Task<> read_network(std::string input) {
  Fence{.closed = {input}, .open = {input}}.normalized();
  co_return;
}

Task<> read_repository(std::string input) {
  Repository::parse(input).owns({"GET", "/a/b.git/info/refs"});
  co_return;
}

Task<> scrub(std::string input) {
  Scrubber scrubber(echoes_of(secret, "[x]"));
  std::string passed;
  for (std::size_t at = 0, step = 1 + input.size() % 13; at < input.size(); at += step)
    passed += scrubber.feed(std::string_view(input).substr(at, step));
  passed += scrubber.finish();
  require(passed.find(secret) == std::string::npos);
  co_return;
}

Task<> scrub_websocket(std::string input) {
  Trickle server(input);
  Scrubber scrubber(echoes_of(secret, "[x]"));
  co_await scrub_frames(server, server, scrubber);
}

Task<> read_host_settings(std::string input) {
  const auto root = empty_folder();
  for (const char* file : {"etc/pip.conf", "home/.npmrc", "home/.config/go/env", "etc/apt/sources.list",
                           "etc/apt/sources.list.d/a.sources"}) {
    fs::create_directories((root / file).parent_path());
    write_file(root / file, input);
  }
  const auto variable = [&](const std::string& name) {
    return name == "HOME" ? std::optional((root / "home").string()) : std::nullopt;
  };
  find_registries({root, variable, [](std::string_view /*name*/) { return std::nullopt; }}, {});
  co_return;
}

}  // namespace

std::vector<Parser> parsers() {
  return {{{"GET / HTTP/1.1\r\n", "\x16\3\1\0\x3d\1\0\0\x39\3\3"s + std::string(32, 'r') +
                                      "\0\0\2\x13\1\1\0\0\x0e\0\0\0\x0a\0\x08\0\0\5a.org"s},
           read_opening},
          {{"0074" + std::string(40, '0') + " " + std::string(40, 'a') + " refs/heads/main\0side-band-64k\n0000PACK"s},
           read_git_push},
          {{"*.example.org:443", "[::1]", "/a/../b"}, read_pattern},
          {{"10.0.0.0/8", "fc00::/7"}, read_network},
          {{"https://git.example/a/b.git", "git@git.example:a/b"}, read_repository},
          {{"a " + secret + " b"}, scrub},
          {{"\x01\2sk\x89\0\x80\x0e-live/4f9a+Zq7"s}, scrub_websocket},
          {{"[global]\nindex-url = http://a.example/simple\nregistry=http://a.example\nGOPROXY=http://a.example\ndeb "
            "[a=b] http://a.example c d\nURIs: http://a.example\n"},
           read_host_settings}};
}

}  // namespace roost::fuzzing
