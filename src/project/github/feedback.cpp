#include "project/github/feedback.hpp"

#include "base/peek.hpp"

namespace roost::project::github {
namespace {

constexpr std::size_t longest_quote = 4000;
constexpr int most_remarks = 10;

/// No line of it can pass for one of ours.
std::string as_quote(std::string_view text) {
  std::string quote;
  for (const auto& line : split(replace_all(clip(trim(text), longest_quote), "\r", "\n"), '\n'))
    quote += "> " + printable(line, longest_quote) + "\n";
  return quote;
}

std::string name_in(Peek value) {
  return encode(printable(value.text(), 200));
}

std::string key_of(std::string_view kind, Peek item) {
  return fmt::format("{} {}", kind, item["id"].integer().value_or(0));
}

bool is_among(Peek value, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return value == word; });
}

/// The lines of a job's log that lead to its last error, without their times. What follows is only its cleaning up.
std::string end_of_log(std::string_view log) {
  if (const auto error = log.rfind("##[error]"); error != std::string_view::npos)
    log = log.substr(0, log.find('\n', error));
  auto lines = split(log.substr(log.size() - std::min(log.size(), longest_quote)), '\n');
  for (auto& line : lines) {
    constexpr std::size_t time_size = sizeof "2020-01-01T00:00:00.0000000Z";
    if (line.size() >= time_size && line[10] == 'T' && line.substr(time_size - 2, 2) == "Z ") line.erase(0, time_size);
  }
  return join(lines, "\n");
}

bool is_refusal(const Error& error) {
  return error.kind() == ErrorKind::forbidden || error.kind() == ErrorKind::not_found;
}

class Reader {
 public:
  Reader(Client& client, const Remote& remote, std::set<std::string> known)
      : client_(client), access_(remote.access), root_(remote.name.api_path()), known_(std::move(known)) {}

  Task<> read_check_runs(const std::string& commit) {
    for (const auto& json : co_await list("/commits/" + http::escape(commit) + "/check-runs", "check_runs")) {
      const Peek run(json);
      // An app may run a check again under the same id.
      const auto key = key_of("check", run) + " " + printable(run["completed_at"].text(), 40);
      if (!is_among(run["conclusion"], {"failure", "timed_out"}) || !wants(key)) continue;
      const auto output = run["output"];
      add({key,
           fmt::format("The check {} {} on {}:", name_in(run["name"]),
                       run["conclusion"] == "failure" ? "failed" : "timed out", printable(commit.substr(0, 7))),
           as_quote(join({run["html_url"].text(), output["title"].text(), output["summary"].text(),
                          output["text"].text(), co_await log_of(run)},
                         "\n"))});
    }
  }

  Task<> read_statuses(const std::string& commit) {
    for (const auto& json : co_await list("/commits/" + http::escape(commit) + "/status", "statuses")) {
      const Peek status(json);
      const auto key = key_of("status", status);
      if (!is_among(status["state"], {"failure", "error"}) || !wants(key)) continue;
      add({key, fmt::format("The check {} failed on {}:", name_in(status["context"]), printable(commit.substr(0, 7))),
           as_quote(status["target_url"].text() + "\n" + status["description"].text())});
    }
  }

  Task<> read_reviews(std::int64_t number) {
    for (const auto& json : co_await list(fmt::format("/pulls/{}/reviews", number))) {
      const Peek review(json);
      if (review["state"] != "PENDING") submitted_.insert(review["id"].integer());
      const bool asks = review["state"] == "CHANGES_REQUESTED";
      const bool approves = review["state"] == "APPROVED";
      const bool says = (approves || review["state"] == "COMMENTED") && !trim(review["body"].text()).empty();
      if (asks || says)
        co_await hear("review", review, asks ? "asked for changes" : approves ? "approved" : "reviewed it");
    }
  }

  /// After the reviews: a comment is a draft until its review is submitted.
  Task<> read_review_comments(std::int64_t number) {
    for (const auto& json : co_await list(fmt::format("/pulls/{}/comments", number))) {
      const Peek comment(json);
      const auto review = comment["pull_request_review_id"].integer();
      if (review && !submitted_.contains(review)) continue;
      const auto line = (comment["line"] ? comment["line"] : comment["original_line"]).integer();
      co_await hear(
          "review comment", comment,
          fmt::format("commented on {}{}", name_in(comment["path"]), line ? fmt::format(", line {}", *line) : ""));
    }
  }

  Task<> read_comments(std::int64_t number) {
    for (const auto& json : co_await list(fmt::format("/issues/{}/comments", number)))
      co_await hear("comment", Peek(json), "commented");
  }

  std::vector<Remark> remarks;

 private:
  /// A token may lack the right to one kind, as a fine-grained one does for check runs.
  Task<boost::json::array> list(std::string path, std::string field = "") {
    try {
      co_return co_await client_.list(access_, root_ + path, field);
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
    }
    co_return boost::json::array();
  }

  /// An item can be on two pages, if the list changed between them.
  bool wants(const std::string& key) { return count_ < most_remarks && known_.insert(key).second; }

  void add(Remark remark) {
    if (!remark.headline.empty()) ++count_;
    remarks.push_back(std::move(remark));
  }

  Task<> hear(std::string_view kind, Peek item, std::string action) {
    const auto key = key_of(kind, item);
    if (!wants(key)) co_return;
    const auto login = item["user"]["login"];
    if (!writers_.contains(login.text())) writers_[login.text()] = co_await is_by_writer(item);
    if (!writers_.at(login.text())) co_return add({key});
    add({key, fmt::format("{} {}:", name_in(login), action), as_quote(item["body"].text())});
  }

  /// The association is the second choice: a member may have no right to write, and a private one seems a stranger.
  Task<bool> is_by_writer(Peek item) {
    const auto login = item["user"]["login"].text();
    if (login.empty()) co_return false;
    try {
      const auto right = co_await client_.get(access_, root_ + "/collaborators/" + http::escape(login) + "/permission");
      co_return is_among(Peek(right)["permission"], {"admin", "write"});
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
    }
    co_return is_among(item["author_association"], {"OWNER", "MEMBER", "COLLABORATOR"});
  }

  /// A job of GitHub Actions says nothing in its check run, and the agent has no token to fetch its log.
  Task<std::string> log_of(Peek run) {
    if (run["app"]["slug"] != "github-actions") co_return "";
    try {
      const auto path = fmt::format("{}/actions/jobs/{}/logs", root_, run["id"].integer().value_or(0));
      co_return end_of_log(co_await client_.download(access_, path));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::busy) throw;
      co_return fmt::format("Its log cannot be read: {}", error.what());
    }
  }

  Client& client_;
  Access access_;
  std::string root_;
  std::set<std::string> known_;
  std::set<std::optional<std::int64_t>> submitted_;
  std::map<std::string, bool> writers_;
  int count_ = 0;
};

}  // namespace

Task<std::vector<Remark>> read_feedback(Client& client, Remote remote, std::int64_t number, std::string commit,
                                        std::set<std::string> known) {
  Reader reader(client, remote, std::move(known));
  co_await reader.read_reviews(number);
  co_await reader.read_review_comments(number);
  co_await reader.read_comments(number);
  co_await reader.read_check_runs(commit);
  co_await reader.read_statuses(commit);
  co_return std::move(reader.remarks);
}

}  // namespace roost::project::github
