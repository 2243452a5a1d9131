#pragma once

#include <map>
#include <memory>

#include "store/database.hpp"
#include "store/objects.hpp"

namespace roost::session {

using Seq = std::int64_t;

/// Counts a session's messages from 1. Each message is one turn.
using TurnNumber = std::int64_t;

/// What every event has. Its type adds fields of its own beside these.
struct EventHead {
  Seq seq = 0;
  Time time;
  std::optional<TurnNumber> turn;
  std::string type;
};
BOOST_DESCRIBE_STRUCT(EventHead, (), (seq, time, turn, type))

struct Event {
  Seq seq = 0;
  Json json;
};

struct NewEvent {
  std::string type;
  Json fields = JsonObject();
  Bytes blob_size;  ///< For output whose bytes are in the object store, under the key in the field `blob`.
};

/// Events after `after`; or, with `before`, the last ones before it. They come in order either way.
struct EventRange {
  Seq after = 0;
  std::optional<Seq> before;
  std::int64_t limit = 100;
};

struct EventPage {
  std::vector<Event> events;
  bool has_more = false;
};

/// The append-only, gapless logs of all sessions. Whoever follows one is only nudged, and then reads rows, so a slow
/// reader costs no memory and misses nothing.
class EventLog {
 public:
  /// Changes whenever the session's log does.
  struct Watch {
    std::int64_t version = 0;
    Condition changed;

    void advance();
    Task<> until_past(std::int64_t known);
  };

  /// Hears of each event, in the transaction that appends it.
  using Observer = std::function<void(store::Transaction&, const SessionId&, const EventHead&, const Json& fields)>;

  EventLog(store::Database& database, const store::ObjectStore& objects) : database_(database), objects_(objects) {}

  void observe(Observer observer) { observers_.push_back(std::move(observer)); }

  Seq append(store::Transaction& sql, const SessionId& session, std::optional<TurnNumber> turn, const NewEvent& event);

  /// An `output` event for these bytes. If they are many, it first stores them as a blob called `name`.
  Task<NewEvent> make_output(SessionId session, std::string name, bool is_error, std::string_view bytes) const;

  /// A page also ends at about a megabyte. Throws `not_found` once the session is removed.
  Task<EventPage> read(SessionId session, EventRange range) const;

  /// The events that still matter however far back they are: the latest plan and commands, and the messages of open
  /// turns. With the log's last page, they are all that a client needs to show a session.
  Task<std::vector<Event>> outline(SessionId session) const;

  std::shared_ptr<Watch> watch(const SessionId& session) { return watch_on(session.str()); }
  void nudge(const SessionId& session) { advance(session.str()); }

  /// Changes when any of the owner's sessions comes or goes, or begins or ends a turn, or its machine's state changes.
  std::shared_ptr<Watch> watch_milestones(const UserId& owner) { return watch_on(owner.str()); }
  void note_milestone(const UserId& owner) { advance(owner.str()); }

  Task<> remove_blobs(SessionId session) const;

 private:
  std::shared_ptr<Watch> watch_on(const std::string& id);
  void advance(const std::string& id);

  store::Database& database_;
  const store::ObjectStore& objects_;
  std::vector<Observer> observers_;
  std::map<std::string, std::weak_ptr<Watch>> watches_;
};

}  // namespace roost::session
