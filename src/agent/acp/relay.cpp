#include "agent/acp/relay.hpp"

#include "base/digest.hpp"
#include "machine/command.hpp"

namespace roost::agent {
namespace {

constexpr std::size_t longest_line = 16 << 20;
constexpr std::size_t largest_outbox = 8 << 20;
constexpr std::size_t largest_batch = 512 << 10;
constexpr Bytes largest_link = mebibytes(40);
constexpr Bytes most_in_a_turn = gibibytes(1);
constexpr Duration cancel_patience = 10s;

/// Only drive() changes the dialogue. The other tasks fetch and carry, and wake it.
class Relay {
 public:
  Relay(const Services& services, const Harness& harness, session::Turn& turn, Link& link,
        std::shared_ptr<machine::Machine> machine)
      : services_(services),
        harness_(harness),
        turn_(turn),
        link_(link),
        dialogue_(link.dialogue),
        process_(link.process.value()),
        machine_(std::move(machine)),
        command_(machine_, process_.command, process_.boot, machine::Need::command),
        line_(from_base64(process_.half_line)),
        sendable_(dialogue_.connection.outbox),
        written_(process_.written) {}

  Task<std::optional<wire::Exit>> run() {
    if (process_.launch) co_await command_.start(*process_.launch);
    co_await race(drive(), race(race(read(), write()), race(mind_approvals(), mind_time())));
    co_return exit_;
  }

 private:
  Task<> drive() {
    while (!dialogue_.errand.outcome && !exit_) {
      while (!std::exchange(has_news_, false)) co_await changed_.wait();
      if (!batch_.empty()) dialogue_.errand.wishes.asks_user = (co_await turn_.options()).ask.value_or(false);
      const bool had_output = take_output();
      if (turn_.is_cancelled()) cancel();
      if (std::exchange(has_answers_, false) && !failure_ && !exit_) co_await take_answers();
      if (had_output || dialogue_.connection.outbox.size() != stored_outbox()) co_await store();
      if (failure_ && batch_.empty() && !dialogue_.errand.outcome) std::rethrow_exception(failure_);
      // Or a reply that streams would cost a flush of the disk for each word.
      if (had_output && sendable_.empty() && !dialogue_.errand.outcome) co_await sleep_for(15ms);
    }
  }

  std::size_t stored_outbox() const { return written_ - process_.written + sendable_.size(); }

  /// It stops at the end of the turn, since what follows is read again in the next.
  bool take_output() {
    const bool had_output = !batch_.empty();
    for (auto& output : std::exchange(batch_, {})) {
      if (dialogue_.errand.outcome) break;
      if (const auto* exit = std::get_if<wire::Exit>(&output)) exit_ = *exit;
      if (const auto* printed = std::get_if<machine::Printed>(&output)) take_bytes(*printed);
    }
    dialogue_.end_batch();
    batch_size_ = 0;
    changed_.notify();
    return had_output;
  }

  void take_bytes(const machine::Printed& printed) {
    process_.launch.reset();
    if (printed.is_error) {
      process_.read += std::ssize(printed.bytes);
      auto& kept = process_.complaints.append(printed.bytes);
      kept = to_utf8(kept.substr(kept.size() - std::min<std::size_t>(kept.size(), 1500)));
      return;
    }
    for (std::string_view rest = printed.bytes; !rest.empty() && !dialogue_.errand.outcome;) {
      const auto piece = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
      rest.remove_prefix(piece.size());
      process_.read += std::ssize(piece);
      line_ += piece;
      if (line_.size() > longest_line) fail(ErrorKind::protocol, "the agent printed a line of over 16M");
      if (line_.ends_with('\n') && dialogue_.take(std::exchange(line_, {}))) quiet_ = {};
    }
    if (dialogue_.connection.outbox.size() > largest_outbox)
      fail(ErrorKind::protocol, "the agent does not read its input");
  }

  void cancel() {
    if (dialogue_.errand.outcome) return;
    if (dialogue_.connection.asking != Asking::prompt) fail(ErrorKind::conflict, "it was cancelled while it started");
    dialogue_.cancel();
  }

  Task<> take_answers() {
    for (const auto& permission : std::vector(dialogue_.errand.permissions)) {
      if (std::ranges::count(dialogue_.questions, permission.approval, [](const auto& one) { return one.first; }) > 0)
        continue;
      const auto approval = co_await services_.approvals.get(turn_.session().owner, permission.approval);
      if (approval.status == approval::Status::open) continue;
      // First, so that an answer is not spent on a process that has gone.
      machine_->allow_wake();
      co_await machine_->rejoin(process_.boot);
      dialogue_.answer(approval.id, approval.status == approval::Status::approved);
    }
  }

  Task<> store() {
    auto& outbox = dialogue_.connection.outbox;
    outbox.erase(0, written_ - process_.written);
    process_.written = written_;
    process_.half_line = to_base64(line_);
    if (co_await link_.store(services_, turn_) > largest_link)
      fail(ErrorKind::protocol, "the agent's open tool calls hold over {}", to_string(largest_link));
    crash_point("acp.stored");
    sendable_ = outbox.substr(written_ - process_.written);
    changed_.notify();
    co_await command_.acknowledge(process_.read);
  }

  void wake() {
    has_news_ = true;
    changed_.notify();
  }

  /// What has arrived is still stored first.
  Task<> give_up(std::exception_ptr failure) {
    if (!failure_) failure_ = std::move(failure);
    wake();
    return forever();
  }

  Task<> read() {
    std::exception_ptr failure;
    try {
      const auto start = process_.read;
      co_await command_.follow(start);
      for (bool has_exited = false; !has_exited;) {
        while (batch_size_ > largest_batch) co_await changed_.wait();
        auto output = co_await command_.read();
        // This waits out a stop that is under way. A harness that is ended by one gives up its turn and its questions,
        // which must outlast it.
        co_await machine_->rejoin(process_.boot, machine::Need::command);
        if (std::holds_alternative<machine::Lost>(output)) fail(ErrorKind::protocol, "the machine lost some output");
        if (command_.offset() - start > most_in_a_turn.count)
          fail(ErrorKind::protocol, "the agent printed over 1G in one turn");
        has_exited = std::holds_alternative<wire::Exit>(output);
        if (!has_exited) batch_size_ += std::get<machine::Printed>(output).bytes.size();
        batch_.push_back(std::move(output));
        wake();
      }
    } catch (const Error&) {
      failure = std::current_exception();
    }
    co_await give_up(failure);
  }

  Task<> write() {
    try {
      while (true) {
        while (sendable_.empty()) co_await changed_.wait();
        const auto bytes = sendable_.substr(0, wire::largest_input.count / 2);
        co_await command_.write(written_, bytes, false);
        written_ += std::ssize(bytes);
        sendable_.erase(0, bytes.size());
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the reader finds out why, or else time runs out
    }
    co_await forever();
  }

  Task<> mind_approvals() {
    while (true) {
      const auto version = services_.approvals.version();
      has_answers_ = true;
      wake();
      co_await services_.approvals.until_changed(version);
    }
  }

  /// Only time in which the harness could have spoken counts, and a tool may take as long as it needs.
  Task<> mind_time() {
    const auto until_silent = [&]() -> Task<> {
      while (quiet_ < limit()) {
        const bool is_waiting = !dialogue_.errand.untold.actions.empty() || !machine_->may_write();
        co_await sleep_for(is_waiting ? 10s : 500ms);
        if (!is_waiting) quiet_ += 500ms;
      }
    };
    const auto until_deaf = [&]() -> Task<> {
      co_await turn_.until_cancelled();
      wake();
      co_await sleep_for(cancel_patience);
    };
    co_await race(until_silent(), until_deaf());
    const auto text =
        fmt::format("the agent {} for {}",
                    dialogue_.connection.is_open ? "said nothing" : "did not answer as it started", to_string(limit()));
    co_await give_up(std::make_exception_ptr(Error(ErrorKind::timeout, text)));
  }

  Duration limit() const { return dialogue_.connection.is_open ? harness_.silence_timeout : harness_.start_timeout; }

  const Services& services_;
  const Harness& harness_;
  session::Turn& turn_;
  Link& link_;
  Dialogue& dialogue_;
  Process& process_;
  std::shared_ptr<machine::Machine> machine_;
  machine::Command command_;

  std::vector<machine::Output> batch_;
  std::size_t batch_size_ = 0;
  std::string line_;
  std::string sendable_;  ///< What is stored of the outbox, from `written_` on.
  std::int64_t written_;
  Duration quiet_{};
  std::optional<wire::Exit> exit_;
  std::exception_ptr failure_;
  bool has_answers_ = false;
  bool has_news_ = true;
  Condition changed_;
};

}  // namespace

Task<Link> Link::load(const Services& services, SessionId session) {
  co_return co_await services.database.read([&](store::Transaction& sql) {
    const auto row = sql.query_one("SELECT link FROM harness_links WHERE session_id = ?", session);
    return row ? row->get<Link>(0) : Link();
  });
}

Task<Bytes> Link::store(const Services& services, session::Turn& current) {
  const auto& session = current.session();
  const auto text = encode(*this);
  auto questions = std::exchange(dialogue.questions, {});
  for (auto& [id, question] : questions) {
    question.machine = machine;
    question.session = session.id;
  }
  co_await current.commit(std::exchange(dialogue.entries, {}), true, [&](store::Transaction& sql) {
    sql.execute(
        "INSERT INTO harness_links (session_id, owner_id, link) VALUES (?, ?, ?)"
        " ON CONFLICT (session_id) DO UPDATE SET link = excluded.link",
        session.id, session.owner, text);
    for (const auto& [id, question] : questions) services.approvals.pose(sql, session.owner, id, question);
  });
  co_return Bytes{std::ssize(text)};
}

Task<std::optional<wire::Exit>> relay(const Services& services, const Harness& harness, session::Turn& turn,
                                      Link& link) {
  auto machine = turn.machine();
  if (!machine) fail(ErrorKind::gone, "the machine was removed");
  co_return co_await Relay(services, harness, turn, link, std::move(machine)).run();
}

}  // namespace roost::agent
