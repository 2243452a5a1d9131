#include "project/checkout.hpp"

#include "machine/command.hpp"

namespace roost::project {
namespace {

// The lock is for an earlier run that outlived its server. A fresh machine goes on from what the session has pushed.
constexpr const char* script = R"sh(
  set -e
  exec 9<.
  flock 9
  [ "$(git config --file .git/config roost.branch 2>/dev/null)" != "$2" ] || exit 0
  if [ ! -d .git ]; then
    rm -rf .roost-clone
    git clone --quiet --no-checkout -- "$1" .roost-clone
    mv .roost-clone/.git .git
  fi
  rm -rf .roost-clone
  start=$(git rev-parse --quiet --verify "refs/remotes/origin/$2" || git rev-parse --quiet --verify HEAD || true)
  git checkout --quiet --force -B "$2" $start
  git config push.default current
  git config push.autoSetupRemote true
  git config user.name >/dev/null || git config --global user.name Roost
  git config user.email >/dev/null || git config --global user.email roost@localhost
  git config roost.branch "$2"
)sh";

}  // namespace

Task<> check_out(std::shared_ptr<machine::Machine> machine, gateway::Repository repository) {
  const auto result = co_await machine::run_script(std::move(machine), script, {repository.url, repository.branch});
  if (result.code == 0) co_return;
  const auto& said = result.err;
  const bool wants_credential =
      said.find("Username") != std::string::npos || said.find("Authentication") != std::string::npos;
  fail(ErrorKind::unavailable, "cannot clone {}: {}{}", repository.url, printable(trim(said)),
       wants_credential
           ? fmt::format(". Store a token with `roost secret set GIT_TOKEN --host {}`, and send the message again",
                         repository.destination().host)
           : "");
}

}  // namespace roost::project
