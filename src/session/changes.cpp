#include "session/changes.hpp"

#include "base/peek.hpp"
#include "machine/command.hpp"

namespace roost::session {
namespace {

constexpr Bytes largest_diff = mebibytes(32);

// Sets $tree to the workspace as it is, and leaves the repository's index and branches alone. A folder that began as no
// repository has one kept outside it.
const std::string snapshot = R"sh(
  set -e
  outside=$HOME/.roost/baseline.git
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  if [ -e "$outside/roost-base" ] || [ ! -e .git ]; then
    [ -d "$outside" ] || git init --quiet --bare "$outside"
    export GIT_DIR="$outside" GIT_WORK_TREE=.
  fi
  folder=$(git rev-parse --git-dir)
  [ ! -e "$folder/index" ] || cp -p "$folder/index" "$scratch/index"
  export GIT_INDEX_FILE="$scratch/index"
  git add --all --ignore-errors . || true
  tree=$(git write-tree)
)sh";

const std::string baseline_script = snapshot + R"sh(
  git update-ref refs/roost/base "$tree"
  touch "$folder/roost-base"
)sh";

const std::string diff_script = snapshot + R"sh(
  base=$(git rev-parse --quiet --verify refs/roost/base || git merge-base HEAD origin/HEAD 2>/dev/null ||
    { [ -z "$1" ] || git rev-parse --quiet --verify HEAD; } | grep . || git mktree </dev/null)
  git -c core.quotePath=false diff-tree --patch --binary --find-renames "$base" "$tree"
)sh";

constexpr const char* push_script = R"sh(
  set -e
  git add --all
  git diff --cached --quiet || git commit --quiet --message "$3" >&2
  git push --quiet -- "$1" "HEAD:refs/heads/$2" >&2
  git update-ref "refs/remotes/origin/$2" HEAD
  git rev-parse HEAD
)sh";

Task<std::string> run_git(std::shared_ptr<machine::Machine> machine, std::string what, std::string script,
                          std::vector<std::string> arguments) {
  auto result = co_await within(10min, what, machine::run_script(machine, script, arguments, largest_diff));
  if (result.code != 0) fail(ErrorKind::conflict, "{} failed: {}", what, printable(trim(result.err), 1500));
  if (std::ssize(result.out) >= largest_diff.count) {
    fail(ErrorKind::too_large, "the diff is over {}; add build output to .gitignore, or push the branch",
         to_string(largest_diff));
  }
  co_return std::move(result.out);
}

std::shared_ptr<machine::Machine> require_machine(const Workplace& place) {
  if (place.machine) return place.machine;
  fail(ErrorKind::conflict, "the session has no machine now, and so no files");
}

std::string complaint_in(Peek reply) {
  auto text = reply["message"].text();
  for (const auto error : reply["errors"].items())
    text += "; " + (error["message"] ? error["message"].text() : error["field"].text() + " is " + error["code"].text());
  return text;
}

/// GitHub's REST API, for one repository.
class GitHub {
 public:
  GitHub(gateway::Gateway& gateway, UserId owner, const gateway::Repository& repository)
      : gateway_(gateway), owner_(std::move(owner)), repository_(repository) {
    const auto url = http::parse_url(repository.url).value();
    auto path = split(url.prefix, '/');
    if (path.size() != 2) fail(ErrorKind::invalid, "{} is not a GitHub repository's URL", repository.url);
    if (path[1].ends_with(".git")) path[1].resize(path[1].size() - 4);
    account = path[0];
    const auto api = url.authority == "github.com" ? "https://api.github.com"
                                                   : (url.tls ? "https://" : "http://") + url.authority + "/api/v3";
    url_ = fmt::format("{}/repos/{}", api, join(path, "/"));

    for (const auto& secret : gateway.credentials().bound_to(owner_, repository.destination())) {
      if (secret_ || secret->info.kind == identity::SecretKind::model) continue;
      if (repository.secret.value_or(secret->info.name) == secret->info.name) secret_ = secret;
    }
    if (!secret_)
      fail(ErrorKind::invalid, "store a token first, with `roost secret set GIT_TOKEN --host {}`", url.authority);
    gateway::require_safe_url(url_, "the repository's URL", secret_->info.allow_http);
  }

  /// With a body, it is a POST.
  Task<Json> call(std::string path, Json body = nullptr) {
    secret_ = co_await gateway_.credentials().fresh(owner_, secret_);
    http::ClientRequest request{.method = body.is_null() ? "GET" : "POST",
                                .body = body.is_null() ? "" : json_text(body)};
    request.headers.add("Authorization", "Bearer " + secret_->contents.value);
    request.headers.add("Accept", "application/vnd.github+json");
    request.headers.add("Content-Type", "application/json");
    const auto answer = co_await gateway_.outbound().fetch(
        {owner_, url_ + path, repository_.reaches_private, secret_->info.name}, std::move(request));
    const auto reply = try_parse_json(replace_all(answer.body, secret_->contents.value, "[secret]")).value_or(nullptr);
    if (answer.status / 100 == 2) co_return reply;
    fail(answer.status == 422 ? ErrorKind::conflict : ErrorKind::unavailable, "GitHub answered {}: {}", answer.status,
         printable(complaint_in(Peek(reply)), 500));
  }

  std::string account;

 private:
  gateway::Gateway& gateway_;
  UserId owner_;
  const gateway::Repository& repository_;
  std::string url_;
  identity::Secrets::Held secret_;
};

const gateway::Repository& require_repository(const Workplace& place) {
  if (place.grants.repository) return *place.grants.repository;
  fail(ErrorKind::conflict,
       "the session was not made with --repo, so it has nowhere to push; `roost diff` gives its changes");
}

}  // namespace

Task<> mark_baseline(const Sessions& sessions, UserId owner, SessionId id) {
  co_await run_git(require_machine(co_await sessions.workplace(owner, id)), "noting the workspace", baseline_script,
                   {});
}

Task<std::string> diff_of(const Sessions& sessions, UserId owner, SessionId id) {
  const auto place = co_await sessions.workplace(owner, id);
  if (!place.info.machine) co_return "";
  // With no baseline, a repository that is there was copied in by the shell agent's user, or made by another agent.
  co_return co_await run_git(require_machine(place), "the diff", diff_script,
                             {place.info.agent == "shell" ? "copied" : ""});
}

Task<Pushed> push_branch(const Sessions& sessions, UserId owner, SessionId id, std::optional<std::string> message) {
  const auto place = co_await sessions.workplace(owner, id);
  const auto& repository = require_repository(place);
  const auto commit = co_await run_git(require_machine(place), "the push", push_script,
                                       {repository.url, repository.branch, message.value_or(place.info.title)});
  co_return Pushed{repository.url, repository.branch, printable(trim(commit), 64)};
}

Task<PullRequest> open_pull_request(const Sessions& sessions, gateway::Gateway& gateway, UserId owner, SessionId id,
                                    PullRequestDraft draft) {
  const auto place = co_await sessions.workplace(owner, id);
  GitHub github(gateway, owner, require_repository(place));
  const auto& branch = require_repository(place).branch;
  // What was pushed outlasts a disposable machine.
  if (place.machine) co_await push_branch(sessions, owner, id, draft.title);
  if (!draft.base) {
    const auto repository = co_await github.call("");
    draft.base = Peek(repository)["default_branch"].text();
  }
  if (!draft.title) draft.title = place.info.title;
  auto wanted = to_json(draft);
  wanted.as_object()["head"] = branch;

  Json made;
  std::optional<Error> refusal;
  try {
    made = co_await github.call("/pulls", wanted);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::conflict) throw;
    refusal = error;
  }
  if (refusal) {
    const auto open = co_await github.call(http::with_query("/pulls", {{"head", github.account + ":" + branch}}));
    made = Peek(open).first().json();
    if (made.is_null()) throw Error(*refusal);
  }
  co_return PullRequest{printable(Peek(made)["html_url"].text()), Peek(made)["number"].integer().value_or(0), branch};
}

}  // namespace roost::session
