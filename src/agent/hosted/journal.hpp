#pragma once

#include "agent/events.hpp"
#include "model/conversation.hpp"

namespace roost::agent {

/// The tool call that has been logged as started.
struct Underway {
  std::string call;
  Json progress;                                ///< The tool's own.
  std::map<std::string, ApprovalId> approvals;  ///< By kind and subject.
  bool has_new_machine = false;
};
BOOST_DESCRIBE_STRUCT(Underway, (), (call, progress, approvals, has_new_machine))

/// A hosted turn's state. The rest of where it stands follows from the end of the conversation.
struct Standing {
  int steps = 0;
  bool has_loose_output = false;  ///< Of a reply that is not whole yet.
  std::optional<Underway> underway;
  std::optional<session::Outcome> outcome;
};
BOOST_DESCRIBE_STRUCT(Standing, (), (steps, has_loose_output, underway, outcome))

/// A hosted turn's conversation, events and state. Changes gather in RAM, and flush() stores them together. So flush
/// before any act that the world can see.
class Journal {
 public:
  explicit Journal(session::Turn& turn) : turn_(turn) {}

  Task<> load(store::Database& database);

  std::vector<model::Message> messages;  ///< Change those that are stored only with replace().
  std::vector<session::Entry> entries;
  Standing standing;

  void replace(std::vector<model::Message> conversation) {
    messages = std::move(conversation);
    stored_messages_ = 0;
  }

  void also(store::Work work) { works_.push_back(std::move(work)); }

  /// If it is cancelled, the next one makes up for it.
  Task<> flush();

 private:
  session::Turn& turn_;
  std::size_t stored_messages_ = 0;
  std::vector<session::Entry> sealed_entries_;
  std::vector<store::Work> works_;
};

}  // namespace roost::agent
