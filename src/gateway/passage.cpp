#include "gateway/passage.hpp"

namespace roost::gateway {

using approval::Reach;
using identity::AuditEntry;

Task<> RefusalPace::wait(const MachineId& machine) {
  constexpr Duration interval = 200ms;
  constexpr int burst = 200;
  auto& next = next_[machine];
  next = std::max(next, Clock::now() - burst * interval) + interval;
  return sleep_for(std::chrono::ceil<Duration>(next - Clock::now()));
}

identity::AuditLog::Draft Passage::begin_record() const {
  return {services.audit,
          origin.owner,
          {.type = "egress", .machine = origin.machine, .host = destination.host, .port = destination.port}};
}

Decision Passage::judge_now(const RequestLine* request) const {
  auto policy = services.policies.policy_for(origin.owner, origin.machine, destination);
  services.packages.complete(policy, origin.machine, destination);
  // An image names these, and not an administrator, so none may be private.
  for (const auto& mirror : origin.mirrors) {
    if (const auto url = http::parse_url(mirror); !policy.registry && url && url->address == destination)
      policy.registry = Route();
  }
  auto decision = judge(policy, destination, request);
  return decision.verdict == Verdict::unknown && approved_ ? *approved_ : decision;
}

Task<Decision> Passage::decide(const RequestLine* request, AuditEntry& entry) {
  co_await services.audit.until_room();
  auto decision = judge_now(request);
  entry.rule = decision.rule;
  if (decision.verdict == Verdict::unknown) {
    decision = co_await ask_about_host(request, decision, entry);
    entry.rule = decision.rule;
  }
  if (decision.verdict == Verdict::refuse) throw Error(ErrorKind::forbidden, decision.reason);
  co_return decision;
}

void Passage::require_still_allowed(const RequestLine* request, const Decision& earlier, AuditEntry& entry) const {
  const auto decision = judge_now(request);
  if (decision.verdict == Verdict::allow && decision.route == earlier.route) return;
  entry.rule = decision.rule;
  throw Error(ErrorKind::forbidden,
              decision.reason.empty() ? "the policy changed meanwhile; try again" : decision.reason);
}

Task<Decision> Passage::ask_about_host(const RequestLine* request, Decision unknown, AuditEntry& entry) {
  // No approval could open a private address, so nobody is troubled with one.
  if (const auto literal = http::IpAddress::parse(destination.host)) dialable(destination, {*literal}, {}, {});
  if (!co_await services.sessions.session_of(origin.machine)) throw Error(ErrorKind::forbidden, unknown.reason);

  const auto until_approved = [&]() -> Task<> {
    const auto place = to_string(destination);
    const auto answer = co_await ask({.kind = std::string(egress_question),
                                      .subject = place,
                                      .text = "Let the machine connect to " + place + "?",
                                      .scopes = {Reach::once, Reach::machine, Reach::always}},
                                     entry);
    // A yes that reaches further has made a rule, which can be removed again.
    if (answer.scope == Reach::once) approved_ = Decision{Verdict::allow, *entry.rule};
  };
  const auto until_a_rule_says = [&]() -> Task<> {
    while (judge_now(request).verdict == Verdict::unknown) co_await services.policies.until_changed();
  };
  try {
    co_await race(until_approved(), until_a_rule_says());
  } catch (const Error&) {
    // A rule that settles the matter also withdraws the question.
    if (judge_now(request).verdict == Verdict::unknown) throw;
  }
  auto decision = judge_now(request);
  if (decision.verdict == Verdict::unknown) decision.verdict = Verdict::refuse;
  co_return decision;
}

/// Throws `forbidden` unless the answer is yes.
Task<approval::Approval> Passage::ask(approval::Question question, AuditEntry& entry) const {
  question.machine = origin.machine;
  question.session = co_await services.sessions.session_of(origin.machine);
  approval::Approval answer;
  try {
    answer = co_await services.approvals.ask(origin.owner, question, services.approval_hold);
  } catch (const Error& error) {
    throw Error(error.kind() == ErrorKind::busy ? ErrorKind::forbidden : error.kind(), error.what());
  }
  entry.rule = fmt::format("approval {}", answer.id);
  if (answer.status == approval::Status::approved) co_return answer;
  if (answer.status == approval::Status::open) {
    fail(ErrorKind::forbidden, "approval {0} has no answer yet; try again after `roost approve {0}`", answer.id);
  }
  fail(ErrorKind::forbidden, "approval {} was {}{}", answer.id, to_string(answer.status),
       question.kind == egress_question ? fmt::format("; `roost egress allow {}` allows it after all", question.subject)
                                        : "");
}

Task<> Passage::permit(const Push& push, const RequestLine& request, bool is_repository, AuditEntry& entry) {
  const auto* repository = services.policies.repository_of(origin.machine);
  if (repository == nullptr) co_return;
  const auto branch = repository->branch;
  const auto is_own = [&](const RefUpdate& update) { return is_repository && update.ref == "refs/heads/" + branch; };
  if (std::ranges::all_of(push.updates, is_own)) co_return;

  const auto place =
      to_string(destination) + printable(request.path.substr(0, request.path.rfind("/git-receive-pack")), 200);
  const auto what = fmt::format("{} in {}", push.describe(), place);
  try {
    // A person cannot answer for what they are not shown.
    if (what.size() > 2000) fail(ErrorKind::forbidden, "this push changes too many refs for one approval");
    co_await ask({.kind = "git.push", .subject = what, .text = "Let the machine push " + what + "?"}, entry);
  } catch (const Error& error) {
    fail(error.kind(), "this session may push only {} to its own repository, and {}", branch, error.what());
  }
}

Task<> Passage::until_forbidden(const RequestLine* request) const {
  while (judge_now(request).verdict == Verdict::allow) co_await services.policies.until_changed();
  fail(ErrorKind::forbidden, "a change of policy ended it");
}

Task<std::string> Passage::report(const Error& error, AuditEntry& entry) const {
  const bool is_refusal = error.http_status() < 500;
  co_await services.refusals.wait(origin.machine);
  entry.decision = is_refusal ? "refused" : "failed";
  entry.detail = printable(error.what(), 600);
  auto text =
      fmt::format("Roost {} {}: {}", is_refusal ? "refused" : "could not reach", to_string(destination), *entry.detail);
  if (error.kind() == ErrorKind::forbidden) {
    JsonObject fields{{"host", destination.host}, {"port", destination.port}, {"rule", to_json(entry.rule)}};
    co_await services.sessions.tell_failure(origin.machine, "egress.refused", std::move(fields), text);
  }
  co_return text;
}

void Passage::require_same_host(std::string_view name, std::string_view what) const {
  if (http::normalize_host(name) == destination.host) return;
  fail(ErrorKind::forbidden, "its {} is '{}', and must be the host that it connected to", what, printable(name, 80));
}

}  // namespace roost::gateway
