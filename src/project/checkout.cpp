#include "project/checkout.hpp"

#include "machine/command.hpp"

namespace roost::project {
namespace {

// `roost.branch` is set last, so it says that all is done. Until then no agent has run, and git's own lock files can
// only be those of a run that was killed. Our lock is for an earlier run that outlived its server.
constexpr const char* script = R"sh(
  set -e
  url=$1 branch=$2 base=$3 name=$4 email=$5 host=$6 site=$7
  export GIT_TERMINAL_PROMPT=0
  exec 9<.
  flock 9

  # Git may leave a process behind, which must not keep the lock.
  git() { command git "$@" 9<&-; }

  commit_of() { git rev-parse --quiet --verify "refs/remotes/origin/$1"; }

  clone() {
    git clone --quiet --no-checkout -- "$url" .roost-clone
    mv .roost-clone/.git .git
  }

  fetch() {
    find .git -name objects -prune -o -name '*.lock' -type f -exec rm -f {} +
    git config remote.origin.url "$url"
    git fetch --quiet --prune --no-recurse-submodules --no-auto-gc origin
    commit_of HEAD >/dev/null 2>&1 || git remote set-head origin --auto >/dev/null 2>&1 || true
  }

  begin_branch() {
    default=$(git symbolic-ref --quiet refs/remotes/origin/HEAD || true)
    from=${base:-${default#refs/remotes/origin/}}
    if start=$(commit_of "$branch" || commit_of "$from"); then
      git checkout --quiet --force --no-recurse-submodules -B "${branch:-$from}" "$start"
      # An agent compares its work with the local branch of that name.
      [ -z "$branch" ] || git branch --quiet --force "$from" "refs/remotes/origin/$from" 2>/dev/null || true
    elif [ -n "$base" ]; then
      echo "it has no branch $base" >&2
      exit 1
    elif [ -n "$branch" ]; then
      git symbolic-ref HEAD "refs/heads/$branch"
    fi
  }

  # Not `git checkout`, which refuses in the middle of a merge.
  take_over_work() {
    ! git rev-parse --quiet --verify HEAD >/dev/null || git update-ref "refs/heads/$branch" HEAD
    git symbolic-ref HEAD "refs/heads/$branch"
  }

  # A machine has no SSH key, and the gateway adds the credential to HTTPS alone.
  use_https_for() {
    prefix=$(printf '%s\n' "$1" | sed -nE 's#^((ssh|git)://[^/]+/|[^/:]+@[^/:]+:/?).*#\1#p')
    [ -n "$prefix" ] || return 0
    server=$(printf '%s\n' "$prefix" | sed -E 's#^[a-z]+://##; s#^.*@##; s#[:/].*##')
    if [ "$server" = "$host" ]; then server=$site; else server=https://$server; fi
    git config --global --replace-all --fixed-value "url.$server/.insteadOf" "$prefix" "$prefix"
  }

  # One by one, so that a failure spares the others. It prints those that failed.
  update_submodules() {
    [ -f .gitmodules ] || return 0
    git submodule --quiet sync >&2 || true
    git config --file .gitmodules --name-only --get-regexp '^submodule\..*\.path$' | while IFS= read -r key; do
      path=$(git config --file .gitmodules "$key")
      git --literal-pathspecs ls-files --stage -- "$path" 2>/dev/null | grep -q ^160000 || continue
      use_https_for "$(git config --file .gitmodules "${key%.path}.url")"
      if ! git submodule --quiet update --init --force -- "$path" </dev/null >&2; then
        printf '%s\n' "$1$path"
      elif [ -e "$path/.git" ]; then
        (cd "./$path" && update_submodules "$1$path/")
      fi
    done
  }

  identify() {
    if [ -n "$2" ]; then
      git config --global --replace-all "$1" "$2"
    else
      git config "$1" >/dev/null || git config --global "$1" "$3"
    fi
  }

  owner=$(git config --file .git/config roost.branch 2>/dev/null || true)
  [ -z "$owner" ] || [ "$owner" != "$branch" ] || exit 0
  if [ -n "$owner" ] && [ -n "$branch" ]; then
    take_over_work
  else
    rm -rf .roost-clone
    if [ -d .git ]; then fetch; else clone; fi
    rm -rf .roost-clone
    begin_branch
    update_submodules ""
  fi
  identify user.name "$name" Roost
  identify user.email "$email" roost@localhost
  git config push.default current
  git config push.autoSetupRemote true
  [ -z "$branch" ] || git config roost.branch "$branch"
)sh";

std::string advice_for(const gateway::Repository& repository, std::string_view complaint) {
  if (complaint.find("Username") == std::string::npos && complaint.find("Authentication") == std::string::npos)
    return "";
  return fmt::format(
      ". Store a token with `roost secret set GIT_TOKEN --host {0}` or, for GitHub, `roost github connect --host {0}`, "
      "and try again",
      repository.destination().host);
}

}  // namespace

Task<std::optional<std::string>> check_out(std::shared_ptr<machine::Machine> machine, gateway::Repository repository) {
  const auto url = http::parse_url(repository.url).value();
  const auto author = repository.author.value_or(gateway::Author());
  const auto result = co_await machine::run_script(
      std::move(machine), script,
      {repository.url, repository.branch, repository.base.value_or(""), author.name, author.email, url.address.host,
       (url.tls ? "https://" : "http://") + url.authority});
  const auto complaint = printable(trim(result.err));
  if (result.code != 0)
    fail(ErrorKind::unavailable, "cannot clone {}: {}{}", repository.url, complaint, advice_for(repository, complaint));
  if (result.out.empty()) co_return std::nullopt;
  co_return fmt::format("these submodules are missing: {}. `git submodule update --init --recursive` tries again. {}",
                        printable(join(split(result.out, '\n'), ", "), 500), printable(complaint, 600));
}

}  // namespace roost::project
