#pragma once

#include <set>

#include "usage/prices.hpp"

namespace roost::usage {

/// Of a US dollar.
using Billionths = std::int64_t;

inline double in_dollars(Billionths amount) {
  return static_cast<double>(amount) / 1e9;
}

/// Whom a call to a model is for.
struct Payer {
  UserId owner;
  std::optional<MachineId> machine;
  std::optional<SessionId> session;
};

/// The fields of a `usage` event.
struct Charge : Tokens {
  std::string model;
  std::optional<double> cost;
};
BOOST_DESCRIBE_STRUCT(Charge, (Tokens), (model, cost))

struct Total : Charge {
  std::int64_t calls = 0;
  std::int64_t unpriced_calls = 0;  ///< Those that `cost` leaves out.
};
BOOST_DESCRIBE_STRUCT(Total, (Charge), (calls, unpriced_calls))

/// A row for each call to a model. The rows outlive their sessions.
class Ledger {
 public:
  /// Hears of each charge in the transaction that records it, and gives the session that it belongs to.
  using Observer = std::function<std::optional<SessionId>(store::Transaction&, const Payer&, const Charge&)>;

  /// One reply that is being read. It is charged when this is destroyed, so a stream that is cut short counts too.
  class Tally {
   public:
    /// A reply that says nothing of its usage is charged only if `model` says that it is from one.
    Tally(Ledger& ledger, Payer payer, std::string model)
        : ledger_(ledger), payer_(std::move(payer)), model_(std::move(model)) {}
    Tally(const Tally&) = delete;
    Tally& operator=(const Tally&) = delete;
    ~Tally() { finish(); }

    /// Ends it early.
    Reading finish();

    /// For a key that is not the payer's, who could otherwise ask for a reply with no counts, or a model with no price.
    /// Such a reply is charged as `guess` gives it at the end, and at the price of the model that it names.
    void insist(std::function<Reading()> guess) { guess_ = std::move(guess); }

    Meter meter;

   private:
    std::function<Reading()> guess_;
    Ledger& ledger_;
    Payer payer_;
    std::string model_;
    bool is_finished_ = false;
  };

  /// What keeps spending within bounds.
  class Gate {
   public:
    virtual ~Gate() = default;

    virtual bool limits_money(const UserId& owner) const = 0;
    virtual void add_cost(const UserId& owner, Billionths cost) = 0;
    virtual Task<> admit(Payer payer) = 0;
  };

  /// All the tables of this folder.
  static store::Schema schema();

  Ledger(store::Database& database, Observer observer) : database_(database), observer_(std::move(observer)) {}

  void guard_with(Gate& gate) { gate_ = &gate; }

  /// Comes before each call. At the owner's limit, a session's or a machine's waits, and any other throws `busy`.
  Task<> admit(Payer payer);

  /// While the result lives, that machine has a call under way, or waiting to be admitted.
  std::shared_ptr<void> note_call(const MachineId& machine);
  bool is_calling(const MachineId& machine) const { return callers_.contains(machine); }

  /// Writes charges as they come, until it is cancelled.
  Task<> run();
  Task<> flush();

  /// Leaves the charges that wait for that session to a transaction of the caller's, so that a crash cannot part a
  /// reply from its charge. Not those that count against a limit, which must be known before the next call.
  store::Work hand_over(const SessionId& session);

  /// By model.
  Task<std::vector<Total>> totals(UserId owner, std::optional<SessionId> session, Time since);

 private:
  void record(store::Transaction& sql, const Payer& payer, const Reading& reading) const;

  store::Database& database_;
  Observer observer_;
  Gate* gate_ = nullptr;
  std::multiset<MachineId> callers_;
  std::vector<std::pair<Payer, Reading>> queue_;
  Condition has_work_;
  Mutex flushing_;
};

}  // namespace roost::usage
