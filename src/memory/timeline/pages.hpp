#pragma once

// The Markdown of the timeline's notes. Others' words are either fenced or made into one harmless line. Neither puts
// anything between words, so `forget` still finds them.

#include "memory/timeline/periods.hpp"

namespace roost::memory::timeline {

using Secrets = std::vector<std::string>;

struct FinishedTurn {
  SessionId session;
  std::int64_t number = 0;
  Time time;
  std::string agent;
  std::string asker;  ///< Who wrote the message.
  std::string message;
  std::string reply;
  std::string status;
  Time asked_at;
};
BOOST_DESCRIBE_STRUCT(FinishedTurn, (), (session, number, time, agent, asker, message, reply, status, asked_at))

/// From elsewhere. Its source and its id tell it from all others.
struct DatedMessage {
  std::string source;  ///< "mail"
  std::string id;
  Time time;
  std::string from;
  std::vector<std::string> to;
  std::string subject;
  std::string text;

  /// Throws `invalid`.
  void validate() const;
  std::string key() const;
};

struct Page {
  std::string path;
  std::string text;
};

Page page_of(const FinishedTurn& turn, const std::string& zone, const Secrets& secrets);

/// The one in comms/, and then the one in timeline/raw/.
std::vector<Page> pages_of(const DatedMessage& message, const std::string& zone, const Secrets& secrets);

/// For a note in comms/.
std::string raw_path_of(const std::string& path);

struct Contents {
  std::vector<std::string> passages;  ///< Lines, and fenced texts; without front matter, title and sources.
  std::vector<std::string> sources;   ///< Paths.
  std::vector<std::string> aliases;  ///< For a month, the paths of its days that are gone, so that links still resolve.
  bool is_pruned = false;            ///< It says more than the sources that are left.
  bool is_by_model = false;
};

Contents read_page(std::string_view bytes);

/// Each passage must have come from as_line().
std::string summary_text(const Period& period, const Contents& contents);

/// One line with no secret, link, comment or heading.
std::string as_line(std::string_view text, std::size_t limit, const Secrets& secrets);

std::string link_to(std::string_view path);

}  // namespace roost::memory::timeline
