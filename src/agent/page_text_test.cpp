#include "agent/page_text.hpp"

#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text.hpp"

namespace roost::agent {
namespace {

std::string html(std::string_view body) {
  return page_text(body, "text/html");
}

TEST(PageText, KeepsHeadingsParagraphsAndLinks) {
  EXPECT_EQ(html("<title>T</title><h2>A &amp;\n B</h2><p>one <b>two</b> <i>three</i><br>four<p><a href='/x?a&amp;b'> "
                 "there </a>and <a href='#top'>here</a><a href=/empty></a> <a href=/i><img alt=logo></a>"),
            "T\n\n## A & B\n\none two three\nfour\n\n[there](/x?a&b) and here [logo](/i)");
}

TEST(PageText, KeepsListsTablesAndPreformattedText) {
  EXPECT_EQ(html("<ul><li>a<ol><li><p>b<li>c</ol><li></li><li>d</ul>e"), "- a\n  1. b\n  2. c\n- d\n\ne");
  EXPECT_EQ(html("<table><tr><th>a<th>b<tr><td>1<td>2</table>"), "a | b\n1 | 2");
  EXPECT_EQ(html("a<pre>\nif x:\r\n  <b>y</b>  <i>z</i>\n</pre>b"), "a\n\n```\nif x:\n  y  z\n```\n\nb");
}

TEST(PageText, LeavesOutWhatIsNotShown) {
  EXPECT_EQ(
      html("<style>p{}</style><div>a<script>if (1<2) x('</div>no')</script><!-- no --><svg><text>no</text></svg>b"),
      "ab");
}

TEST(PageText, LoadsNoEntity) {
  EXPECT_EQ(html("<!DOCTYPE html [<!ENTITY e SYSTEM 'file:///etc/passwd'>]><p>&e;").find("root"), std::string::npos);
}

TEST(PageText, HonoursTheMarkThenTheHeaderThenTheMetaTag) {
  EXPECT_EQ(html("<p>café"), "café");
  EXPECT_EQ(html("<META charset='ISO-8859-1'><p>caf\xE9 \x80"), "café €");
  EXPECT_EQ(html("<meta http-equiv=content-type content='text/html; charset=shift_jis'><p>\x93\xFA"), "日");
  EXPECT_EQ(page_text("<meta charset=latin1><p>café", "Text/HTML; Charset=\"UTF-8\""), "café");
  EXPECT_EQ(page_text(std::string("\xFF\xFE\xE9\0", 4), "text/plain; charset=latin1"), "é");
  EXPECT_EQ(page_text("a\xFF", "text/plain; charset=unheard-of"), "a\uFFFD");
}

TEST(PageText, OtherTextStaysAsItIs) {
  EXPECT_EQ(page_text("<b>a</b>  \n", "text/plain"), "<b>a</b>  \n");
  EXPECT_EQ(page_text("{\"a\": 1}", ""), "{\"a\": 1}");
  EXPECT_EQ(page_text("\n<!DOCTYPE html><p>a", ""), "a");
  EXPECT_EQ(html(""), "");
}

TEST(PageText, ALongAndDeepPageIsWhole) {
  std::string page;
  std::string expected;
  for (int count = 0; count < 5000; ++count) {
    page += "<span>日本語é<script>a</script><!-- b -->&lt;";
    expected += "日本語é<";
  }
  EXPECT_TRUE(html(page) == expected);
}

RC_GTEST_PROP(PageText, AnyPageGivesValidText, ()) {
  const auto pieces = *rc::gen::container<std::vector<std::string>>(
      rc::gen::oneOf(rc::gen::arbitrary<std::string>(),
                     rc::gen::element<std::string>("<pre>", "</pre>", "<a href=x>", "</a>", "<li>", "</ol>", "<svg>",
                                                   "&#xD800;", "<!--", "<meta charset=euc-kr>")));
  RC_ASSERT(is_utf8(html(join(pieces, ""))));
}

}  // namespace
}  // namespace roost::agent
