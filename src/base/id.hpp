#pragma once

#include <compare>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace roost {

/// From the kernel's generator.
std::string random_bytes(std::size_t count);

/// Digits and lower-case letters that are hard to mistake for each other; five random bits each.
std::string random_name(std::size_t length);

namespace detail {
void check_id(std::string_view text, std::string_view prefix, std::string_view noun);
}

/// A random name, like m_4f0kq2x7hd9a. It is always safe as a file name or in a URL.
template <class Kind>
class Id {
 public:
  Id() = default;

  static Id generate() { return Id(std::string(Kind::prefix) + random_name(12)); }

  /// Throws not_found for text that cannot be an id of this kind.
  static Id parse(std::string_view text) {
    detail::check_id(text, Kind::prefix, Kind::noun);
    return Id(std::string(text));
  }

  const std::string& str() const { return text_; }
  auto operator<=>(const Id&) const = default;

 private:
  explicit Id(std::string text) : text_(std::move(text)) {}

  std::string text_;
};

#define ROOST_ID(Name, Prefix, Noun)                   \
  struct Name##Kind {                                  \
    static constexpr std::string_view prefix = Prefix; \
    static constexpr std::string_view noun = Noun;     \
  };                                                   \
  using Name = Id<Name##Kind>  // NOLINT(bugprone-macro-parentheses): it is a type's name

ROOST_ID(UserId, "u_", "user");
ROOST_ID(TokenId, "t_", "token");
ROOST_ID(DeviceId, "p_", "device");
ROOST_ID(TargetId, "n_", "notification target");
ROOST_ID(MachineId, "m_", "machine");
ROOST_ID(CheckpointId, "cp_", "checkpoint");
ROOST_ID(ProjectId, "j_", "project");
ROOST_ID(BuildId, "i_", "image build");
ROOST_ID(PreviewId, "v_", "preview");
ROOST_ID(SessionId, "s_", "session");
ROOST_ID(CommandId, "c_", "command");
ROOST_ID(FileId, "f_", "file");
ROOST_ID(ScheduleId, "d_", "schedule");
ROOST_ID(WebhookId, "w_", "webhook");
ROOST_ID(CallbackId, "h_", "callback");
ROOST_ID(ApprovalId, "a_", "approval");
ROOST_ID(RuleId, "r_", "rule");
ROOST_ID(SecretId, "k_", "secret");
ROOST_ID(AuthorizationId, "o_", "authorization");
/// One run of a machine's processes: it is kept across a pause, and is new after a stop.
ROOST_ID(BootId, "b_", "boot");

#undef ROOST_ID

}  // namespace roost

template <class Kind>
struct fmt::formatter<roost::Id<Kind>> : fmt::formatter<fmt::string_view> {
  template <class Context>
  auto format(const roost::Id<Kind>& id, Context& context) const {
    return fmt::formatter<fmt::string_view>::format(id.str(), context);
  }
};
