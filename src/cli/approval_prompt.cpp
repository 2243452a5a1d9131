#include "cli/approval_prompt.hpp"

#include <algorithm>

#include "cli/fields.hpp"
#include "http/url.hpp"

namespace roost::cli {

void ApprovalPrompt::open(const Json& approval) {
  const auto is_same = [id = text_in(approval, "approval")](const Json& one) { return text_in(one, "approval") == id; };
  if (!is_same(current_) && std::ranges::none_of(waiting_, is_same)) waiting_.push_back(approval);
}

void ApprovalPrompt::close(const std::string& id) {
  std::erase_if(waiting_, [&](const Json& one) { return text_in(one, "approval") == id; });
  if (text_in(current_, "approval") == id) current_ = nullptr;
}

bool ApprovalPrompt::advance() {
  if (!current_.is_null() || waiting_.empty()) return false;
  current_ = std::move(waiting_.back());
  waiting_.pop_back();
  return true;
}

std::string ApprovalPrompt::choices() const {
  if (is_question()) return "answer";
  return fmt::format("y/n{}{}", offers("machine") ? "/m" : "", offers("always") ? "/a" : "");
}

std::string ApprovalPrompt::legend() const {
  if (!is_question())
    return fmt::format("y yes, n no{}{}", offers("machine") ? ", m for this machine" : "",
                       offers("always") ? ", a always" : "");
  return texts_in(field(current_, "details"), "options").empty() ? "type an answer" : "type an answer or its number";
}

std::optional<ApprovalPrompt::Answer> ApprovalPrompt::interpret(std::string_view line) const {
  if (current_.is_null() || line.empty()) return std::nullopt;
  const auto path = "/approvals/" + http::escape(text_in(current_, "approval"));
  if (is_question()) {
    const auto options = texts_in(field(current_, "details"), "options");
    const auto number = static_cast<std::size_t>(parse_count(line).value_or(0));
    const auto answer = number >= 1 && number <= options.size() ? options[number - 1] : std::string(line);
    return Answer{path + "/approve", {{"answer", answer}}};
  }
  const auto word = to_lower(line);
  const auto is = [&](const std::string& choice) { return word == choice || word == choice.substr(0, 1); };
  if (is("yes")) return Answer{path + "/approve", {}};
  if (is("no")) return Answer{path + "/deny", {}};
  for (const std::string scope : {"machine", "always"}) {
    if (is(scope) && offers(scope)) return Answer{path + "/approve", {{"scope", scope}}};
  }
  return std::nullopt;
}

bool ApprovalPrompt::is_question() const {
  return text_in(current_, "kind") == "question";
}

bool ApprovalPrompt::offers(std::string_view scope) const {
  return std::ranges::count(texts_in(current_, "scopes"), scope) > 0;
}

}  // namespace roost::cli
