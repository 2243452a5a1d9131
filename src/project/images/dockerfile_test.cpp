#include "project/images/dockerfile.hpp"

#include <gtest/gtest.h>

#include "base/error.hpp"
#include "project/images/order.hpp"
#include "project/images/registry.hpp"

namespace roost::project {
namespace {

using Words = std::vector<std::string>;

std::string refusal_of(std::string_view text) {
  try {
    Dockerfile::parse(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Dockerfile, JoinsLinesAndSkipsCommentsAmongThem) {
  const auto file =
      Dockerfile::parse("\xEF\xBB\xBF# note\r\nfrom a AS b\r\nRUN x \\ \r\n# note\r\n\r\n y\r\nRUN [\"a b\"]");
  EXPECT_EQ(file.base({}), "a");
  ASSERT_EQ(file.steps.size(), 2);
  EXPECT_EQ(file.steps[0].words, (Words{"/bin/sh", "-c", "x  y"}));
  EXPECT_EQ(file.steps[1].words, Words{"a b"});
  EXPECT_EQ(file.steps[1].line, 7);
}

TEST(Dockerfile, ExpandsVariablesAsDockerDoes) {
  const auto expand = [](std::string_view word) { return Instruction().expand(word, {{"A", "a b"}, {"NONE", ""}}); };
  EXPECT_EQ(expand(R"("$A/${A}x" '$A' \$A $)"), "a b/a bx $A $A $");
  EXPECT_EQ(expand("${NONE:-d}${NONE-d}${B:-${A}}${A:+e}${B+e}"), "da be");
}

TEST(Dockerfile, TakesItsBaseFromAnArgument) {
  const auto file = Dockerfile::parse("ARG TAG=1\nARG BASE=x:$TAG\nFROM $BASE");
  EXPECT_EQ(file.base({}), "x:1");
  EXPECT_EQ(file.base({{"TAG", "2"}}), "x:2");
}

TEST(Dockerfile, NamesTheLineOfWhatItCannotBuild) {
  for (const char* line : {"ADD a b", "FROM b", "COPY --from=a b c", "RUN --mount=type=cache x", "RUN cat <<EOF",
                           "ENV A", "COPY a", "WORKDIR \"a", "USER ${A/b/c}", "RUN"}) {
    EXPECT_TRUE(refusal_of(std::string("FROM a\n") + line).starts_with("line 2 of the Dockerfile: ")) << line;
  }
  EXPECT_EQ(refusal_of("# nothing"), "the Dockerfile has no FROM");
}

TEST(Dockerfile, TheRecipesNeedNoFolder) {
  for (const char* name : {"standard", "dev", "desktop"}) {
    EXPECT_FALSE(Dockerfile::parse(find_recipe(name).value_or("")).copies());
  }
}

TEST(Reference, HasAHostANameAndAVersion) {
  const auto parts = [](std::string_view text) {
    const auto reference = Reference::parse(text, "usual.test");
    return Words{reference.origin, reference.name, reference.version};
  };
  EXPECT_EQ(parts("a.test:5000/b/c:1.2"), (Words{"https://a.test:5000", "b/c", "1.2"}));
  EXPECT_EQ(parts("127.0.0.1:1/b:1@sha256:ff"), (Words{"http://127.0.0.1:1", "b", "sha256:ff"}));
  EXPECT_EQ(parts("b:24.04"), (Words{"https://usual.test", "library/b", "24.04"}));
  EXPECT_EQ(parts("b/c"), (Words{"https://usual.test", "b/c", "latest"}));
  for (const char* bad : {"a.test/../b", "a.test/b?c", "https://me:word@a.test/b", "a b"})
    EXPECT_THROW(parts(bad), Error);
}

}  // namespace
}  // namespace roost::project
