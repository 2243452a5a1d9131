#include "api/routes.hpp"

namespace roost::api {

void add_attachment_routes(Router& router, session::Sessions& sessions) {
  using session::Attachment;
  const auto session_of = [&sessions](const Call& call) -> Task<SessionId> {
    co_return (co_await sessions.get(call.caller.user, call.id<SessionId>())).id;
  };

  router.add("POST", "/sessions/{id}/files", "Store a file of up to 32 MiB, for a message to name")
      .takes_disk()
      .query("name", "The file's name.")
      .takes("application/octet-stream")
      .reply(
          [&sessions, session_of](Call& call) -> Task<Attachment> {
            const auto id = co_await session_of(call);
            const auto bytes = co_await call.request.read_body(session::largest_attachment);
            co_return co_await sessions.attachments().add(id, FileId::generate(), call.query("name").value_or(""),
                                                          bytes);
          },
          201);

  router.add("GET", "/sessions/{id}/files", "List the files that were sent to a session, and by it")
      .reply([&sessions, session_of](Call& call) -> Task<store::Page<Attachment>> {
        co_return store::Page<Attachment>{co_await sessions.attachments().list(co_await session_of(call))};
      });

  router.add("GET", "/sessions/{id}/files/{file}", "Read one")
      .gives("application/octet-stream")
      .handle([&sessions, session_of](Call& call) -> Task<http::Response> {
        const auto id = co_await session_of(call);
        const auto file = co_await sessions.attachments().get(id, call.id<FileId>("file"));
        http::Response response{.body = co_await sessions.attachments().read(id, file.id)};
        // An agent wrote it, so a browser must never run it as a page of this origin.
        response.headers.add("Content-Type", file.media_type);
        response.headers.add("Content-Disposition", "attachment; filename*=UTF-8''" + http::escape(file.name));
        co_return response;
      });
}

}  // namespace roost::api
