// Backups and their rows, the layers of images, and ID tokens.

#include <fcntl.h>

#include "base/fuzzing.hpp"
#include "governance/parcel.hpp"
#include "governance/table_dump.hpp"
#include "identity/openid.hpp"
#include "image/archive.hpp"
#include "image/tree.hpp"

namespace roost::fuzzing {
namespace {

using namespace governance;
using namespace std::string_literals;

std::string small_tar() {
  const auto folder = empty_folder();
  fs::create_directories(folder / "in");
  write_file(folder / "in/a", "text");
  fs::create_symlink("a", folder / "in/.wh.b");
  image::pack_tar(folder / "in", Fd::open(folder / "tar", O_WRONLY | O_CREAT).get());
  return read_file(folder / "tar").substr(0, 2560);
}

Task<> unpack(std::string input) {
  const auto folder = empty_folder();
  write_file(folder / "parcel", input);
  unpack_parcel(Fd::open(folder / "parcel", O_RDONLY).get(), folder / "out", [](const std::string& /*name*/) {});
  require(std::distance(fs::directory_iterator(folder), {}) <= 2);
  co_return;
}

Task<> lay_layer(std::string input) {
  const auto folder = empty_folder();
  write_file(folder / "layer", input);
  image::Tree tree(folder / "spool", mebibytes(1));
  tree.add_archive(folder / "layer", image::Tree::Whiteouts::apply);
  tree.read("a");
  co_return;
}

Task<> read_row(std::string input) {
  parse_row(input);
  co_return;
}

Task<> read_id_token(std::string input) {
  identity::verify_id_token(input, parse_json(R"({"keys": [{"kty": "RSA", "n": "AQAB", "e": "AQAB"}]})"));
  require(false);
  co_return;
}

}  // namespace

std::vector<Parser> parsers() {
  return {{{small_tar()}, unpack},
          {{small_tar()}, lay_layer},
          {{R"({"a": 1, "b": null, "c": "d", "e": {"base64": "/w=="}})"}, read_row},
          {{to_base64url(R"({"alg": "RS256"})") + ".e30.AQAB"}, read_id_token}};
}

}  // namespace roost::fuzzing
