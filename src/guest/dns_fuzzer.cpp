// A tenant's queries to init's name server.

#include "base/fuzzing.hpp"
#include "names.hpp"

namespace roost::fuzzing {
namespace {

using namespace std::string_literals;

Task<> answer(std::string input) {
  guest::Names names;
  const auto reply = names.answer(input);
  require(reply.empty() || reply.starts_with(input.substr(0, 2)));
  co_return;
}

}  // namespace

std::vector<Parser> parsers() {
  return {{{"id\1\0\0\1\0\0\0\0\0\0\3one\7example\0\0\1\0\1"s}, answer}};
}

}  // namespace roost::fuzzing
