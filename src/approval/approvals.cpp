#include "approval/approvals.hpp"

#include "identity/audit.hpp"

namespace roost::approval {
namespace {

using store::Transaction;

constexpr int most_open = 20;
constexpr Duration denial_memory = 10min;

const std::string select_approvals =
    "SELECT id, owner_id, machine_id, session_id, kind, subject, text, scopes, status, scope, late, created_at,"
    " answered_at, details, blocks, answer FROM approvals WHERE ";

Approval from_row(const store::Row& row) {
  Approval one;
  Json answer;
  row.read(one.id, one.owner, one.machine, one.session, one.kind, one.subject, one.text, one.scopes, one.status,
           one.scope, one.late, one.created_at, one.answered_at, one.details, one.blocks, answer);
  one.answer = from_json<std::optional<std::string>>(answer);
  return one;
}

Approval load(Transaction& sql, const UserId& owner, const ApprovalId& id) {
  const auto row = sql.query_one(select_approvals + "owner_id = ? AND id = ?", owner, id);
  if (!row) fail(ErrorKind::not_found, "there is no approval {}; `roost approvals` lists the open ones", id);
  return from_row(*row);
}

[[noreturn]] void too_many() {
  fail(ErrorKind::busy, "{} approvals of this machine already wait for an answer; `roost approvals` lists them",
       most_open);
}

}  // namespace

store::Schema Approvals::schema() {
  return {"approval",
          {R"(
    CREATE TABLE approvals (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      machine_id TEXT,
      session_id TEXT,
      kind TEXT NOT NULL,
      subject TEXT NOT NULL,
      text TEXT NOT NULL,
      scopes TEXT NOT NULL,
      status TEXT NOT NULL,
      scope TEXT,
      late BIGINT NOT NULL DEFAULT 0,
      unspent BIGINT NOT NULL DEFAULT 0,
      created_at BIGINT NOT NULL,
      answered_at BIGINT);
    CREATE INDEX approvals_by_age ON approvals (owner_id, created_at, id);
    CREATE INDEX approvals_by_machine ON approvals (machine_id);
  )",
           R"(
    ALTER TABLE approvals ADD COLUMN details TEXT NOT NULL DEFAULT 'null';
    ALTER TABLE approvals ADD COLUMN blocks BIGINT NOT NULL DEFAULT 0;
    ALTER TABLE approvals ADD COLUMN answer TEXT NOT NULL DEFAULT 'null';
    CREATE INDEX open_approvals ON approvals (session_id) WHERE status = 'open';
  )"}};
}

std::shared_ptr<void> Approvals::Vigil::while_set(bool Vigil::* flag) {
  this->*flag = true;
  return {nullptr, [this, flag](void* /*nothing*/) {
            this->*flag = false;
            changed.notify();
          }};
}

Approvals::Key Approvals::key_of(const UserId& owner, const Question& question) {
  return {owner, question.machine, question.kind, question.subject};
}

std::shared_ptr<Approvals::Vigil> Approvals::join_vigil(const UserId& owner, const Question& question) {
  std::erase_if(vigils_, [](const auto& entry) { return entry.second.expired(); });
  const auto key = key_of(owner, question);
  if (const auto found = vigils_.find(key); found != vigils_.end()) return found->second.lock();
  const auto is_this_machines = [&](const auto& entry) { return std::get<1>(entry.first) == question.machine; };
  if (question.machine && std::ranges::count_if(vigils_, is_this_machines) >= most_open) too_many();
  auto vigil = std::make_shared<Vigil>();
  vigils_[key] = vigil;
  return vigil;
}

std::shared_ptr<Approvals::Vigil> Approvals::find_vigil(const Approval& approval) const {
  const auto found = vigils_.find(key_of(approval.owner, approval));
  const auto vigil = found != vigils_.end() ? found->second.lock() : nullptr;
  return vigil && vigil->approval && vigil->approval->id == approval.id ? vigil : nullptr;
}

Task<Approval> Approvals::ask(UserId owner, Question question, Duration patience) {
  const auto vigil = join_vigil(owner, question);
  while (!vigil->approval && vigil->is_being_raised) co_await vigil->changed.wait();
  if (!vigil->approval) {
    const auto raising = vigil->while_set(&Vigil::is_being_raised);
    const auto turn = co_await turn_.lock();
    vigil->approval = co_await database_.write([&](Transaction& sql) { return raise(sql, owner, question); });
    if (vigil->approval->status != Status::open) vigils_.erase(key_of(owner, question));
  }
  const auto until_settled = [&]() -> Task<> {
    while (vigil->approval->status == Status::open) co_await vigil->changed.wait();
  };
  co_await race(until_settled(), sleep_for(patience));
  while (vigil->is_being_answered) co_await vigil->changed.wait();
  co_return *vigil->approval;
}

Approval Approvals::raise(Transaction& sql, const UserId& owner, const Question& question) {
  const auto earlier =
      sql.query_one(select_approvals +
                        "owner_id = ? AND COALESCE(machine_id, '') = COALESCE(?, '') AND kind = ? AND subject = ?"
                        " AND blocks = 0"
                        " AND (status = 'open' OR unspent = 1 OR (status = 'denied' AND answered_at > ?))",
                    owner, question.machine, question.kind, question.subject, now() - denial_memory);
  if (earlier) {
    auto approval = from_row(*earlier);
    sql.execute("UPDATE approvals SET unspent = 0 WHERE id = ? AND unspent = 1", approval.id);
    return approval;
  }
  Approval approval{question, ApprovalId::generate(), owner};
  approval.created_at = now();
  const auto open =
      sql.query_one("SELECT COUNT(*) FROM approvals WHERE machine_id = ? AND status = 'open'", question.machine);
  if (open->get<int>(0) >= most_open) too_many();
  insert(sql, approval);
  return approval;
}

void Approvals::pose(Transaction& sql, const UserId& owner, const ApprovalId& id, const Question& question) {
  Approval approval{question, id, owner};
  approval.blocks = true;
  approval.created_at = now();
  insert(sql, approval);
}

void Approvals::insert(Transaction& sql, const Approval& approval) {
  sql.execute(
      "INSERT INTO approvals (id, owner_id, machine_id, session_id, kind, subject, text, scopes, status, created_at,"
      " details, blocks) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      approval.id, approval.owner, approval.machine, approval.session, approval.kind, approval.subject, approval.text,
      approval.scopes, approval.status, approval.created_at, approval.details, approval.blocks);
  announce(sql, approval);
}

void Approvals::announce(Transaction& sql, const Approval& approval) {
  for (const auto& observer : observers_) observer(sql, approval);
  sql.after_commit([this] {
    ++version_;
    changed_.notify();
  });
}

Task<> Approvals::until_changed(std::int64_t version) {
  while (version_ == version) co_await changed_.wait();
}

Task<Approval> Approvals::until_settled(UserId owner, ApprovalId id) {
  while (true) {
    const auto seen = version_;
    auto approval = co_await get(owner, id);
    if (approval.status != Status::open) co_return approval;
    co_await until_changed(seen);
  }
}

bool Approvals::is_blocked(Transaction& sql, const SessionId& session) {
  return sql.query_one("SELECT 1 FROM approvals WHERE session_id = ? AND status = 'open' AND blocks = 1", session)
      .has_value();
}

Task<Approval> Approvals::answer(UserId owner, ApprovalId id, std::optional<Reach> scope,
                                 std::optional<std::string> words) {
  const auto turn = co_await turn_.lock();
  const auto vigil = find_vigil(co_await get(owner, id));
  const auto answering = vigil ? vigil->while_set(&Vigil::is_being_answered) : nullptr;
  co_return co_await database_.write([&](Transaction& sql) {
    auto approval = load(sql, owner, id);
    if (approval.status != Status::open) {
      fail(ErrorKind::conflict, "approval {} was already {}", id, to_string(approval.status));
    }
    if (scope && std::ranges::count(approval.scopes, *scope) == 0) {
      fail(ErrorKind::invalid, "approval {} takes only the scopes {}", id, encode(approval.scopes));
    }
    approval.status = scope ? Status::approved : Status::denied;
    approval.scope = scope;
    approval.late = !vigil && !approval.blocks;
    approval.answer = words;
    settle(sql, approval);
    return approval;
  });
}

void Approvals::withdraw(Transaction& sql, const UserId& owner, const std::function<bool(const Approval&)>& is_moot) {
  for (const auto& row : sql.query(select_approvals + "owner_id = ? AND status = 'open'", owner)) {
    auto approval = from_row(row);
    if (!is_moot(approval)) continue;
    approval.status = Status::withdrawn;
    settle(sql, approval);
  }
}

void Approvals::settle(Transaction& sql, Approval& approval) {
  approval.answered_at = now();
  sql.execute(
      "UPDATE approvals SET status = ?, scope = ?, late = ?, unspent = ?, answered_at = ?, answer = ? WHERE id = ?",
      approval.status, approval.scope, approval.late, approval.late && approval.scope == Reach::once,
      approval.answered_at, to_json(approval.answer), approval.id);
  identity::AuditLog::append(
      sql, approval.owner,
      {.type = "approval",
       .decision = to_string(approval.status) + (approval.scope ? " " + to_string(*approval.scope) : ""),
       .machine = approval.machine,
       .rule = fmt::format("approval {}", approval.id),
       .detail = approval.kind == budget_question ? approval.subject : approval.text});
  announce(sql, approval);
  sql.after_commit([this, approval] {
    if (const auto vigil = find_vigil(approval)) {
      vigils_.erase(key_of(approval.owner, approval));
      vigil->approval = approval;
      vigil->changed.notify();
    }
  });
}

Task<Approval> Approvals::get(UserId owner, ApprovalId id) const {
  co_return co_await database_.read([&](Transaction& sql) { return load(sql, owner, id); });
}

Task<std::vector<Approval>> Approvals::list(UserId owner, std::optional<Status> status,
                                            std::pair<Time, std::string> before, std::int64_t limit) const {
  const auto rows = co_await database_.read([&](Transaction& sql) {
    return sql.query(select_approvals +
                         "owner_id = ? AND status = COALESCE(?, status) AND (created_at, id) < (?, ?)"
                         " ORDER BY created_at DESC, id DESC LIMIT ?",
                     owner, status, before.first, before.second, limit);
  });
  std::vector<Approval> approvals;
  std::ranges::transform(rows, std::back_inserter(approvals), from_row);
  co_return approvals;
}

}  // namespace roost::approval
