#include "memory/transport.hpp"

#include <charconv>

#include "http/inflate.hpp"
#include "memory/git_program.hpp"
#include "memory/view.hpp"

namespace roost::memory {
namespace {

constexpr Bytes largest_guest_push = mebibytes(128);
constexpr int recent_commits = 200;
constexpr std::string_view main_ref = "refs/heads/main";

std::string packet(std::string_view payload) {
  return fmt::format("{:04x}{}", payload.size() + 4, payload);
}

http::Response git_response(const std::string& type, std::string body) {
  http::Response response{.body = std::move(body)};
  response.headers.add("Content-Type", "application/x-" + type);
  return response;
}

/// The repository that the peer sees, up to date. It needs a lease.
Task<fs::path> repository_for(Vault& vault, const Peer& peer) {
  if (peer.folders.is_all()) co_return vault.repository();
  const auto view = view_of(vault, peer.machine.value());
  co_await vault.advance([&](const Snapshot& snapshot) {
    refresh_view(view, snapshot, peer.folders);
    return snapshot.commit;
  });
  co_return view;
}

/// A sender that is behind does not know the tip, and without the recent commits it would send all that it has.
std::string advertise_for_push(const Repository& repository) {
  auto id = repository.tip().value();
  auto text = packet("# service=git-receive-pack\n") + "0000" +
              packet(fmt::format("{} {}{}report-status delete-refs side-band-64k ofs-delta push-options\n", id.str(),
                                 main_ref, '\0'));
  for (int count = 0; count < recent_commits; ++count) {
    const auto parents = repository.commit(id).parents;
    for (const auto& parent : parents) text += packet(parent.str() + " .have\n");
    if (parents.empty()) break;
    id = parents[0];
  }
  return text + "0000";
}

Task<http::Response> serve_fetch(Vault& vault, const Peer& peer, http::Request& request, bool only_advertises) {
  const auto& headers = request.head().headers;
  const bool is_version_2 = headers.find("Git-Protocol").value_or("").find("version=2") != std::string::npos;
  std::optional<http::Inflater> inflater;
  if (headers.find("Content-Encoding") == "gzip") inflater.emplace(request);
  co_await vault.lease();
  const auto wants =
      co_await spool(inflater ? static_cast<ByteSource&>(*inflater) : request, vault.scratch_folder(), mebibytes(8));

  // A clone pushes nothing that it has seen on the branch.
  if (peer.machine) co_await vault.confirm();
  const auto held = co_await vault.lease();
  GitCall call{{}, {"-c", "pack.threads=1", "upload-pack", "--stateless-rpc"}, wants.get()};
  if (is_version_2) call.environment = {"GIT_PROTOCOL=version=2"};
  if (only_advertises) call.arguments.emplace_back("--advertise-refs");
  call.arguments.push_back(co_await repository_for(vault, peer));
  // Into a file, so that a slow reader holds no lease.
  auto output = co_await run_git(std::move(call), vault.scratch_folder());
  if (!only_advertises) co_return file_response("application/x-git-upload-pack-result", std::move(output));
  co_return git_response(
      "git-upload-pack-advertisement",
      (is_version_2 ? "" : packet("# service=git-upload-pack\n") + "0000") + read_to_end(output.get()));
}

struct Update {
  Oid old_commit;
  Oid new_commit;
  std::string ref;
};

struct Push {
  std::vector<Update> updates;
  std::vector<std::string> capabilities;
  std::vector<std::string> options;
};

Task<Push> read_push(ByteSource& body) {
  Push push;
  for (auto& line : co_await read_packets(body)) {
    if (const auto end = line.find('\0'); end != std::string::npos) {
      push.capabilities = split(trim(line.substr(end + 1)), ' ');
      line.resize(end);
    }
    const auto words = split(trim(line), ' ');
    if (words.size() == 2 && words[0] == "shallow") continue;
    if (words.size() != 3 || !Oid::parse(words[0]) || !Oid::parse(words[1]))
      fail(ErrorKind::invalid, "this is not a plain push; a signed one is not taken");
    push.updates.push_back({*Oid::parse(words[0]), *Oid::parse(words[1]), printable(words[2], 300)});
  }
  if (std::ranges::count(push.capabilities, "push-options") > 0) push.options = co_await read_packets(body);
  co_return push;
}

Task<Reception> take(Vault& vault, const Kept& kept, const Peer& peer, const Push& push, ByteSource& body) {
  const auto& update = push.updates[0];
  co_await vault.lease();
  Fd pack;
  try {
    pack = co_await spool(body, vault.scratch_folder(), peer.machine ? largest_guest_push : vault.quota());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::too_large) throw;
    co_return Reception{.refusal = Error(error.kind(), fmt::format("the push is too large: {}", error.what()))};
  }
  const bool is_aside = peer.machine && update.ref == "refs/aside/main";
  if (push.updates.size() > 1 || (update.ref != main_ref && update.ref != "refs/for/main" && !is_aside))
    co_return Reception{.refusal = Error(ErrorKind::conflict, "memory has one branch, main, and no tags")};
  if (update.new_commit == Oid()) co_return Reception{.refusal = Error(ErrorKind::conflict, "main cannot be deleted")};

  const auto held = co_await vault.lease();
  Arrival arrival{update.new_commit, {peer.folders}};
  arrival.is_aside = is_aside;
  arrival.earlier = peer.earlier;
  if (update.ref == main_ref) arrival.replaces = update.old_commit;
  if (!peer.folders.is_all()) arrival.view = co_await repository_for(vault, peer);
  if (peer.machine) arrival.keep_as = peer.machine->str();
  arrival.rules.allows_secrets =
      !peer.machine && std::ranges::any_of(push.options, [](const auto& one) { return trim(one) == "allow-secrets"; });
  auto reception = co_await receive(vault, kept, std::move(arrival), pack);
  if (!reception.refusal) co_await vault.confirm();
  co_return reception;
}

std::string report(const Push& push, const Reception& reception) {
  std::vector<std::string> lines{packet("unpack ok\n")};
  for (const auto& update : push.updates) {
    lines.push_back(packet(reception.refusal
                               ? fmt::format("ng {} {}\n", update.ref, printable(reception.refusal->what(), 600))
                               : fmt::format("ok {}\n", update.ref)));
  }
  lines.emplace_back("0000");
  if (std::ranges::count(push.capabilities, "side-band-64k") == 0) return join(lines, "");
  std::string text;
  for (const auto& path : reception.conflicts)
    text += packet(fmt::format("\2Another writer also changed {}; both sides are kept.\n", printable(path, 300)));
  for (const auto& line : lines) text += packet("\1" + line);
  return text + "0000";
}

Task<http::Response> serve_push(Vault& vault, const Kept& kept, const Peer& peer, http::Request& request) {
  std::optional<http::Inflater> inflater;
  if (request.head().headers.find("Content-Encoding") == "gzip") inflater.emplace(request);
  auto& body = inflater ? static_cast<ByteSource&>(*inflater) : request;
  const auto push = co_await read_push(body);
  // Before a large push, git sends an empty one to learn whether it may.
  if (push.updates.empty()) co_return git_response("git-receive-pack-result", "");
  const auto reception = co_await take(vault, kept, peer, push, body);
  if (peer.on_push) co_await peer.on_push(reception);
  co_await drain(request);
  co_return git_response("git-receive-pack-result", report(push, reception));
}

}  // namespace

Task<std::vector<std::string>> read_packets(ByteSource& body) {
  std::vector<std::string> lines;
  for (std::string digits(4, '\0'); lines.size() < 1000 && co_await read_exactly(body, digits);) {
    std::size_t size = 0;
    if (std::from_chars(digits.data(), digits.data() + 4, size, 16).ptr != digits.data() + 4) break;
    if (size == 0) co_return lines;
    if (size <= 4 || size > 4096 || !co_await read_exactly(body, lines.emplace_back(size - 4, '\0'))) break;
  }
  fail(ErrorKind::invalid, "this is not a push as git sends one");
}

fs::path view_of(const Vault& vault, const MachineId& machine) {
  return vault.derived_folder() / "views" / machine.str();
}

Task<http::Response> serve_git(Vault& vault, const Kept& kept, Peer peer, http::Request& request, std::string action) {
  const bool only_advertises = action == "info/refs";
  const auto& query = request.target().query;
  const auto service = only_advertises && query.contains("service") ? query.at("service") : action;
  if (service == "git-upload-pack") co_return co_await serve_fetch(vault, peer, request, only_advertises);
  if (service != "git-receive-pack") fail(ErrorKind::not_found, "memory speaks git's smart protocol alone");
  // As text, which git shows.
  if (!peer.may_write) co_return http::text_response("This machine's memory is read-only.", 403);
  if (!only_advertises) co_return co_await serve_push(vault, kept, peer, request);
  // Git takes a commit that it sees here for one that was pushed.
  co_await vault.confirm();
  const auto held = co_await vault.lease();
  const auto folder = co_await repository_for(vault, peer);
  co_return git_response("git-receive-pack-advertisement",
                         co_await offload([&] { return advertise_for_push(Repository(folder)); }));
}

http::Response file_response(std::string_view media_type, Fd file) {
  return http::stream_response(media_type, [source = std::make_shared<FileStream>(std::move(file))](ByteSink& client) {
    return copy(*source, client);
  });
}

}  // namespace roost::memory
