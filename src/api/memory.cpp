#include <unistd.h>

#include "api/memory_routes.hpp"
#include "image/archive.hpp"
#include "memory/forgetting.hpp"
#include "memory/git_program.hpp"
#include "memory/log.hpp"
#include "memory/timeline/timeline.hpp"

namespace roost::api {
namespace {

using namespace memory;

struct MemoryStatus : DepotStatus {
  std::string commit;
  std::int64_t epoch = 0;
  Bytes size;  ///< Of the repository, with its history.
  std::int64_t kept = 0;
};
BOOST_DESCRIBE_STRUCT(MemoryStatus, (DepotStatus), (commit, epoch, size, kept))

struct SyncRequest {
  bool quick = false;  ///< Leave the machines alone, and save only an increment.
};
BOOST_DESCRIBE_STRUCT(SyncRequest, (), (quick))

struct ForgetRequest : Target {
  bool confirm = false;  ///< Without it, nothing is erased.
};
BOOST_DESCRIBE_STRUCT(ForgetRequest, (Target), (confirm))

struct Written {
  std::string commit;
};
BOOST_DESCRIBE_STRUCT(Written, (), (commit))

struct FolderEntry {
  std::string name;
  bool is_folder = false;
};
BOOST_DESCRIBE_STRUCT(FolderEntry, (), (name, is_folder))

struct StoreCredentials : http::AwsCredentials {
  std::string url;
};
BOOST_DESCRIBE_STRUCT(StoreCredentials, (http::AwsCredentials), (url))

Task<MemoryStatus> status_of(Vaults::Shelf& shelf) {
  MemoryStatus status{co_await shelf.depot.status(), shelf.vault.tip().str(), shelf.vault.standing().epoch};
  try {
    if (!status.store_error) co_await shelf.kept.sync();
  } catch (const Error& error) {
    status.store_error = error.what();
  }
  co_await offload([&] {
    status.size = shelf.vault.size_on_disk();
    status.kept = std::ssize(shelf.kept.list());
  });
  co_return status;
}

Task<> sync_machines(const Memory& memory, const machine::Machines& machines, UserId owner, bool saves) {
  for (const auto& info : machines.list(owner)) {
    const auto machine = machines.find(owner, info.id);
    if (machine && saves) co_await memory.clones.save(machine);
    if (machine && !saves) co_await memory.clones.catch_up(machine);
  }
}

std::string path_in(const Call& call) {
  const auto& query = call.request.target().query;
  if (!query.contains("path")) fail(ErrorKind::invalid, "give the file's path");
  return query.at("path");
}

store::Page<FolderEntry> list_folder(const Snapshot& snapshot, const std::string& path) {
  const auto folder = path.empty() ? Entry{snapshot.tree, Mode::folder} : snapshot.repository.find(snapshot.tree, path);
  if (!folder || !folder->is_folder()) fail(ErrorKind::not_found, "memory has no folder {}", printable(path, 300));
  store::Page<FolderEntry> page;
  for (const auto& [name, entry] : snapshot.repository.entries(folder->id)) {
    page.items.push_back({name, entry.is_folder()});
  }
  return page;
}

/// So that an editor does not undo what an agent wrote while the note was open.
void require_version(const http::Headers& headers, const std::optional<Oid>& version, const std::string& path) {
  if (version && headers.find("If-None-Match") == "*") {
    fail(ErrorKind::conflict, "memory has a file {} already", printable(path, 300));
  }
  const auto wanted = headers.find("If-Match");
  if (wanted && (!version || (wanted != "*" && wanted->find(version->str()) == std::string::npos))) {
    fail(ErrorKind::conflict, "{} has changed since it was read", printable(path, 300));
  }
}

Task<Written> write_file(Vault& vault, const Call& call, std::optional<std::string> bytes) {
  const auto path = path_in(call);
  const auto held = co_await vault.lease();
  const auto rules = vault.complete({.allows_secrets = call.query("allow_secrets") == "true"});
  co_await vault.write({"Owner", (bytes ? "Update " : "Remove ") + printable(path)}, [&](const Snapshot& snapshot) {
    require_version(call.request.head().headers, snapshot.id_of(path), path);
    const auto old = snapshot.read(path);
    if (!old && !bytes) fail(ErrorKind::not_found, "memory has no file {}", printable(path, 300));
    if (const auto fault = bytes ? secret_fault(path, *bytes, old.value_or(""), rules) : std::nullopt)
      throw Error(ErrorKind::invalid, *fault);
    return Edits{{path, bytes}};
  });
  co_return Written{vault.tip().str()};
}

void add_file_routes(Router& router, Vaults& vaults) {
  const auto add = [&](const char* method, const char* summary) -> Route& {
    return router.add(method, "/memory/files", summary).query("path", "Like knowledge/topic.md.");
  };
  add("GET", "Read a file")
      .query("commit", "As it was there.")
      .gives("application/octet-stream")
      .handle([&](Call& call) -> Task<http::Response> {
        co_return co_await vaults.of(call.caller.user).vault.read([&](Snapshot snapshot) {
          if (const auto name = call.query("commit"))
            snapshot.tree = snapshot.repository.commit(find_commit(snapshot, *name)).tree;
          const auto id = snapshot.id_of(path_in(call));
          if (!id) fail(ErrorKind::not_found, "memory has no file {}", printable(path_in(call), 300));
          http::Response response{.body = snapshot.repository.blob(*id)};
          response.headers.add("Content-Type", "application/octet-stream");
          response.headers.add("ETag", '"' + id->str() + '"');
          return response;
        });
      });
  add("PUT", "Make or replace a file, as one commit")
      .query("allow_secrets", "true takes it though it seems to hold a secret.")
      .header("If-Match", "The ETag with which it was read. If it has changed since, the answer is 409.")
      .header("If-None-Match", "`*` refuses to replace a file.")
      .takes("application/octet-stream")
      .reply([&](Call& call) -> Task<Written> {
        co_return co_await write_file(vaults.of(call.caller.user).vault, call,
                                      co_await call.request.read_body(largest_file));
      });
  add("DELETE", "Remove a file; history keeps it").reply([&](Call& call) {
    return write_file(vaults.of(call.caller.user).vault, call, std::nullopt);
  });

  router.add("GET", "/memory/folders", "List a folder, by name")
      .query("path", "By default, the top.")
      .reply([&](Call& call) -> Task<store::Page<FolderEntry>> {
        const auto path = join(split(call.query("path").value_or(""), '/'), "/");
        co_return co_await vaults.of(call.caller.user).vault.read([&](const Snapshot& snapshot) {
          return list_folder(snapshot, path);
        });
      });

  router.add("GET", "/memory/log", "List commits, newest first")
      .query("path", "Only those that changed this file or folder.")
      .query("after", "The `next` of the page before.")
      .query("limit", "How many.")
      .reply([&](Call& call) -> Task<store::Page<LogEntry>> {
        co_return co_await vaults.of(call.caller.user).vault.read([&](const Snapshot& snapshot) {
          return read_log(snapshot, join(split(call.query("path").value_or(""), '/'), "/"), call.query("after"),
                          call.limit());
        });
      });
}

void add_transfer_routes(Router& router, const Memory& memory) {
  for (const std::string action : {"info/refs", "git-upload-pack", "git-receive-pack"}) {
    router
        .add(action == "info/refs" ? "GET" : "POST", "/memory.git/" + action,
             "Git's smart protocol; the token may be the password")
        .takes_token_as_password()
        .needs(action == "git-receive-pack" ? identity::Access::write : identity::Access::read)
        .gives("*/*")
        .handle([&memory, action](Call& call) {
          auto& shelf = memory.vaults.of(call.caller.user);
          return serve_git(shelf.vault, shelf.kept, {}, call.request, action);
        });
  }

  router.add("PUT", "/memory/import", "Add the files of a tar archive, or the history of a git bundle")
      .query("allow_secrets", "true takes files that seem to hold a secret.")
      .takes("application/x-tar")
      .takes("application/x-git-bundle")
      .reply([&](Call& call) -> Task<Imported> {
        auto& shelf = memory.vaults.of(call.caller.user);
        co_await shelf.vault.lease();
        const auto file =
            co_await spool(call.request, shelf.vault.scratch_folder(), shelf.vault.quota() + shelf.vault.quota());
        co_return co_await import_file(shelf.vault, shelf.kept, file, call.query("allow_secrets") == "true");
      });

  router.add("GET", "/memory/export", "Give all of it, as a git bundle")
      .gives("application/x-git-bundle")
      .handle([&](Call& call) -> Task<http::Response> {
        auto& vault = memory.vaults.of(call.caller.user).vault;
        co_await memory.timeline.flush(call.caller.user);
        const auto held = co_await vault.lease();
        const GitCall bundle{vault.repository(), {"bundle", "create", "--quiet", "-", "HEAD", "refs/heads/main"}};
        co_return file_response("application/x-git-bundle", co_await run_git(bundle, vault.scratch_folder()));
      });

  router.add("POST", "/memory/credentials", "Give S3 credentials that reach this vault alone, for an hour")
      .reply([&](Call& call) -> Task<StoreCredentials> {
        const auto status = co_await memory.vaults.of(call.caller.user).depot.status();
        co_return StoreCredentials{co_await memory.vaults.credentials_for(call.caller.user), status.store};
      });
}

void add_kept_routes(Router& router, Vaults& vaults) {
  router.add("GET", "/memory/kept", "List work that was refused, or could not be saved")
      .reply([&](Call& call) -> Task<store::Page<KeptWork>> {
        const auto& kept = vaults.of(call.caller.user).kept;
        co_await kept.sync();
        co_return store::Page<KeptWork>{co_await offload([&] { return kept.list(); })};
      });

  router.add("GET", "/memory/kept/{name}", "Give its files, as a tar archive")
      .gives("application/x-tar")
      .handle([&](Call& call) -> Task<http::Response> {
        auto& shelf = vaults.of(call.caller.user);
        const auto held = co_await shelf.vault.lease();
        co_await shelf.kept.sync();
        auto tar = nameless_file(shelf.vault.scratch_folder());
        co_await offload([&] { image::pack_tar(shelf.kept.files_of(call.path.at("name")), tar.get()); });
        ::lseek(tar.get(), 0, SEEK_SET);
        co_return file_response("application/x-tar", std::move(tar));
      });

  router.add("DELETE", "/memory/kept/{name}", "Remove it").reply([&](Call& call) -> Task<Nothing> {
    co_await vaults.of(call.caller.user).kept.remove(call.path.at("name"));
    co_return Nothing{};
  });
}

}  // namespace

void add_memory_routes(Router& router, const Memory& memory, const machine::Machines& machines) {
  router.add("GET", "/memory", "Describe the vault, and how far the object store is behind it").reply([&](Call& call) {
    return status_of(memory.vaults.of(call.caller.user));
  });

  router.add("POST", "/memory/sync", "Bring running machines, the vault and the object store in line")
      .takes<SyncRequest>()
      .reply([&](Call& call) -> Task<MemoryStatus> {
        const auto& owner = call.caller.user;
        const bool is_quick = (co_await call.body<SyncRequest>()).quick;
        auto& shelf = memory.vaults.of(owner);
        if (!is_quick) co_await sync_machines(memory, machines, owner, true);
        co_await memory.timeline.flush(owner);
        std::exception_ptr failure;
        try {
          co_await shelf.depot.save(is_quick ? Depot::Form::increment : Depot::Form::full);
        } catch (const Error&) {
          failure = std::current_exception();
        }
        if (!is_quick) co_await sync_machines(memory, machines, owner, false);
        if (failure) std::rethrow_exception(failure);
        co_return co_await status_of(shelf);
      });

  router.add("POST", "/memory/forget", "Show what erasing a path or a text would do, or with `confirm`, do it")
      .takes<ForgetRequest>()
      .reply([&](Call& call) -> Task<Forgetting> {
        const auto request = co_await call.body<ForgetRequest>();
        co_await memory.timeline.flush(call.caller.user);
        co_return co_await (request.confirm ? memory.forgetter.forget(call.caller.user, request)
                                            : memory.forgetter.preview(call.caller.user, request));
      });

  add_file_routes(router, memory.vaults);
  add_transfer_routes(router, memory);
  add_kept_routes(router, memory.vaults);
}

}  // namespace roost::api
