#include "memory/leaks.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

namespace roost::memory {
namespace {

/// A short one would be found in ordinary words.
constexpr std::size_t shortest_known = 8;

struct Shape {
  std::string_view prefix;
  std::size_t least;  ///< Of the letters after it.
  const char* kind;
};

constexpr std::array shapes{Shape{"AKIA", 16, "an AWS access key"},
                            Shape{"ASIA", 16, "an AWS access key"},
                            Shape{"AIza", 35, "a Google API key"},
                            Shape{"ghp_", 30, "a GitHub token"},
                            Shape{"gho_", 30, "a GitHub token"},
                            Shape{"ghs_", 30, "a GitHub token"},
                            Shape{"ghu_", 30, "a GitHub token"},
                            Shape{"ghr_", 30, "a GitHub token"},
                            Shape{"github_pat_", 30, "a GitHub token"},
                            Shape{"glpat-", 20, "a GitLab token"},
                            Shape{"hf_", 30, "a Hugging Face token"},
                            Shape{"npm_", 36, "an npm token"},
                            Shape{"pypi-AgE", 50, "a PyPI token"},
                            Shape{"rk_live_", 20, "a Stripe key"},
                            Shape{"sk_live_", 20, "a Stripe key"},
                            Shape{"sk-ant-", 20, "an Anthropic key"},
                            Shape{"sk-", 32, "an API key"},
                            Shape{"xoxb-", 20, "a Slack token"},
                            Shape{"xoxp-", 20, "a Slack token"},
                            Shape{"roost_", 40, "a Roost token"}};

bool is_key_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '-';
}

/// Not a row of x's, nor a slug made of words.
bool looks_random(std::string_view letters) {
  const auto has = [&](int (*test)(int)) {
    return std::ranges::any_of(letters, [&](char letter) { return test(static_cast<unsigned char>(letter)) != 0; });
  };
  const bool is_slug =
      !has(std::isupper) && std::ranges::count_if(letters, [](char one) { return one == '-' || one == '_'; }) > 3;
  return std::set(letters.begin(), letters.end()).size() >= 8 && !is_slug && (has(std::isdigit) || has(std::isupper));
}

void find_tokens(std::string_view text, std::vector<Leak>& leaks) {
  for (std::size_t at = 0; at < text.size();) {
    const auto rest = text.substr(at);
    const auto word = rest.substr(0, std::ranges::find_if_not(rest, is_key_letter) - rest.begin());
    const auto* shape =
        word.size() < 20 ? shapes.end()
                         : std::ranges::find_if(
                               shapes,
                               [&](const Shape& one) {
                                 const bool is_aws = one.least == 16;
                                 return word.starts_with(one.prefix) && word.size() >= one.prefix.size() + one.least &&
                                        (!is_aws || (word.size() == 20 &&
                                                     word.find_first_of("abcdefghijklmnopqrstuvwxyz_-") == word.npos));
                               });
    if (shape != shapes.end() && looks_random(word.substr(shape->prefix.size())))
      leaks.push_back({at, word.size(), shape->kind});
    at += word.size() + 1;
  }
}

void find_private_keys(std::string_view text, std::vector<Leak>& leaks) {
  for (std::size_t at = 0; (at = text.find("-----BEGIN ", at)) != std::string_view::npos; ++at) {
    const auto label = text.substr(at + 5, 60);
    if (label.substr(0, label.find("-----")).find("PRIVATE KEY") == std::string_view::npos) continue;
    const auto end = text.substr(at, 16384).find("-----END ");
    leaks.push_back({at, std::min(end, std::min<std::size_t>(text.size() - at, 4096)), "a private key"});
  }
}

void find_passwords_in_urls(std::string_view text, std::vector<Leak>& leaks) {
  for (std::size_t at = 0; (at = text.find("://", at)) != std::string_view::npos;) {
    auto authority = text.substr(at += 3, 300);
    authority = authority.substr(0, authority.find_first_of("/ \t\r\n\"'<>)?#"));
    const auto colon = authority.find(':');
    const auto end = authority.rfind('@');
    if (end == std::string_view::npos || colon >= end) continue;
    const auto password = authority.substr(colon + 1, end - colon - 1);
    if (password.size() >= 10 && password.find_first_of("${") != 0 &&
        password.find_first_of("0123456789") != password.npos && looks_random(password)) {
      leaks.push_back({at + colon + 1, password.size(), "a password in a URL"});
    }
  }
}

}  // namespace

std::vector<Leak> find_leaks(std::string_view text, const std::vector<std::string>& known) {
  std::vector<Leak> leaks;
  find_tokens(text, leaks);
  find_private_keys(text, leaks);
  find_passwords_in_urls(text, leaks);
  for (const auto& value : known) {
    if (value.size() < shortest_known) continue;
    for (std::size_t at = 0; (at = text.find(value, at)) != std::string_view::npos; at += value.size())
      leaks.push_back({at, value.size(), "one of your stored secrets"});
  }
  std::ranges::sort(leaks, {}, &Leak::offset);
  return leaks;
}

std::string without_leaks(std::string text, const std::vector<std::string>& known) {
  std::string clean;
  std::size_t done = 0;
  for (const auto& leak : find_leaks(text, known)) {
    if (leak.offset >= done) clean += text.substr(done, leak.offset - done) + "[secret]";
    done = std::max(done, leak.offset + leak.size);
  }
  return clean + text.substr(done);
}

}  // namespace roost::memory
