#include "agent/page_text.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <libxml/HTMLparser.h>
#include <libxml/parser.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace roost::agent {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr Duration parse_limit = 5s;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

/// What follows "charset=" in lower-case text.
std::string charset_in(std::string_view text) {
  constexpr std::string_view key = "charset=";
  const auto at = text.find(key);
  const auto start = at == npos ? npos : text.find_first_not_of("\"' ", at + key.size());
  if (start == npos) return {};
  text.remove_prefix(start);
  return std::string(text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_")));
}

std::string charset_in_meta(std::string_view head) {
  for (auto at = head.find("<meta"); at != npos; at = head.find("<meta", at + 1)) {
    const auto charset = charset_in(head.substr(at, head.find('>', at) - at));
    // A tag that could be read as ASCII is not in UTF-16, whatever it says.
    if (!charset.empty()) return charset.starts_with("utf-16") ? "utf-8" : charset;
  }
  return {};
}

/// An unknown charset is taken for UTF-8.
std::string transcode(std::string_view bytes, std::string charset) {
  // Browsers read these as their supersets, and pages rely on it.
  if (is_one_of(charset, {"iso-8859-1", "latin1", "us-ascii"})) charset = "windows-1252";
  if (charset == "gb2312") charset = "gb18030";
  if (charset == "shift_jis") charset = "cp932";
  if (is_one_of(charset, {"", "utf-8"})) return to_utf8(bytes);
  iconv_t opened = ::iconv_open("UTF-8", charset.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) return to_utf8(bytes);
  const std::unique_ptr<void, decltype(&::iconv_close)> converter(opened, ::iconv_close);

  std::string text;
  char* from = const_cast<char*>(bytes.data());
  std::array<char, 4096> buffer{};
  for (auto left = bytes.size(); left > 0;) {
    char* to = buffer.data();
    auto room = buffer.size();
    const bool is_stuck = ::iconv(converter.get(), &from, &left, &to, &room) == SIZE_MAX && errno != E2BIG;
    text.append(buffer.data(), to);
    if (is_stuck && left > 0) {
      text += "\uFFFD";
      ++from;
      --left;
    }
  }
  return to_utf8(text);
}

std::string decoded(std::string_view body, std::string charset) {
  if (body.starts_with("\xEF\xBB\xBF")) return to_utf8(body.substr(3));
  if (body.starts_with("\xFF\xFE")) return transcode(body.substr(2), "utf-16le");
  if (body.starts_with("\xFE\xFF")) return transcode(body.substr(2), "utf-16be");
  return transcode(body, std::move(charset));
}

/// Lays out elements and text as they arrive. Breaks and marks wait for the next word, so empty elements leave nothing.
class Layout {
 public:
  void open(std::string_view name, std::string_view href) {
    if (hidden_depth_ > 0 || is_one_of(name, {"script", "style", "template", "svg"})) {
      ++hidden_depth_;
      return;
    }
    separate(name);
    if (is_heading(name)) mark_ = std::string(static_cast<std::size_t>(name[1] - '0'), '#') + ' ';
    if (name == "ul" || name == "ol") lists_.push_back(name == "ol" ? 1 : 0);
    if (name == "li") start_item();
    if (name == "td" || name == "th") after_cell_ = true;
    if (name == "br" && pre_depth_ > 0) text_ += '\n';
    if (name == "a") start_link(href);
    if (name == "pre" && pre_depth_++ == 0) {
      start_word();
      text_ += "```\n";
    }
  }

  void close(std::string_view name) {
    if (hidden_depth_ > 0) {
      --hidden_depth_;
      return;
    }
    if (is_heading(name) || name == "li") mark_.clear();
    if ((name == "ul" || name == "ol") && !lists_.empty()) lists_.pop_back();
    if (name == "a") end_link();
    if (name == "pre" && pre_depth_ == 1) text_ += text_.ends_with('\n') ? "```" : "\n```";
    if (name == "pre" && pre_depth_ > 0) --pre_depth_;
    separate(name);
  }

  void write(std::string_view text) {
    if (hidden_depth_ > 0) return;
    for (const char byte : text) {
      if (pre_depth_ > 0) {
        if (byte != '\r' && !(byte == '\n' && text_.ends_with("```\n"))) text_ += byte;
      } else if (std::string_view(" \t\r\n\f").find(byte) != npos) {
        after_space_ = true;
      } else {
        start_word();
        text_ += byte;
      }
    }
  }

  std::string finish() {
    end_link();
    return to_utf8(text_);
  }

 private:
  static bool is_heading(std::string_view name) { return is_one_of(name, {"h1", "h2", "h3", "h4", "h5", "h6"}); }

  void separate(std::string_view name) {
    if (pre_depth_ > 0) return;
    if (is_heading(name) || is_one_of(name, {"p", "pre", "title", "table", "blockquote", "hr", "ul", "ol", "dl"})) {
      breaks_ = std::max<std::size_t>(breaks_, lists_.empty() ? 2 : 1);
    } else if (is_one_of(name, {"br", "li", "tr", "dt", "dd", "div", "section", "article", "header", "footer", "nav",
                                "main", "aside", "form", "figure", "figcaption", "caption", "summary", "option"})) {
      breaks_ = std::max<std::size_t>(breaks_, 1);
    }
  }

  void start_item() {
    constexpr std::size_t deepest = 8;
    mark_.assign(2 * (std::clamp<std::size_t>(lists_.size(), 1, deepest) - 1), ' ');
    mark_ += lists_.empty() || lists_.back() == 0 ? "- " : fmt::format("{}. ", lists_.back()++);
  }

  void start_link(std::string_view href) {
    end_link();
    href = trim(href);
    const bool leads_nowhere = href.starts_with('#') || href.starts_with("javascript:") || href.starts_with("data:");
    if (pre_depth_ == 0 && !leads_nowhere) href_ = href;
  }

  void end_link() {
    if (std::exchange(in_link_text_, false)) text_ += fmt::format("]({})", href_);
    href_.clear();
  }

  void start_word() {
    if (!text_.empty() && breaks_ > 0) {
      text_.append(breaks_, '\n');
    } else if (!text_.empty() && (after_cell_ || after_space_)) {
      text_ += after_cell_ ? " | " : " ";
    }
    breaks_ = 0;
    after_cell_ = after_space_ = false;
    text_ += mark_;
    mark_.clear();
    if (!href_.empty() && !std::exchange(in_link_text_, true)) text_ += '[';
  }

  std::string text_;
  std::string mark_;
  std::string href_;
  std::vector<int> lists_;  ///< The next number of each open list, or 0 for bullets.
  std::size_t breaks_ = 0;
  int hidden_depth_ = 0;
  int pre_depth_ = 0;
  bool after_space_ = false;
  bool after_cell_ = false;
  bool in_link_text_ = false;
};

/// What libxml2's callbacks share.
struct Parse {
  std::string_view unread;
  Clock::time_point deadline = Clock::now() + parse_limit;
  Layout layout = {};
};

std::string_view view(const xmlChar* text) {
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

std::string_view attribute(const xmlChar** pairs, std::string_view name) {
  for (; pairs != nullptr && pairs[0] != nullptr; pairs += 2) {
    if (view(pairs[0]) == name) return view(pairs[1]);
  }
  return {};
}

Layout& layout_of(void* parser) {
  return static_cast<Parse*>(static_cast<htmlParserCtxt*>(parser)->_private)->layout;
}

/// With these alone, libxml2 builds no tree and loads nothing.
htmlSAXHandler layout_callbacks() {
  htmlSAXHandler callbacks{};
  callbacks.startElement = [](void* parser, const xmlChar* name, const xmlChar** attributes) {
    layout_of(parser).open(view(name), attribute(attributes, "href"));
    if (view(name) == "img") layout_of(parser).write(attribute(attributes, "alt"));
  };
  callbacks.endElement = [](void* parser, const xmlChar* name) { layout_of(parser).close(view(name)); };
  callbacks.characters = callbacks.ignorableWhitespace = [](void* parser, const xmlChar* text, int size) {
    layout_of(parser).write({reinterpret_cast<const char*>(text), static_cast<std::size_t>(size)});
  };
  return callbacks;
}

/// The parser takes quadratic time over a tag's attributes and over unclosed tags, so its input ends at a deadline.
int read_in_time(void* context, char* into, int room) {
  auto& parse = *static_cast<Parse*>(context);
  if (Clock::now() > parse.deadline) return 0;
  const auto size = parse.unread.copy(into, static_cast<std::size_t>(room));
  parse.unread.remove_prefix(size);
  return static_cast<int>(size);
}

std::string html_text(std::string html) {
  [[maybe_unused]] static const bool is_initialized = (::xmlInitParser(), true);
  std::erase(html, '\0');
  Parse parse{.unread = html};
  const std::unique_ptr<htmlParserCtxt, decltype(&::htmlFreeParserCtxt)> parser(::htmlNewParserCtxt(),
                                                                                ::htmlFreeParserCtxt);
  if (!parser) throw std::bad_alloc();
  *parser->sax = layout_callbacks();
  parser->_private = &parse;
  ::htmlCtxtReadIO(
      parser.get(), read_in_time, nullptr, &parse, nullptr, "UTF-8",
      HTML_PARSE_RECOVER | HTML_PARSE_NONET | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING | HTML_PARSE_IGNORE_ENC);
  return parse.layout.finish() + (parse.unread.empty() ? "" : "\n\n[The rest of the page could not be read.]");
}

}  // namespace

std::string page_text(std::string_view body, std::string_view content_type) {
  const auto header = to_lower(content_type);
  const auto type = trim(std::string_view(header).substr(0, header.find(';')));
  const auto head = to_lower(trim(body.substr(0, 4096)));
  const bool is_html = type.empty() ? head.starts_with("<!doctype html") || head.starts_with("<html")
                                    : is_one_of(type, {"text/html", "application/xhtml+xml"});
  auto charset = charset_in(header);
  if (!is_html) return decoded(body, charset);
  return html_text(decoded(body, charset.empty() ? charset_in_meta(head) : charset));
}

}  // namespace roost::agent
