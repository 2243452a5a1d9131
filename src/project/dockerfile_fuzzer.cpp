// Dockerfiles, with the variables in their words.

#include "base/fuzzing.hpp"
#include "project/images/dockerfile.hpp"

namespace roost::fuzzing {
namespace {

using namespace project;
using namespace std::string_literals;

Task<> read_dockerfile(std::string input) {
  const auto file = Dockerfile::parse(as_plain_lines(input));
  const Variables variables{{"A", "a b"}, {"EMPTY", ""}};
  file.base(variables);
  for (const auto& step : file.steps) {
    for (const auto& word : step.words) step.expand(word, variables);
  }
  co_return;
}

}  // namespace

std::vector<Parser> parsers() {
  return {{{"ARG B=default\nFROM ${B:-x}\n# c\nENV C=\"$A\" D=${EMPTY:+'e'}\nRUN a \\\n b\nRUN [\"a\"]\nCOPY --chown=u "
            "a b\nUSER u\nWORKDIR /w\n"},
           read_dockerfile}};
}

}  // namespace roost::fuzzing
