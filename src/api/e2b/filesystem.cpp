// The service filesystem.Filesystem: all that is done with files but reading and writing them.

#include "api/e2b/rpc.hpp"
#include "api/e2b/transfers.hpp"
#include "api/e2b/watcher.hpp"

namespace roost::api::e2b {
namespace {

using wire::FileType;

constexpr std::size_t most_watchers = 64;
constexpr Bytes largest_list = mebibytes(32);

std::string permissions_of(const wire::FileEntry& entry) {
  std::string text = entry.link_target ? "L" : entry.type == FileType::folder ? "d" : "-";
  for (int bit = 0; bit < 9; ++bit)
    text += entry.link_target || (entry.mode & (0400 >> bit)) != 0 ? "rwx"[bit % 3] : '-';
  return text;
}

Json describe(const wire::FileEntry& entry) {
  const auto* type = entry.type == FileType::folder ? "FILE_TYPE_DIRECTORY"
                     : entry.type == FileType::link ? "FILE_TYPE_SYMLINK"
                                                    : "FILE_TYPE_FILE";
  JsonObject json{{"name", entry.name},
                  {"type", type},
                  {"path", entry.path},
                  {"size", std::to_string(entry.size.count)},
                  {"mode", entry.mode & 0777},
                  {"permissions", permissions_of(entry)},
                  {"owner", entry.owner},
                  {"group", entry.group},
                  {"modifiedTime", to_json(entry.modified)},
                  {"metadata", to_json(metadata_of(entry))}};
  if (entry.link_target) {
    json["symlinkTarget"] = *entry.link_target;
    json["isSymlink"] = true;
  }
  return json;
}

Json describe(const wire::FileEvent& event) {
  constexpr std::array types{"CREATE", "WRITE", "REMOVE", "RENAME", "CHMOD"};
  JsonObject json{{"name", event.name},
                  {"type", fmt::format("EVENT_TYPE_{}", types.at(static_cast<std::size_t>(event.change)))}};
  if (event.entry) json["entry"] = describe(*event.entry);
  return json;
}

wire::FilePath file_of(const Rpc& call) {
  return call.visit.file(call["path"].text());
}

template <class Message>
Task<Json> give_entry(const Rpc& call, Message message) {
  const auto entry = co_await call.visit.guest().call(std::move(message));
  co_return JsonObject{{"entry", describe(entry)}};
}

Task<Json> inspect(Rpc& call) {
  return give_entry(call, wire::DescribeFile{file_of(call)});
}

Task<Json> make_folder(Rpc& call) {
  return give_entry(call, wire::MakeFolder{file_of(call)});
}

Task<Json> move(Rpc& call) {
  if (call["source"].text().empty()) fail(ErrorKind::invalid, "name what is to be moved");
  return give_entry(call, wire::MoveFile{call.visit.file(call["source"].text()), call["destination"].text()});
}

Task<Json> remove(Rpc& call) {
  if (call["path"].text().empty()) fail(ErrorKind::invalid, "name what is to be removed");
  try {
    co_await call.visit.guest().call(wire::RemoveFile{file_of(call)});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
  }
  co_return JsonObject();
}

Task<Json> list(Rpc& call) {
  const auto depth = std::clamp<std::int64_t>(call["depth"].integer().value_or(1), 1, 1000);
  const auto stream = co_await call.visit.guest().open(wire::ListFolder{file_of(call), static_cast<int>(depth)});
  boost::json::array entries;
  for (Bytes size; size <= largest_list;) {
    const auto record = co_await wire::read_record(*stream);
    if (!record) fail(ErrorKind::unavailable, "the machine could not list the whole folder");
    if (record->kind == wire::RecordKind::reply) co_return JsonObject{{"entries", std::move(entries)}};
    if (record->kind == wire::RecordKind::failure) throw wire::decode_failure(record->payload);
    for (const auto& entry : wire::decode_payload<std::vector<wire::FileEntry>>(record->payload)) {
      entries.push_back(describe(entry));
      size += Bytes{200};
    }
    size += Bytes{std::ssize(record->payload) + 1};
  }
  fail(ErrorKind::too_large, "the folder has too much in it for one list; use a smaller depth");
}

Task<std::shared_ptr<Watcher>> start_watcher(const Rpc& call) {
  auto watcher = std::make_shared<Watcher>(
      wire::WatchFolder{file_of(call), call["recursive"].is_true(), call["includeEntry"].is_true()});
  co_await watcher->open(call.visit.access.guest);
  co_return watcher;
}

Task<> watch(Rpc& call, Replies& replies) {
  const auto watcher = co_await start_watcher(call);
  call.visit.call.reset();
  co_await replies.send(R"({"start":{}})");
  while (true) {
    const auto event = co_await watcher->next();
    co_await replies.send(json_text(JsonObject{{"filesystem", describe(event)}}));
  }
}

Task<Json> add_watcher(Rpc& call) {
  auto& watchers = call.visit.sandbox->watchers;
  if (watchers.size() >= most_watchers)
    fail(ErrorKind::busy, "a sandbox can have up to {} watchers; stop one", most_watchers);
  const auto id = "w" + random_name(12);
  watchers.emplace(id, co_await start_watcher(call));
  co_return JsonObject{{"watcherId", id}};
}

std::shared_ptr<Watcher> watcher_of(const Rpc& call) {
  const auto& watchers = call.visit.sandbox->watchers;
  const auto found = watchers.find(call["watcherId"].text());
  if (found == watchers.end())
    fail(ErrorKind::not_found, "there is no such watcher: it was stopped, or the server has restarted");
  return found->second;
}

Task<Json> poll_watcher(Rpc& call) {
  const auto watcher = watcher_of(call);
  co_await watcher->open(call.visit.access.guest);
  co_await watcher->catch_up();
  boost::json::array events;
  for (const auto& event : watcher->take()) events.push_back(describe(event));
  co_return JsonObject{{"events", std::move(events)}};
}

Task<Json> remove_watcher(Rpc& call) {
  watcher_of(call);
  call.visit.sandbox->watchers.erase(call["watcherId"].text());
  co_return JsonObject();
}

constexpr auto methods =
    std::to_array<Method>({{"Stat", inspect},
                           {"MakeDir", make_folder},
                           {"Move", move},
                           {"Remove", remove},
                           {"ListDir", list},
                           {.name = "WatchDir", .streams_replies = watch, .keep_alive = R"({"keepalive":{}})"},
                           {"CreateWatcher", add_watcher},
                           {"GetWatcherEvents", poll_watcher},
                           {"RemoveWatcher", remove_watcher}});

}  // namespace

std::span<const Method> filesystem_methods() {
  return methods;
}

}  // namespace roost::api::e2b
