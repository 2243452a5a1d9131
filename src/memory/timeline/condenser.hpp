#pragma once

#include "memory/timeline/catalog.hpp"
#include "memory/timeline/scribe.hpp"
#include "memory/timeline/settings.hpp"
#include "memory/timeline/timeline.hpp"

namespace roost::memory::timeline {

/// One run over one user's timeline. It holds no lease while it waits for the model.
class Condenser {
 public:
  struct Run {
    Settings settings;
    Time now;
    bool is_unasked = false;
    std::optional<Scribe> scribe;
  };

  Condenser(Vault& vault, Catalog& catalog, Run run)
      : vault_(vault), catalog_(catalog), run_(std::move(run)), secrets_(vault.secrets()) {}

  Task<Condensed> run();

 private:
  /// A summary in the making.
  struct Draft {
    Period period;
    std::vector<std::string> paths;  ///< Of its sources, and of those that it has lost.
    std::vector<Source> sources;
    Contents contents;
    bool needs_model = false;
    Subjects subjects;
    std::vector<Update> updates;
  };

  std::vector<Draft> due(Level level);
  bool uses_model(const Period& period) const;
  bool is_current(const Snapshot& snapshot, const Draft& draft) const;
  void prepare(const Snapshot& snapshot, Draft& draft) const;
  Task<> consult(Draft& draft);
  Task<> commit(std::vector<Draft> drafts);
  Task<> make(std::vector<Draft> drafts);
  Task<> condense(Level level);
  Task<> expire();
  Task<> shorten_history();
  LocalTime local(Duration ago = {}) const { return local_time(run_.now - ago, run_.settings.zone()); }

  Vault& vault_;
  Catalog& catalog_;
  Run run_;
  Secrets secrets_;
  Condensed result_;
};

}  // namespace roost::memory::timeline
