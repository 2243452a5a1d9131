#include "api/e2b/rpc.hpp"

#include "wire/frame.hpp"

namespace roost::api::e2b {
namespace {

constexpr Bytes largest_message = mebibytes(16);
constexpr std::string_view stream_type = "application/connect+json";

struct Code {
  std::string_view name;
  int status;
};

Code code_of(const Error& error, const Method& method) {
  switch (error.kind()) {
    case ErrorKind::invalid:
    case ErrorKind::too_large: return {"invalid_argument", 400};
    case ErrorKind::unauthorized: return {"unauthenticated", 401};
    case ErrorKind::forbidden: return {"permission_denied", 403};
    case ErrorKind::not_found: return {"not_found", 404};
    case ErrorKind::conflict:
      return method.name == "MakeDir" ? Code{"already_exists", 409} : Code{"failed_precondition", 400};
    case ErrorKind::busy:
    case ErrorKind::no_space: return {"resource_exhausted", 429};
    case ErrorKind::timeout: return {"deadline_exceeded", 504};
    case ErrorKind::gone:
    case ErrorKind::unavailable:
    case ErrorKind::disconnected: return {"unavailable", 503};
    default: return {"internal", 500};
  }
}

JsonObject describe(const Error& error, const Method& method) {
  return {{"code", code_of(error, method).name}, {"message", to_utf8(error.what())}};
}

std::string envelope(std::string_view json, bool is_last) {
  std::string bytes(1, is_last ? '\2' : '\0');
  wire::append_big_endian(bytes, json.size(), 4);
  return bytes.append(json);
}

http::Response whole_stream(std::string body) {
  http::Response response{.body = std::move(body)};
  response.headers.add("Content-Type", stream_type);
  return response;
}

std::string last_message(const Error& error, const Method& method) {
  return json_text(JsonObject{{"error", describe(error, method)}});
}

std::optional<std::int64_t> count_in(const http::Request& request, std::string_view header) {
  const auto count = parse_count(request.head().headers.find(header).value_or("")).value_or(0);
  return count > 0 ? std::optional(std::min<std::int64_t>(count, 9'999'999'999)) : std::nullopt;
}

Task<> bounded(const Rpc& call, Task<> work) {
  if (call.timeout) return race(within(*call.timeout, "the call", std::move(work)), call.visit.until_cut());
  return race(std::move(work), call.visit.until_cut());
}

Task<> keep_alive(Replies& replies, std::string_view message, Duration interval) {
  while (true) {
    co_await sleep_for(interval);
    co_await replies.send(std::string(message));
  }
}

Task<> stream_replies(std::shared_ptr<Rpc> call, const Method& method, Duration interval, ByteSink& client) {
  Replies replies(client);
  std::string last = "{}";
  try {
    co_await bounded(*call,
                     race(method.streams_replies(*call, replies), keep_alive(replies, method.keep_alive, interval)));
  } catch (const Error& error) {
    // The SDKs know of a sandbox's end by a stream that is cut short, and then ask for its health.
    if (call->visit.is_cut()) throw;
    last = last_message(error, method);
  }
  co_await replies.send(last, true);
}

Task<http::Response> answer(const Method& method, http::Request& request, const std::function<Task<Visit>()>& enter) {
  const auto call = std::make_shared<Rpc>(Rpc{co_await enter()});
  if (const auto count = count_in(request, "Connect-Timeout-Ms")) call->timeout = Duration(*count);
  if (method.streams_replies != nullptr) {
    call->message = (co_await read_message(request)).value_or(JsonObject());
    co_await drain(request);
    const std::chrono::seconds interval(count_in(request, "Keepalive-Ping-Interval").value_or(50));
    co_return http::stream_response(stream_type, [call, &method, interval](ByteSink& client) {
      return stream_replies(call, method, interval, client);
    });
  }
  Json result;
  const auto work = [&]() -> Task<> {
    if (method.unary == nullptr) {
      result = co_await method.streams_requests(*call, request);
      co_return;
    }
    const auto text = co_await request.read_body(largest_message);
    call->message = text.empty() ? JsonObject() : parse_json(text);
    result = co_await method.unary(*call);
  };
  co_await bounded(*call, work());
  if (method.unary != nullptr) co_return http::json_response(result);
  co_return whole_stream(envelope(json_text(result), false) + envelope("{}", true));
}

}  // namespace

Task<> Replies::send(std::string json, bool is_last) {
  const auto turn = co_await turn_.lock();
  if (std::exchange(is_midway_, true)) fail(ErrorKind::disconnected, "the stream was cut in the middle of a message");
  co_await client_.write(envelope(json, is_last));
  is_midway_ = false;
}

Task<std::optional<Json>> read_message(ByteSource& body) {
  std::string head(5, '\0');
  if (!co_await read_exactly(body, head)) co_return std::nullopt;
  if ((head[0] & 1) != 0) fail(ErrorKind::invalid, "Roost takes no compressed messages");
  const auto size = wire::big_endian(std::string_view(head).substr(1));
  if (size > largest_message.count)
    fail(ErrorKind::too_large, "a message can take up to {}", to_string(largest_message));
  std::string text(size, '\0');
  if (size > 0 && !co_await read_exactly(body, text)) fail(ErrorKind::invalid, "the message was cut short");
  co_return text.empty() ? JsonObject() : parse_json(text);
}

Task<http::Response> serve_rpc(http::Request& request, std::function<Task<Visit>()> enter) {
  const auto& path = request.target().segments;
  const auto methods = path[0] == "process.Process" ? process_methods() : filesystem_methods();
  const auto method = std::ranges::find(methods, path.back(), &Method::name);
  const auto refuse = [](std::string_view why, int status) {
    return http::json_response(JsonObject{{"code", "unimplemented"}, {"message", why}}, status);
  };
  if (path.size() != 2 || method == methods.end() || request.head().method != "POST")
    co_return refuse("Roost does not support this call; see its docs/e2b.md", 501);
  if (request.head().headers.find("Content-Type").value_or("").find("json") == std::string::npos)
    co_return refuse("Roost speaks Connect with JSON, as E2B's SDKs do, and no other encoding", 415);
  try {
    co_return co_await answer(*method, request, enter);
  } catch (const Error& error) {
    if (method->unary == nullptr) co_return whole_stream(envelope(last_message(error, *method), true));
    co_return http::json_response(describe(error, *method), code_of(error, *method).status);
  }
}

}  // namespace roost::api::e2b
