#include "api/routes.hpp"
#include "machine/transfer.hpp"

namespace roost::api {
namespace {

Route& add_file_route(Router& router, const char* method, const std::string& path, const char* summary) {
  return router.add(method, "/machines/{id}" + path, summary)
      .query("path", "In the machine. A relative one starts at /workspace.")
      .query("user", "Whose rights to use; by default `user`.");
}

wire::FilePath file_of(const Call& call) {
  const auto path = call.query("path").value_or("");
  if (path.empty()) fail(ErrorKind::invalid, "name a path in the machine with ?path=");
  return {path, call.query("user").value_or("user")};
}

std::optional<int> mode_of(const Call& call) {
  const auto text = call.query("mode");
  if (!text) return std::nullopt;
  if (text->empty() || text->size() > 4 || text->find_first_not_of("01234567") != std::string::npos) {
    fail(ErrorKind::invalid, "mode must be octal, like 644");
  }
  return std::stoi(*text, nullptr, 8);
}

}  // namespace

void add_file_routes(Router& router, machine::Machines& machines) {
  add_file_route(router, "GET", "/files/info", "Describe a file, or list a folder")
      .reply([&](Call& call) -> Task<wire::FileDetails> {
        co_return co_await machine::inspect_file(*machine_of(call, machines), file_of(call));
      });

  add_file_route(router, "GET", "/files", "Read a file")
      .gives("application/octet-stream")
      .handle([&](Call& call) -> Task<http::Response> {
        const auto file = co_await machine::download_file(*machine_of(call, machines), file_of(call));
        co_return http::stream_response("application/octet-stream",
                                        [file](ByteSink& client) { return copy(*file, client); });
      });

  add_file_route(router, "PUT", "/files", "Write a file, whole or not at all")
      .query("mode", "In octal; by default the old file's, or 644.")
      .takes("application/octet-stream")
      .reply([&](Call& call) -> Task<wire::FileInfo> {
        const wire::WriteFile file{file_of(call), mode_of(call)};
        co_return co_await machine::upload_file(*machine_of(call, machines), file, call.request);
      });

  add_file_route(router, "DELETE", "/files", "Remove a file, or a folder and all in it")
      .reply([&](Call& call) -> Task<Nothing> {
        co_await machine::remove_file(*machine_of(call, machines), file_of(call));
        co_return Nothing{};
      });

  add_file_route(router, "GET", "/archive", "Read a folder's contents as a tar archive")
      .gives("application/x-tar")
      .handle([&](Call& call) -> Task<http::Response> {
        const auto machine = machine_of(call, machines);
        const auto folder = file_of(call);
        if ((co_await machine::inspect_file(*machine, folder)).type != wire::FileType::folder) {
          fail(ErrorKind::invalid, "{} is not a folder", printable(folder.path));
        }
        co_return http::stream_response("application/x-tar", [machine, folder](ByteSink& client) {
          return machine::download_folder(machine, folder, client);
        });
      });

  add_file_route(router, "PUT", "/archive", "Unpack a tar archive into a folder, which is made if it is missing")
      .takes("application/x-tar")
      .reply([&](Call& call) -> Task<Nothing> {
        co_await machine::upload_folder(machine_of(call, machines), file_of(call), call.request);
        co_return Nothing{};
      });
}

}  // namespace roost::api
