#include "machine/backend/firecracker/driver.hpp"

#include <set>

#include "base/testing.hpp"
#include "http/server.hpp"
#include "wire/messages.hpp"

namespace roost::machine::firecracker {
namespace {

using boost::json::kind;
using testing::failure_of;
using testing::mentions;

enum class Stage { empty, configuring, running, paused };

struct Field {
  kind type;
  bool required = false;
  std::set<std::string> choices;
};

struct Route {
  std::set<Stage> stages;
  std::map<std::string, Field> fields;
};

/// As Firecracker 1.16 describes its API.
std::map<std::string, Route> routes() {
  const std::set before_boot{Stage::empty, Stage::configuring};
  return {
      {"PUT /machine-config",
       {before_boot,
        {{"vcpu_count", {kind::int64, true}},
         {"mem_size_mib", {kind::int64, true}},
         {"track_dirty_pages", {kind::bool_}}}}},
      {"PUT /boot-source",
       {before_boot,
        {{"kernel_image_path", {kind::string, true}}, {"initrd_path", {kind::string}}, {"boot_args", {kind::string}}}}},
      {"PUT /drives",
       {before_boot,
        {{"drive_id", {kind::string, true}},
         {"is_root_device", {kind::bool_, true}},
         {"is_read_only", {kind::bool_, true}},
         {"path_on_host", {kind::string, true}},
         {"cache_type", {kind::string, false, {"Unsafe", "Writeback"}}}}}},
      {"PUT /vsock", {before_boot, {{"guest_cid", {kind::int64, true}}, {"uds_path", {kind::string, true}}}}},
      {"PUT /balloon",
       {before_boot,
        {{"amount_mib", {kind::int64, true}},
         {"deflate_on_oom", {kind::bool_, true}},
         {"free_page_reporting", {kind::bool_}}}}},
      {"PUT /actions", {{Stage::configuring}, {{"action_type", {kind::string, true, {"InstanceStart"}}}}}},
      {"PATCH /vm", {{Stage::running, Stage::paused}, {{"state", {kind::string, true, {"Paused", "Resumed"}}}}}},
      {"PUT /snapshot/create",
       {{Stage::paused},
        {{"snapshot_path", {kind::string, true}},
         {"mem_file_path", {kind::string, true}},
         {"snapshot_type", {kind::string, false, {"Full", "Diff"}}}}}},
      {"PUT /snapshot/load",
       {{Stage::empty},
        {{"snapshot_path", {kind::string, true}},
         {"mem_backend", {kind::object, true}},
         {"track_dirty_pages", {kind::bool_}},
         {"resume_vm", {kind::bool_}}}}}};
}

/// Firecracker's two sockets. It refuses an unknown route or field, a wrong type, and a request out of its turn.
class StandIn {
 public:
  Stage stage = Stage::empty;
  std::vector<JsonObject> drives;
  bool tracks_pages = false;
  bool is_alive = true;
  int refused_connections = 0;

  const fs::path& root() const { return folder_.path(); }

  template <class Body>
  void run(Body body) {
    const Driver driver(root(), [this] { return is_alive; });
    testing::run([&]() -> Task<> { co_await race(body(driver), race(serve_api(), serve_vsock())); });
  }

 private:
  Task<> serve_api() {
    // The driver must wait for it.
    co_await sleep_for(5ms);
    FdStream listener(listen_unix(root() / name::api));
    const http::Handler handler = [this](http::Request& request) { return answer(request); };
    while (true) {
      FdStream connection(co_await listener.accept());
      co_await http::serve_connection(connection, handler);
    }
  }

  Task<> serve_vsock() {
    FdStream listener(listen_unix(root() / name::vsock));
    while (true) {
      FdStream connection(co_await listener.accept());
      const auto expected = fmt::format("CONNECT {}\n", wire::vsock_port);
      auto line = std::string(expected.size(), '\0');
      co_await read_exactly(connection, line);
      EXPECT_EQ(line, expected);
      if (refused_connections-- <= 0) co_await connection.write("OK 1073741824\nfrom the guest");
    }
  }

  Task<http::Response> answer(http::Request& request) {
    const auto body = parse_json(co_await request.read_body({51200})).as_object();
    try {
      if (request.head().is_chunked) fail(ErrorKind::invalid, "chunks are not taken");
      apply(request.head().method + " " + request.head().target, body);
    } catch (const Error& error) {
      co_return http::json_response(JsonObject{{"fault_message", error.what()}}, 400);
    }
    co_return http::Response{.status = 204};
  }

  void apply(std::string call, JsonObject body) {
    if (call.starts_with("PUT /drives/")) {
      if (body["drive_id"] != Json(call.substr(12))) fail(ErrorKind::invalid, "the path names another drive");
      call = "PUT /drives";
      drives.push_back(body);
    }
    check_request(call, body);
    if (body["track_dirty_pages"] == true) tracks_pages = true;
    if (call == "PUT /snapshot/load") {
      auto& ram = body["mem_backend"].as_object();
      if (ram.size() != 2 || ram["backend_type"] != "File" || !ram["backend_path"].is_string())
        fail(ErrorKind::invalid, "mem_backend is wrong");
      stage = body["resume_vm"] == true ? Stage::running : Stage::paused;
    } else if (call == "PUT /actions" || call == "PATCH /vm") {
      stage = body["state"] == "Paused" ? Stage::paused : Stage::running;
    } else if (stage == Stage::empty) {
      stage = Stage::configuring;
    }
  }

  void check_request(const std::string& call, const JsonObject& body) const {
    const auto all = routes();
    if (!all.contains(call)) fail(ErrorKind::invalid, "there is no route {}", call);
    const auto& route = all.at(call);
    if (!route.stages.contains(stage)) fail(ErrorKind::invalid, "not allowed in this state");
    for (const auto& [key, field] : route.fields) {
      if (field.required && !body.contains(key)) fail(ErrorKind::invalid, "{} is missing", key);
    }
    for (const auto& item : body) {
      const std::string key(item.key());
      const auto field = route.fields.find(key);
      if (field == route.fields.end()) fail(ErrorKind::invalid, "{} is unknown", key);
      const auto& choices = field->second.choices;
      if (item.value().kind() != field->second.type ||
          (!choices.empty() && !choices.contains(from_json<std::string>(item.value())))) {
        fail(ErrorKind::invalid, "{} is wrong", key);
      }
    }
  }

  ScratchFolder folder_ = testing::temporary_folder();
};

TEST(FirecrackerDriver, BootsWithEverySlotInOrderAndHonoursFlushes) {
  StandIn vm;
  const Plan plan{"m_1", {"/machine"}, 2, gibibytes(1), "/base", {"/volume"}};
  vm.run([&](const Driver& driver) { return driver.boot(plan); });

  EXPECT_EQ(vm.stage, Stage::running);
  EXPECT_TRUE(vm.tracks_pages);
  ASSERT_EQ(std::ssize(vm.drives), wire::memory_drive + 1);
  for (int slot = 0; auto& drive : vm.drives) {
    EXPECT_EQ(drive["path_on_host"], Json(fmt::format("/drive{}", slot)));
    EXPECT_EQ(drive["cache_type"], "Writeback");
    EXPECT_EQ(drive["is_read_only"], slot != wire::disk_drive && slot != wire::memory_drive);
    ++slot;
  }
}

TEST(FirecrackerDriver, ARestoredMachineTracksItsPagesAndGoesOnAfterASnapshot) {
  StandIn vm;
  vm.run([&](const Driver& driver) -> Task<> {
    co_await driver.load_and_resume();
    EXPECT_EQ(vm.stage, Stage::running);
    co_await driver.pause();
    co_await driver.write_snapshot();
    co_await driver.resume();
  });
  EXPECT_EQ(vm.stage, Stage::running);
  EXPECT_TRUE(vm.tracks_pages);
}

TEST(FirecrackerDriver, QuotesARefusal) {
  StandIn().run([](const Driver& driver) -> Task<> {
    const auto error = co_await failure_of(driver.write_snapshot());
    EXPECT_TRUE(mentions(error, "PUT /snapshot/create") && mentions(error, "not allowed in this state"));
  });
}

TEST(FirecrackerDriver, ConnectsOnceInitListensAndLosesNoByte) {
  StandIn vm;
  vm.refused_connections = 3;
  vm.run([](const Driver& driver) -> Task<> {
    const auto channel = co_await driver.connect();
    EXPECT_EQ(co_await read_all(*channel, mebibytes(1)), "from the guest");
  });
}

TEST(FirecrackerDriver, FollowsNoLinkAndStopsWaitingForADeadProcess) {
  const auto folder = testing::temporary_folder();
  const auto other = listen_unix(folder.path() / "other.sock");
  fs::create_symlink(folder.path() / "other.sock", folder.path() / name::api);
  const Driver driver(folder.path(), [] { return false; });
  testing::run([&]() -> Task<> { EXPECT_TRUE(mentions(co_await failure_of(driver.until_listening()), "exited")); });
}

}  // namespace
}  // namespace roost::machine::firecracker
