#pragma once

#include "base/peek.hpp"
#include "model/conversation.hpp"
#include "model/models.hpp"

namespace roost::model {

/// Is given each piece of a text or a thought as it arrives.
using Listener = std::function<void(PartKind, std::string_view)>;

/// One API's form of a request, and of the stream that answers it. An object reads one stream.
class Dialect {
 public:
  virtual ~Dialect() = default;

  virtual std::string url() const = 0;
  virtual http::ClientRequest request(const Prompt& prompt, const std::string& key) const = 0;

  /// The data of one server-sent event.
  virtual void take(Peek event, const Listener& listener) = 0;

  /// Nothing unless the stream has said that the reply is whole.
  virtual std::optional<Reply> finish() = 0;
};

/// The model must outlive the result.
std::unique_ptr<Dialect> make_anthropic(const Model& model);
std::unique_ptr<Dialect> make_openai(const Model& model);

/// The parts of a run of messages with one role: both APIs want all results right after their calls.
struct Utterance {
  Role role;
  bool is_own = false;  ///< This very model said it.
  std::vector<const Part*> parts;
};
std::vector<Utterance> utterances_of(const Prompt& prompt, const Model& model);

/// An API refuses a whole conversation for one call whose arguments are no object.
Json arguments_of(const Part& call);

}  // namespace roost::model
