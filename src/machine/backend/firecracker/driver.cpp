#include "machine/backend/firecracker/driver.hpp"

#include <fcntl.h>

#include "http/client.hpp"
#include "machine/backend/vmm.hpp"
#include "wire/messages.hpp"

namespace roost::machine::firecracker {
namespace {

constexpr int most_cpus = 32;

std::string inside(std::string_view file) {
  return fmt::format("/{}", file);
}

/// Firecracker can write in its root, so a link there is not followed.
Fd connect_within(const fs::path& socket) {
  const auto file = Fd::open(socket, O_PATH | O_NOFOLLOW);
  return connect_unix(fmt::format("/proc/self/fd/{}", file.get()));
}

/// It says "OK" and a number if something listens on that port, and else hangs up. What follows the line is the
/// guest's.
Task<bool> is_put_through(ByteStream& stream) {
  std::string line;
  try {
    co_await stream.write(fmt::format("CONNECT {}\n", wire::vsock_port));
    for (std::string byte(1, '\0'); line.size() < 32 && !line.ends_with('\n'); line += byte) {
      if (co_await stream.read(byte) == 0) co_return false;
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::disconnected) throw;
    co_return false;
  }
  if (!line.starts_with("OK ")) fail(ErrorKind::protocol, "Firecracker's vsock answered '{}'", printable(line));
  co_return true;
}

}  // namespace

std::string name::drive(int slot) {
  return fmt::format("drive{}", slot);
}

Task<> Driver::until_listening() const {
  co_await open(name::api);
}

Task<> Driver::boot(Plan plan) const {
  if (plan.cpus > most_cpus) fail(ErrorKind::invalid, "Firecracker runs a machine with at most {} CPUs", most_cpus);
  const JsonObject shape{
      {"vcpu_count", plan.cpus}, {"mem_size_mib", plan.ram.count >> 20}, {"track_dirty_pages", true}};
  co_await request("PUT", "/machine-config", shape);

  // It exits when the guest resets through the keyboard controller. What follows "--" is for init.
  const auto options =
      fmt::format("{} reboot=k i8042.noaux i8042.nomux i8042.dumbkbd -- --vsock", shared_kernel_options);
  const JsonObject source{
      {"kernel_image_path", inside(name::kernel)}, {"initrd_path", inside(name::initramfs)}, {"boot_args", options}};
  co_await request("PUT", "/boot-source", source);

  for (const auto& drive : drives_of(plan)) {
    const auto id = name::drive(drive.slot);
    // The default cache type ignores the guest's flushes.
    const JsonObject fields{{"drive_id", id},
                            {"path_on_host", inside(id)},
                            {"is_root_device", false},
                            {"is_read_only", !drive.writable},
                            {"cache_type", "Writeback"}};
    co_await request("PUT", "/drives/" + id, fields);
  }
  const JsonObject vsock{{"guest_cid", 3}, {"uds_path", inside(name::vsock)}};
  co_await request("PUT", "/vsock", vsock);
  const JsonObject balloon{{"amount_mib", 0}, {"deflate_on_oom", true}, {"free_page_reporting", true}};
  co_await request("PUT", "/balloon", balloon);
  const JsonObject start{{"action_type", "InstanceStart"}};
  co_await request("PUT", "/actions", start);
}

Task<> Driver::load_and_resume() const {
  const JsonObject ram{{"backend_type", "File"}, {"backend_path", inside(name::source_ram)}};
  return request("PUT", "/snapshot/load",
                 {{"snapshot_path", inside(name::source_state)},
                  {"mem_backend", ram},
                  {"track_dirty_pages", true},
                  {"resume_vm", true}});
}

Task<> Driver::pause() const {
  return request("PATCH", "/vm", {{"state", "Paused"}});
}

Task<> Driver::resume() const {
  return request("PATCH", "/vm", {{"state", "Resumed"}});
}

Task<> Driver::write_snapshot() const {
  return request(
      "PUT", "/snapshot/create",
      {{"snapshot_type", "Diff"}, {"snapshot_path", inside(name::state)}, {"mem_file_path", inside(name::ram)}});
}

Task<std::unique_ptr<ByteStream>> Driver::connect() const {
  while (true) {
    auto stream = co_await open(name::vsock);
    if (co_await is_put_through(*stream)) co_return stream;
    co_await sleep_for(5ms);
  }
}

Task<std::unique_ptr<FdStream>> Driver::open(const char* socket) const {
  while (true) {
    try {
      co_return std::make_unique<FdStream>(connect_within(root_ / socket));
    } catch (const Error&) {
      if (!is_alive_()) fail(ErrorKind::disconnected, "Firecracker exited");
    }
    co_await sleep_for(1ms);
  }
}

Task<> Driver::request(std::string method, std::string path, JsonObject body) const {
  http::ClientRequest call{.method = method, .target = path, .body = json_text(body)};
  call.headers.add("Content-Type", "application/json");
  const http::BaseUrl server{.authority = "localhost"};
  const auto reply = co_await http::ClientResponse::exchange(co_await open(name::api), server, std::move(call));
  if (reply->head().status / 100 == 2) co_return;
  const auto fault = co_await read_all(*reply, mebibytes(1));
  fail(tells_of_full_disk(fault) ? ErrorKind::no_space : ErrorKind::unavailable, "Firecracker refused {} {}: {}",
       method, path, printable(fault, 600));
}

}  // namespace roost::machine::firecracker
