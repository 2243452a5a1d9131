#pragma once

#include "memory/search/embeddings.hpp"
#include "memory/search/results.hpp"
#include "memory/vaults.hpp"

namespace roost::memory {

struct Draft;
class Index;

struct EmbeddingStatus {
  std::optional<Endpoint> endpoint;
  std::int64_t notes = 0;
  std::int64_t pending = 0;          ///< Notes that have no vectors yet.
  std::optional<std::string> error;  ///< Of the last call, if it failed.
};
BOOST_DESCRIBE_STRUCT(EmbeddingStatus, (), (endpoint, notes, pending, error))

/// Answers questions about each vault's notes, as they are at that moment, from an index that it keeps up.
class Search {
 public:
  struct Parts {
    store::Database& database;
    Vaults& vaults;
    identity::Secrets& secrets;
    const gateway::Outbound& outbound;
    usage::Ledger& ledger;
  };

  static store::Schema schema() { return Embeddings::schema(); }

  explicit Search(const Parts& parts);
  ~Search();

  /// Until it is cancelled.
  Task<> run();

  Task<store::Page<Hit>> find(Reach reach, Query query);

  // A note is named by its path, or as in a link. These throw `not_found`.
  Task<Shown> show(Reach reach, std::string note, std::optional<std::string> commit = {});
  Task<Links> links(Reach reach, std::string note);

  Task<std::vector<Problem>> lint(Reach reach);

  /// These change at once whether search is hybrid. The vectors follow.
  Task<> set_endpoint(identity::Caller caller, EndpointRequest request);
  Task<> remove_endpoint(UserId owner);
  Task<EmbeddingStatus> embedding_status(UserId owner);

 private:
  struct Desk;

  Desk& desk_of(const UserId& owner);

  /// Gives what `work` makes of an index that matches the snapshot, on the thread pool.
  template <class Work>
  Task<std::invoke_result_t<Work&, Index&, const Snapshot&>> consult(Desk& desk, Work work);

  Task<> load_endpoint(Desk& desk);
  Task<std::string> meaning_of(Desk& desk, std::string text);
  Task<> follow(Desk& desk);
  Task<> keep_up(Desk& desk);
  Task<> fill(Desk& desk, Endpoint endpoint, std::vector<Draft>& drafts);
  Task<std::vector<std::string>> embed_each(Desk& desk, Endpoint endpoint, std::vector<std::string> texts);

  Vaults& vaults_;
  Embeddings embeddings_;
  std::map<UserId, std::unique_ptr<Desk>> desks_;
  Scope followers_;
};

}  // namespace roost::memory
