#include "model/client.hpp"

#include "http/sse.hpp"

namespace roost::model {
namespace {

/// A local model can take this long to read a large prompt.
constexpr Duration silence_limit = 10min;
constexpr Bytes largest_stream = mebibytes(64);

class Metered final : public ByteSource {
 public:
  Metered(ByteSource& source, usage::Meter& meter) : source_(source), meter_(meter) {}

  Task<std::size_t> read(std::span<char> into) override {
    const auto size = co_await within(silence_limit, "its next word", source_.read(into));
    meter_.feed({into.data(), size});
    total_.count += static_cast<std::int64_t>(size);
    if (total_ > largest_stream) fail(ErrorKind::forbidden, "its reply has no end");
    co_return size;
  }

 private:
  ByteSource& source_;
  usage::Meter& meter_;
  Bytes total_;
};

/// Gives the error that the stream ended with, if it sent one.
Task<std::optional<Failure>> read_stream(const gateway::Outbound::Call& call, ByteSource& body, Dialect& dialect,
                                         const Listener& listener) {
  http::LineReader lines(body);
  while (const auto data = co_await lines.next_event()) {
    if (*data == "[DONE]") break;
    const auto event = try_parse_json(call.scrubbed(*data));
    if (!event) fail(ErrorKind::protocol, "its stream is garbled");
    if (const auto error = Peek(*event)["error"]) co_return failure_of(error);
    dialect.take(Peek(*event), listener);
    if (Peek(*event)["type"] == "message_stop") break;
  }
  co_return std::nullopt;
}

/// So that the connection can serve the next step.
Task<> read_to_end(ByteSource& body) {
  try {
    co_await race(drain(body), sleep_for(50ms));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the reply is whole
  }
}

std::string explain(const Model& model, const Failure& failure) {
  if (!failure.status) return fmt::format("the model {} failed: {}", model.name, failure.text);
  const int status = *failure.status;
  return fmt::format("the model {} answered {}: {}{}", model.name, status, failure.text,
                     status == 401 ? ". Its API key seems to be wrong; `roost model add` replaces it"
                     : status == 404
                         ? fmt::format(". Are its URL and its id, {}, right? `roost model add` takes --url and --id",
                                       model.id_or_default())
                         : "");
}

}  // namespace

std::vector<Utterance> utterances_of(const Prompt& prompt, const Model& model) {
  std::vector<Utterance> utterances;
  const auto is_void = [](const Part& part) {
    return part.kind == PartKind::thought || (part.kind == PartKind::text && trim(part.text).empty());
  };
  for (const auto& message : prompt.messages) {
    // An empty reply cannot be sent back, and many chat templates refuse two of the user's messages in a row.
    if (std::ranges::all_of(message.parts, is_void)) continue;
    if (utterances.empty() || utterances.back().role != message.role) {
      utterances.push_back({message.role, message.model == model.id_or_default()});
    }
    auto& parts = utterances.back().parts;
    const auto is_result = [](const Part* part) { return part->kind == PartKind::result; };
    for (const auto& part : message.parts)
      parts.insert(is_result(&part) ? std::ranges::find_if_not(parts, is_result) : parts.end(), &part);
  }
  return utterances;
}

Json arguments_of(const Part& call) {
  auto arguments = try_parse_json(call.text);
  return arguments && arguments->is_object() ? std::move(*arguments) : JsonObject();
}

Task<Reply> Client::ask(const usage::Payer& payer, const Model& model, const Prompt& prompt,
                        const Progress& progress) const {
  for (int tries = 1;; ++tries) {
    co_await ledger_.admit(payer);
    auto result = co_await try_once(payer, model, prompt, progress.on_piece);
    if (auto* reply = std::get_if<Reply>(&result)) co_return std::move(*reply);

    auto& failure = std::get<Failure>(result);
    failure.text = explain(model, failure);
    const auto delay = next_delay(failure, tries);
    progress.on_failure(failure, delay);
    if (!delay) {
      throw Error(failure.is_overflow  ? ErrorKind::too_large
                  : failure.is_refusal ? ErrorKind::invalid
                                       : ErrorKind::unavailable,
                  failure.text);
    }
    co_await sleep_for(*delay);
  }
}

Task<std::variant<Reply, Failure>> Client::try_once(const usage::Payer& payer, const Model& model, const Prompt& prompt,
                                                    const Listener& listener) const {
  const auto dialect = model.api == Api::anthropic ? make_anthropic(model) : make_openai(model);
  try {
    const auto key = models_.key_of(payer.owner, model);
    auto request = dialect->request(prompt, key ? key->contents.value : "");
    request.headers.add("Content-Type", "application/json");
    const gateway::Errand errand{payer.owner, dialect->url(), model.reaches_private, key ? key->info.name : "", {},
                                 true};
    const auto call = co_await within(silence_limit, "its answer", outbound_.open(errand, std::move(request)));
    const auto& head = call->head();
    if (head.status != 200) {
      const auto body = co_await within(30s, "its answer", read_all(*call, mebibytes(1)));
      co_return failure_of(head.status, head.headers, call->scrubbed(body));
    }
    if (const auto type = head.headers.find("Content-Type").value_or("");
        type.find("event-stream") == std::string::npos) {
      fail(ErrorKind::forbidden, "it answered with '{}' and not with a stream; is its URL right?", printable(type, 60));
    }

    usage::Ledger::Tally tally(ledger_, payer, model.id_or_default());
    Metered body(*call, tally.meter);
    if (auto failure = co_await read_stream(*call, body, *dialect, listener)) {
      failure->text = call->scrubbed(failure->text);
      co_return *failure;
    }
    auto reply = dialect->finish();
    if (!reply) fail(ErrorKind::disconnected, "its reply was cut short");
    co_await read_to_end(body);
    const auto used = tally.finish();
    reply->message.model = model.id_or_default();
    reply->message.tokens = used.input + used.cache_read + used.cache_write + used.output;
    co_return std::move(*reply);
  } catch (const Error& error) {
    co_return Failure{.text = error.what(), .is_passing = error.kind() != ErrorKind::forbidden};
  }
}

}  // namespace roost::model
