#include "memory/search/search.hpp"

#include "base/log.hpp"
#include "memory/log.hpp"
#include "memory/search/links.hpp"
#include "memory/search/ranking.hpp"
#include "memory/search/text.hpp"
#include "memory/search/vectors.hpp"

namespace roost::memory {
namespace {

constexpr Duration settling_time = 500ms;
constexpr Duration query_patience = 5s;
constexpr Duration batch_patience = 5min;
constexpr Duration first_rest = 2s;
constexpr Duration longest_rest = 5min;
constexpr std::size_t texts_at_once = 32;
constexpr std::size_t longest_embedded_query = 700;

}  // namespace

/// One user's index, and how things stand with their endpoint.
struct Search::Desk {
  Vault& vault;
  Mutex turn;
  std::unique_ptr<Index> index;

  bool knows_endpoint = false;
  std::optional<Endpoint> endpoint;
  int endpoint_changes = 0;
  Condition changed;
  std::optional<std::string> error;
  Clock::time_point down_until;

  std::string maker() const { return endpoint ? endpoint->maker() : ""; }

  void take(std::optional<Endpoint> next) {
    knows_endpoint = true;
    endpoint = std::move(next);
    error.reset();
    down_until = {};
    ++endpoint_changes;
    changed.notify();
  }

  Task<> until_endpoint_leaves(int changes) {
    while (endpoint_changes == changes) co_await changed.wait();
  }

  /// Runs `work` if one more step brings the index up to the snapshot. A damaged one is removed, once.
  void attempt(const Snapshot& snapshot, bool& may_rebuild, const std::function<void(Index&)>& work) {
    try {
      if (!index) index = std::make_unique<Index>(vault.derived_folder());
      if (index->catch_up(snapshot)) work(*index);
    } catch (const std::exception& failure) {
      const auto* known = dynamic_cast<const Error*>(&failure);
      const auto kind = known != nullptr ? known->kind() : ErrorKind::internal;
      if (kind == ErrorKind::not_found || kind == ErrorKind::invalid) throw;
      index.reset();
      if (kind != ErrorKind::internal || !std::exchange(may_rebuild, false)) throw Error(kind, failure.what());
      log::warn("making the search index anew: {}", failure.what());
      Index::remove(vault.derived_folder());
    }
  }
};

Search::Search(const Parts& parts)
    : vaults_(parts.vaults), embeddings_(parts.database, parts.secrets, parts.outbound, parts.ledger) {
  // Each vault says this as it opens, too, and so gets its follower.
  vaults_.on_drop([this](const UserId& owner) { desk_of(owner).index.reset(); });
}

Search::~Search() = default;

Task<> Search::run() {
  return finally(forever(), followers_.close());
}

Search::Desk& Search::desk_of(const UserId& owner) {
  auto& desk = desks_[owner];
  if (desk) return *desk;
  desk = std::make_unique<Desk>(vaults_.of(owner).vault);
  followers_.spawn(follow(*desk));
  return *desk;
}

template <class Work>
Task<std::invoke_result_t<Work&, Index&, const Snapshot&>> Search::consult(Desk& desk, Work work) {
  std::optional<std::invoke_result_t<Work&, Index&, const Snapshot&>> result;
  for (bool may_rebuild = true; !result;) {
    const auto turn = co_await desk.turn.lock();
    co_await desk.vault.read([&](const Snapshot& snapshot) {
      desk.attempt(snapshot, may_rebuild, [&](Index& index) { result.emplace(work(index, snapshot)); });
    });
  }
  co_return std::move(result).value();
}

// Questions

Task<store::Page<Hit>> Search::find(Reach reach, Query query) {
  auto& desk = desk_of(reach.owner);
  co_await load_endpoint(desk);
  const auto changes = desk.endpoint_changes;
  auto meaning = co_await meaning_of(desk, query.text);
  if (changes != desk.endpoint_changes) meaning.clear();
  co_return co_await consult(desk, [&, maker = desk.maker()](Index& index, const Snapshot& snapshot) {
    if (!meaning.empty()) use_vectors_of(index, maker);
    return rank(index, snapshot.repository, reach.folders, query, meaning);
  });
}

Task<Shown> Search::show(Reach reach, std::string note, std::optional<std::string> commit) {
  co_return co_await consult(desk_of(reach.owner), [&](Index& index, Snapshot snapshot) {
    if (commit) snapshot.tree = snapshot.repository.commit(find_commit(snapshot, *commit)).tree;
    auto path = path_in_vault(note);
    // A file that has been removed since is known only by its path.
    if (path_fault(path) || !reach.folders.covers(path) || !snapshot.id_of(path))
      path = index.cards().at(Graph(index, reach.folders).find(note)).path;
    const auto bytes = snapshot.read(path);
    if (!bytes) fail(ErrorKind::not_found, "that commit has no file {}", printable(path, 300));
    const bool is_text = is_note(path) || bytes->find('\0') == std::string::npos;
    return Shown{path, is_text ? decode_note(*bytes) : "[This file is not text]\n"};
  });
}

Task<Links> Search::links(Reach reach, std::string note) {
  co_return co_await consult(desk_of(reach.owner), [&](Index& index, const Snapshot& /*snapshot*/) {
    const Graph graph(index, reach.folders);
    return graph.links_of(graph.find(note));
  });
}

Task<std::vector<Problem>> Search::lint(Reach reach) {
  co_return co_await consult(desk_of(reach.owner), [&](Index& index, const Snapshot& /*snapshot*/) {
    return Graph(index, reach.folders).lint();
  });
}

// The endpoint

Task<> Search::load_endpoint(Desk& desk) {
  if (desk.knows_endpoint) co_return;
  auto endpoint = co_await embeddings_.load(desk.vault.owner());
  if (!std::exchange(desk.knows_endpoint, true)) desk.endpoint = std::move(endpoint);
}

Task<> Search::set_endpoint(identity::Caller caller, EndpointRequest request) {
  auto& desk = desk_of(caller.user);
  const auto change = [&]() -> Task<> { desk.take(co_await embeddings_.set(caller, request)); };
  co_await uncancellable(change());
}

Task<> Search::remove_endpoint(UserId owner) {
  auto& desk = desk_of(owner);
  const auto change = [&]() -> Task<> {
    co_await embeddings_.remove(owner);
    desk.take(std::nullopt);
  };
  co_await uncancellable(change());
}

Task<EmbeddingStatus> Search::embedding_status(UserId owner) {
  auto& desk = desk_of(owner);
  co_await load_endpoint(desk);
  EmbeddingStatus status{.endpoint = desk.endpoint, .error = desk.error};
  co_return co_await consult(desk, [&, maker = desk.maker()](Index& index, const Snapshot& /*snapshot*/) {
    use_vectors_of(index, maker);
    status.notes = std::ranges::count_if(index.cards(), &Card::is_note);
    if (status.endpoint)
      status.pending = std::ranges::count_if(index.cards(), [](auto& card) { return card.is_note && !card.vectors; });
    return status;
  });
}

/// Empty if there is no endpoint, or it is down: then words alone decide.
Task<std::string> Search::meaning_of(Desk& desk, std::string text) {
  if (!desk.endpoint || trim(text).empty() || Clock::now() < desk.down_until) co_return "";
  const auto start = Clock::now();
  try {
    const std::vector texts{std::string(head_of(text, longest_embedded_query))};
    auto vectors = co_await within(query_patience, "the embeddings endpoint",
                                   embeddings_.embed(desk.vault.owner(), *desk.endpoint, texts));
    desk.error.reset();
    co_return std::move(vectors.at(0));
  } catch (const Error& error) {
    desk.error = error.what();
    // So that an endpoint that hangs delays few searches, and one that refuses at once is soon tried again.
    desk.down_until = Clock::now() + 10 * (Clock::now() - start);
  }
  co_return "";
}

// In the background

Task<> Search::follow(Desk& desk) {
  for (auto rest = first_rest; !desk.vault.is_retired();) {
    const auto changes = desk.endpoint_changes;
    try {
      co_await sleep_for(settling_time);
      co_await race(keep_up(desk), desk.until_endpoint_leaves(changes));
      rest = first_rest;
      continue;
    } catch (const Error& error) {
      if (desk.vault.is_retired()) co_return;
      if (std::exchange(desk.error, error.what()) != error.what()) log::warn("search: {}", error.what());
    }
    co_await race(sleep_for(rest), desk.until_endpoint_leaves(changes));
    rest = std::min(rest * 2, longest_rest);
  }
}

/// Ends when there is more to do.
Task<> Search::keep_up(Desk& desk) {
  co_await load_endpoint(desk);
  const auto endpoint = desk.endpoint;
  const auto maker = desk.maker();
  while (true) {
    Oid commit;
    auto drafts = co_await consult(desk, [&](Index& index, const Snapshot& snapshot) {
      commit = snapshot.commit;
      use_vectors_of(index, maker);
      return endpoint ? draft_vectors(index, snapshot.repository) : std::vector<Draft>();
    });
    if (drafts.empty()) co_return co_await desk.vault.until_tip_leaves(commit);
    co_await fill(desk, endpoint.value(), drafts);
    desk.error.reset();
    co_await consult(desk, [&](Index& index, const Snapshot& /*snapshot*/) {
      use_vectors_of(index, maker);
      store_vectors(index, drafts);
      return true;
    });
  }
}

Task<> Search::fill(Desk& desk, Endpoint endpoint, std::vector<Draft>& drafts) {
  std::vector<Draft::Piece*> missing;
  for (auto& draft : drafts) {
    for (auto& piece : draft.pieces) {
      if (piece.vector.empty()) missing.push_back(&piece);
    }
  }
  // What has been forgotten meanwhile is not to be sent.
  const auto epoch = desk.vault.standing().epoch;
  for (std::span rest(missing); !rest.empty();) {
    if (epoch != desk.vault.standing().epoch) co_return drafts.clear();
    std::vector<std::string> texts;
    for (const auto* piece : rest.first(std::min(texts_at_once, rest.size()))) texts.push_back(piece->text);
    for (auto& vector : co_await embed_each(desk, endpoint, texts)) {
      rest.front()->vector = std::move(vector);
      rest = rest.subspan(1);
    }
  }
}

/// A text that the endpoint refuses gets an empty vector, or it would hold up all the others for ever.
Task<std::vector<std::string>> Search::embed_each(Desk& desk, Endpoint endpoint, std::vector<std::string> texts) {
  const auto embed = [&](std::vector<std::string> some) {
    return within(batch_patience, "the embeddings endpoint",
                  embeddings_.embed(desk.vault.owner(), endpoint, std::move(some)));
  };
  try {
    co_return co_await embed(texts);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid) throw;
  }
  if (texts.size() == 1) {
    // This throws if it refuses everything.
    co_await embed(std::vector<std::string>(1, "hello"));
    co_return std::vector<std::string>(1);
  }
  const auto middle = texts.begin() + std::ssize(texts) / 2;
  auto vectors = co_await embed_each(desk, endpoint, {texts.begin(), middle});
  auto others = co_await embed_each(desk, endpoint, {middle, texts.end()});
  std::ranges::move(others, std::back_inserter(vectors));
  co_return vectors;
}

}  // namespace roost::memory
