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
  base=$(git rev-parse --quiet --verify refs/roost/base || git merge-base HEAD "refs/remotes/origin/$2" 2>/dev/null ||
    git merge-base HEAD origin/HEAD 2>/dev/null ||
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
  const auto base = place.grants.repository ? place.grants.repository->base : std::nullopt;
  // With no baseline, a repository that is there was copied in by the shell agent's user, or made by another agent.
  co_return co_await run_git(require_machine(place), "the diff", diff_script,
                             {place.info.agent == "shell" ? "copied" : "", base.value_or("HEAD")});
}

Task<Pushed> push_branch(const Sessions& sessions, UserId owner, SessionId id, std::optional<std::string> message) {
  const auto place = co_await sessions.workplace(owner, id);
  const auto& repository = require_repository(place);
  const auto commit = co_await run_git(require_machine(place), "the push", push_script,
                                       {repository.url, repository.branch, message.value_or(place.info.title)});
  co_return Pushed{repository.url, repository.branch, printable(trim(commit), 64)};
}

Task<PullRequest> open_pull_request(const Sessions& sessions, PullRequests& pull_requests, UserId owner, SessionId id,
                                    PullRequestDraft draft) {
  const auto place = co_await sessions.workplace(owner, id);
  const auto& repository = require_repository(place);
  const auto remote = pull_requests.github().remote(owner, repository);
  auto& client = pull_requests.github().client();
  // What was pushed outlasts a disposable machine.
  if (place.machine) co_await push_branch(sessions, owner, id, draft.title);
  if (!draft.base) draft.base = repository.base;
  if (!draft.base) {
    const auto described = co_await client.get(remote.access, remote.name.api_path());
    draft.base = Peek(described)["default_branch"].text();
  }
  if (!draft.title) draft.title = place.info.title;
  auto wanted = to_json(draft);
  wanted.as_object()["head"] = repository.branch;

  Json made;
  std::optional<Error> refusal;
  try {
    made = co_await client.post(remote.access, remote.name.api_path() + "/pulls", wanted);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::conflict) throw;
    refusal = error;
  }
  if (refusal) {
    made = co_await find_pull_request(client, remote, repository.branch);
    if (made.is_null()) throw Error(*refusal);
  }
  const auto number = Peek(made)["number"].integer();
  if (number) co_await pull_requests.follow(owner, id, *number);
  co_return PullRequest{printable(Peek(made)["html_url"].text()), number.value_or(0), repository.branch};
}

}  // namespace roost::session
