#include "governance/export.hpp"

#include "governance/backup.hpp"
#include "governance/table_dump.hpp"
#include "memory/git_program.hpp"
#include "memory/timeline/timeline.hpp"

namespace roost::governance {
namespace {

constexpr const char* guide = R"(# One user's data from Roost

| Path | Is |
|---|---|
| `user.json` | the user |
| `sessions/ID/` | `session.json`; its log as `events.jsonl`, an event a line; and the `files/` that were sent to it or by it |
| `memory/` | `notes/` as they are now; `vault.bundle`, with their history, for `git clone`; and `kept/`, work that the vault refused |
| `machines/ID/` | `machine.json`; `disk`, an ext4 image of what it changed in its base image; `memory`, one of its clone of the notes |
| `checkpoints/ID/disk` | the same as a machine's |
| `volumes/NAME.erofs` | each read-only volume |
| `usage.csv` | what each session used, and its cost |
| `records/TABLE.jsonl` | every other row of theirs, such as rules, schedules, approvals and the audit log; times are milliseconds since 1970 |

The values of secrets are left out, and so are the base images and the RAM of machines. The disks are sparse files:
`debugfs -R 'rdump / FOLDER' disk` copies their files out.
)";

class Export {
 public:
  Export(const Services& services, UserId user, ByteSink& sink)
      : services_(services), user_(std::move(user)), parcel_(sink) {}

  Task<> write(Metering& metering) {
    co_await parcel_.add("README.md", guide);
    co_await parcel_.add("user.json", encode(co_await services_.users.get(user_)));
    for (const auto& id :
         co_await services_.column<SessionId>("SELECT id FROM sessions WHERE owner_id = ? AND removed = 0", user_)) {
      try {
        co_await add_session(id);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
      }
    }
    co_await add_machines();
    co_await add_memory();
    for (const auto& volume : co_await services_.volumes.list(user_))
      co_await parcel_.add_file_at("volumes/" + volume.name + ".erofs", services_.images.path(volume.digest));
    const usage::CostQuery query{.user = user_, .by = usage::Grouping::session};
    co_await parcel_.add("usage.csv", usage::to_csv(co_await metering.report(user_, query)));
    co_await add_records();
    co_await parcel_.finish();
  }

 private:
  Task<> add_session(SessionId id) {
    const auto folder = "sessions/" + id.str();
    co_await parcel_.add(folder + "/session.json", encode(co_await services_.sessions.get(user_, id)));
    auto file = memory::nameless_file(scratch_.path());
    FileStream lines(file.duplicate());
    for (session::EventRange range{.limit = 1000};;) {
      const auto page = co_await services_.log.read(id, range);
      std::string text;
      for (const auto& event : page.events) text += json_text(event.json) + "\n";
      co_await lines.write(text);
      if (!page.has_more) break;
      range.after = page.events.back().seq;
    }
    co_await parcel_.add_file(folder + "/events.jsonl", std::move(file));
    const auto& attachments = services_.sessions.attachments();
    for (const auto& one : co_await attachments.list(id)) {
      auto bytes = co_await attachments.read(id, one.id);
      co_await parcel_.add(folder + "/files/" + one.name, std::move(bytes));
    }
  }

  Task<> add_machines() {
    for (const auto& info : services_.machines.list(user_)) {
      const auto folder = "machines/" + info.id.str();
      if (co_await add_disks(services_, parcel_, user_, info.id, folder))
        co_await parcel_.add(folder + "/machine.json", encode(info));
    }
    for (const auto& one :
         co_await services_.column<machine::Checkpoint>("SELECT fields FROM checkpoints WHERE owner_id = ?", user_)) {
      const ScratchFolder scratch(services_.scratch_folder());
      const auto disk = co_await services_.machines.checkpoints().disk_of(one, scratch.path());
      co_await parcel_.add_file_at(fmt::format("checkpoints/{}/disk", one.id), disk);
    }
  }

  Task<> add_memory() {
    using memory::Snapshot;
    co_await services_.memory.timeline.flush(user_);
    auto& vault = services_.memory.vaults.of(user_).vault;
    const auto held = co_await vault.lease();
    co_await add_bundle(parcel_, vault, "memory/vault.bundle");
    for (const auto& file : co_await vault.read([](const Snapshot& snapshot) { return snapshot.files(""); })) {
      auto bytes = co_await vault.read([&](const Snapshot& snapshot) { return snapshot.repository.blob(file.id); });
      co_await parcel_.add("memory/notes/" + file.path, std::move(bytes));
    }
    const auto& kept = services_.memory.vaults.of(user_).kept;
    co_await kept.sync();
    co_await parcel_.add_folder("memory/kept", kept.folder());
  }

  /// By the schemas, so that a table which is added later cannot be forgotten here.
  Task<> add_records() {
    co_await services_.audit.flush();
    co_await services_.database.read_apart([&](store::Transaction& sql) {
      for (const auto& table : store::tables_of(services_.database.schemas())) {
        const auto file = scratch_.path() / (table + ".jsonl");
        if (table != "events") dump_table(sql, table, user_, file);
        if (table != "events" && fs::is_empty(file)) fs::remove(file);
      }
    });
    co_await parcel_.add_folder("records", scratch_.path());
  }

  const Services& services_;
  UserId user_;
  ParcelWriter parcel_;
  ScratchFolder scratch_{services_.scratch_folder()};
};

}  // namespace

Task<> write_export(const Services& services, Metering& metering, UserId user, ByteSink& sink) {
  Export made(services, std::move(user), sink);
  co_await made.write(metering);
}

}  // namespace roost::governance
