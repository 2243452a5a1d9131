#include "memory/timeline/condenser.hpp"

#include "memory/forgetting.hpp"
#include "memory/timeline/retention.hpp"

namespace roost::memory::timeline {
namespace {

/// A run that nobody asked for waits this long for stragglers.
constexpr Duration grace = 1h;

/// Nor does it pay a model for older periods, of which an imported mailbox has thousands.
constexpr Duration unasked_model_reach = 7 * 24h;

constexpr std::size_t most_drafts_a_commit = 500;
constexpr std::size_t most_lines_without_model = 3;

}  // namespace

Task<Condensed> Condenser::run() {
  co_await catalog_.refresh();
  for (const auto level : {Level::hourly, Level::daily, Level::weekly, Level::monthly}) co_await condense(level);
  co_await expire();
  if (!run_.is_unasked || result_.written + result_.removed > 0) co_await shorten_history();
  if (run_.scribe) result_.model_error = run_.scribe->trouble();
  co_return result_;
}

std::vector<Condenser::Draft> Condenser::due(Level level) {
  const auto ended = local(run_.is_unasked ? grace : Duration());
  std::map<std::string, Draft> owed;
  for (const auto& [path, card] : catalog_.cards()) {
    for (const auto& summary : card.owed) {
      const auto period = Period::of(summary).value();
      if (period.level == level && period.end() <= ended) owed[summary].period = period;
    }
  }
  if (owed.empty()) return {};
  for (const auto& [path, card] : catalog_.cards()) {
    if (is_within(path, "comms")) continue;
    for (const auto& parent : Period::of(path).value().parents()) {
      const auto draft = parent.level == level ? owed.find(parent.path()) : owed.end();
      if (draft != owed.end()) draft->second.paths.push_back(path);
    }
  }
  std::vector<Draft> drafts;
  for (auto& [path, draft] : owed) {
    if (const auto* card = catalog_.find(path); card != nullptr && card->is_edited) {
      result_.left.push_back(path);
    } else {
      drafts.push_back(std::move(draft));
    }
  }
  return drafts;
}

bool Condenser::uses_model(const Period& period) const {
  return run_.scribe && !run_.scribe->has_given_up() && (!run_.is_unasked || period.end() > local(unasked_model_reach));
}

bool Condenser::is_current(const Snapshot& snapshot, const Draft& draft) const {
  return catalog_.is_current(snapshot, draft.period.path()) &&
         std::ranges::all_of(draft.paths, [&](const auto& path) { return catalog_.is_current(snapshot, path); });
}

void Condenser::prepare(const Snapshot& snapshot, Draft& draft) const {
  const auto summary = draft.period.path();
  const auto old = read_page(snapshot.read(summary).value_or(""));
  draft.contents = {.aliases = old.aliases, .is_pruned = old.is_pruned};
  // It stands in for the sources that are gone, and so it is added to and not made anew.
  if (old.is_pruned) draft.sources.push_back({draft.period, old.passages});
  for (const auto& path : draft.paths) {
    const auto* card = catalog_.find(path);
    if (card == nullptr) continue;
    draft.contents.sources.push_back(path);
    if (!old.is_pruned || std::ranges::count(card->owed, summary) > 0)
      draft.sources.push_back({Period::of(path).value(), read_page(snapshot.read(path).value()).passages});
  }
  auto extracted = extract(draft.sources, draft.period.level, secrets_);
  draft.needs_model =
      !extracted.is_whole || (draft.sources.size() > 1 && extracted.lines.size() > most_lines_without_model);
  draft.contents.passages = std::move(extracted.lines);
}

Task<> Condenser::consult(Draft& draft) {
  auto& scribe = run_.scribe.value();
  if (draft.needs_model) {
    auto lines = co_await scribe.summarise(draft.period, draft.sources);
    draft.contents.is_by_model = !lines.empty();
    if (!lines.empty()) draft.contents.passages = std::move(lines);
  }
  if (draft.period.level != Level::daily || draft.contents.passages.empty()) co_return;
  const auto news = scribe.news_of(draft.sources);
  const bool is_still_due = co_await vault_.read([&](const Snapshot& snapshot) {
    draft.subjects = find_subjects(snapshot, news, scribe.room());
    return is_current(snapshot, draft);
  });
  if (is_still_due) draft.updates = co_await scribe.find_updates(news, draft.subjects);
}

Task<> Condenser::commit(std::vector<Draft> drafts) {
  const auto message =
      drafts.size() == 1 ? "Condense " + drafts.front().period.name()
                         : fmt::format("Condense {} to {}", drafts.front().period.name(), drafts.back().period.name());
  co_await vault_.write({own_author, message, {}, run_.now}, [&](const Snapshot& snapshot) {
    std::erase_if(drafts, [&](const Draft& draft) { return !is_current(snapshot, draft); });
    Edits edits;
    for (const auto& draft : drafts) {
      const auto path = draft.period.path();
      const auto text =
          draft.sources.empty() ? std::nullopt : std::optional(summary_text(draft.period, draft.contents));
      if (text != snapshot.read(path)) {
        edits[path] = text;
        ++(text ? result_.written : result_.removed);
      }
      for (const auto& [subject, note] : edits_for(draft.updates, draft.period, draft.subjects, snapshot, secrets_)) {
        edits[subject] = note;
        if (note && std::ranges::count(result_.updated, subject) == 0) result_.updated.push_back(subject);
      }
    }
    return edits;
  });
  crash_point("timeline.condensed");
  for (const auto& draft : drafts) {
    for (const auto& path : draft.paths) catalog_.settle(path, draft.period.path());
  }
}

/// What has changed meanwhile stays owed, for the next run.
Task<> Condenser::make(std::vector<Draft> drafts) {
  co_await vault_.read([&](const Snapshot& snapshot) {
    std::erase_if(drafts, [&](const Draft& draft) { return !is_current(snapshot, draft); });
    for (auto& draft : drafts) prepare(snapshot, draft);
  });
  if (drafts.empty()) co_return;
  const bool is_paid_for = uses_model(drafts.front().period);
  if (is_paid_for) co_await consult(drafts.front());
  co_await commit(std::move(drafts));
  if (is_paid_for) co_await catalog_.save();
}

Task<> Condenser::condense(Level level) {
  auto drafts = due(level);
  for (auto next = drafts.begin(); next != drafts.end();) {
    // What the model writes is committed at once, so that a crash wastes one call at most.
    std::vector<Draft> batch{std::move(*next++)};
    while (next != drafts.end() && batch.size() < most_drafts_a_commit && !uses_model(next->period))
      batch.push_back(std::move(*next++));
    co_await make(std::move(batch));
  }
  co_await catalog_.refresh();
}

Task<> Condenser::expire() {
  const auto paths = co_await offload([&] { return expired_notes(catalog_, run_.settings, local()); });
  if (paths.empty()) co_return;
  const auto remove = [&](const Snapshot& snapshot) { return removal_of(paths, catalog_, snapshot); };
  if (!co_await vault_.write({own_author, "Remove notes that are past their time", {}, run_.now}, remove)) co_return;
  crash_point("timeline.expired");
  result_.removed += std::ssize(paths);
  for (const auto& path : paths) catalog_.drop(path);
  co_await catalog_.refresh();
}

/// Each new epoch costs a full bundle and the owner's clones, so history first grows well past its limit.
Task<> Condenser::shorten_history() {
  const auto limit = run_.settings.history();
  if (!limit) co_return;
  const auto overdue = run_.now - *limit - std::max<Duration>(*limit / 2, 24h);
  if (co_await vault_.read([&](const Snapshot& snapshot) { return last_commit_before(snapshot, overdue); }))
    result_.dropped_history = co_await drop_history(vault_, run_.now - *limit);
}

}  // namespace roost::memory::timeline
