// Each workspace as a git remote, by git's smart protocol over HTTP. Git runs in the machine, so the host reads no
// repository that an agent wrote.

#include "api/project_routes.hpp"
#include "http/inflate.hpp"
#include "machine/command.hpp"

namespace roost::api {
namespace {

using Machine = std::shared_ptr<machine::Machine>;

constexpr Bytes largest_request = mebibytes(8);
constexpr Bytes largest_advertisement = mebibytes(32);

// What is served is $offer, a repository beside the workspace's that borrows its objects. So that one is only read.
const std::string locate = R"sh(
  set -e
  command -v git >/dev/null || { echo "the machine's image has no git" >&2; exit 1; }
  format=sha1
  [ ! -e .git ] || format=$(git rev-parse --show-object-format)
  offer=$HOME/.roost/offer-$format.git
  # Any object, since another fetch may move the snapshot between two requests of this one.
  upload() {
    GIT_PROTOCOL=$protocol git -c uploadpack.allowAnySHA1InWant=true -c uploadpack.allowFilter=true \
      upload-pack --stateless-rpc "$@" "$offer"
  }
  protocol=$1
)sh";

const std::string advertise_script = locate + R"sh(
  mkdir -p "$HOME/.roost"
  scratch=$(mktemp -d "$HOME/.roost/scratch.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  if [ ! -d "$offer" ]; then
    git init --quiet --bare --template= --object-format="$format" "$scratch/new"
    mv -T "$scratch/new" "$offer" || [ -d "$offer" ]
  fi

  snapshot=refs/heads/roost-snapshot
  touch "$scratch/alternates" "$scratch/packed-refs"
  head= branch=
  if [ -e .git ]; then
    realpath "$(git rev-parse --git-path objects)" >"$scratch/alternates"
    for name in index shallow; do
      file=$(git rev-parse --git-path $name)
      [ ! -e "$file" ] || cp -p "$file" "$scratch/$name"
    done
    git for-each-ref --format='%(objectname) %(refname)' refs/heads refs/tags >"$scratch/all"
    grep -Ev " $snapshot(/|\$)" "$scratch/all" >"$scratch/packed-refs" || true
    head=$(git rev-parse --quiet --verify HEAD) && branch=$(git symbolic-ref --quiet HEAD) || true
  fi
  mv "$scratch/alternates" "$offer/objects/info/"
  if [ -e "$scratch/shallow" ]; then mv "$scratch/shallow" "$offer/"; else rm -f "$offer/shallow"; fi

  aside() (
    [ -e .git ] || export GIT_DIR="$offer" GIT_WORK_TREE=.
    export GIT_OBJECT_DIRECTORY="$offer/objects" GIT_INDEX_FILE="$scratch/index"
    git -c core.splitIndex=false -c core.fsmonitor= -c core.hooksPath=/dev/null "$@"
  )
  # It exits with 1 if it only had to leave out a file.
  aside add --all --ignore-errors . || [ $? = 1 ]
  tree=$(aside write-tree)
  commit=$head
  if [ -z "$head" ] || [ "$tree" != "$(git rev-parse "$head^{tree}")" ]; then
    # Nothing in it depends on when it is made, so the same files give the same commit.
    time=946684800
    [ -z "$head" ] || time=$(git log -1 --no-show-signature --format=%ct "$head")
    commit=$({
      echo "tree $tree"
      [ -z "$head" ] || echo "parent $head"
      printf '%s Roost <roost@localhost> %s +0000\n' author "$time" committer "$time"
      printf '\nWhat is not committed in the workspace\n'
    } | aside hash-object -t commit -w --stdin)
  fi
  echo "$commit $snapshot" >>"$scratch/packed-refs"
  echo "ref: ${branch:-$snapshot}" >"$scratch/HEAD"
  mv "$scratch/packed-refs" "$scratch/HEAD" "$offer/"

  if [ -n "$(find "$offer/config" -mtime +0)" ]; then
    touch "$offer/config"
    git --git-dir="$offer" prune --expire=1.day.ago || true
  fi
  upload --advertise-refs
)sh";

const std::string upload_script = locate + R"sh(
  # As after a restore between a fetch's requests. This is how git's protocol carries an error.
  gone='ERR the machine no longer has what it offered; fetch again'
  if [ -d "$offer" ]; then upload; else printf '%04x%s' $((${#gone} + 4)) "$gone"; fi
)sh";

/// For GIT_PROTOCOL.
std::string protocol_of(const http::Head& head) {
  const auto wishes = split(head.headers.find("Git-Protocol").value_or(""), ':');
  return std::ranges::count(wishes, "version=2") > 0 ? "version=2" : "";
}

[[noreturn]] void refuse_push() {
  fail(ErrorKind::forbidden,
       "a workspace can only be fetched; push to its origin, or copy files in with `roost machine cp`");
}

Task<http::Response> advertise(Machine machine, Call& call) {
  const auto service = call.query("service");
  if (service == "git-receive-pack") refuse_push();
  if (service != "git-upload-pack") fail(ErrorKind::forbidden, "this address is for `git fetch` and `git clone`");

  const auto protocol = protocol_of(call.request.head());
  const auto result = co_await within(
      10min, "the snapshot", machine::run_script(machine, advertise_script, {protocol}, largest_advertisement));
  if (result.code != 0) fail(ErrorKind::conflict, "cannot offer the workspace: {}", printable(trim(result.err), 1500));
  if (std::ssize(result.out) >= largest_advertisement.count)
    fail(ErrorKind::too_large, "the workspace's branches and tags take over {}", to_string(largest_advertisement));
  http::Response response{.body = (protocol.empty() ? "001e# service=git-upload-pack\n0000" : "") + result.out};
  response.headers.add("Content-Type", "application/x-git-upload-pack-advertisement");
  co_return response;
}

/// Git tells the client of its own failures, in what it prints.
Task<> relay_output(machine::Command& command, ByteSink& client, bool& has_exited) {
  co_await command.follow(0);
  while (!has_exited) {
    const auto output = co_await command.read();
    has_exited = std::holds_alternative<wire::Exit>(output);
    if (const auto* printed = std::get_if<machine::Printed>(&output); printed != nullptr && !printed->is_error)
      co_await client.write(printed->bytes);
    co_await command.acknowledge(command.offset());
  }
}

Task<> send_pack(machine::Command command, std::string protocol, std::string wants, ByteSink& client) {
  bool has_exited = false;
  const auto run = [&]() -> Task<> {
    co_await command.start({.argv = {"sh", "-c", upload_script, "sh", protocol},
                            .input = true,
                            .overflow = wire::Overflow::block,
                            .ends_in_copies = true});
    StringSource input(wants);
    co_await race(machine::feed(command, input), relay_output(command, client, has_exited));
  };
  const auto end = [&]() -> Task<> {
    if (!has_exited) co_await within(5s, "ending git", command.signal(9));
  };
  co_await finally(run(), end());
}

Task<http::Response> upload(Machine machine, Call& call) {
  const auto& head = call.request.head();
  std::optional<http::Inflater> inflater;
  if (head.headers.find("Content-Encoding") == "gzip") inflater.emplace(call.request);
  auto wants = co_await read_all(inflater ? static_cast<ByteSource&>(*inflater) : call.request, largest_request);
  auto command = co_await machine::Command::on(machine, CommandId::generate());
  co_return http::stream_response("application/x-git-upload-pack-result",
                                  std::bind_front(send_pack, std::move(command), protocol_of(head), std::move(wants)));
}

using Finder = std::function<Task<Machine>(const Call&)>;
using Action = Task<http::Response> (*)(Machine, Call&);

/// Git shows its user an error only if it is plain text.
Task<http::Response> answer(Finder find, Action action, Call& call) {
  try {
    co_return co_await action(co_await find(call), call);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) throw;
    co_return http::text_response(error.what(), error.http_status());
  }
}

void add_remote(Router& router, const std::string& path, const Finder& find) {
  router.add("GET", path + "/info/refs", "For `git fetch`: the workspace's branches, and a snapshot of the rest")
      .query("service", "git-upload-pack")
      .takes_token_as_password()
      .gives("application/x-git-upload-pack-advertisement")
      .handle(std::bind_front(answer, find, advertise));
  router.add("POST", path + "/git-upload-pack", "For `git fetch`: the objects; the token may be the password")
      .takes_token_as_password()
      .needs(identity::Access::read)
      .takes("application/x-git-upload-pack-request")
      .gives("application/x-git-upload-pack-result")
      .handle(std::bind_front(answer, find, upload));
}

}  // namespace

void add_remote_routes(Router& router, session::Sessions& sessions, machine::Machines& machines) {
  add_remote(router, "/machines/{id}/git",
             [&](const Call& call) -> Task<Machine> { co_return machine_of(call, machines); });
  add_remote(router, "/sessions/{id}/git", [&](const Call& call) -> Task<Machine> {
    const auto place = co_await sessions.workplace(call.caller.user, call.id<SessionId>());
    if (!place.machine) fail(ErrorKind::conflict, "the session has no machine now, and so no files");
    co_return place.machine;
  });
}

}  // namespace roost::api
