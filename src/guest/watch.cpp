#include "watch.hpp"

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "entries.hpp"
#include "wire/record.hpp"

namespace roost::guest {
namespace {

using wire::FileChange;

class Watch {
 public:
  Watch(int host, fs::path root, wire::WatchFolder request)
      : host_(host),
        root_(std::move(root)),
        request_(std::move(request)),
        kernel_(check(::inotify_init1(IN_NONBLOCK), "watch {}", root_.string())) {
    add("", false);
  }

  void run() {
    for (bool must_reply = true; true;) {
      pass_on_events();
      if (must_reply) write_all(host_, wire::encode_reply(wire::Done{}));
      std::array<pollfd, 2> sources{{{host_, POLLIN}, {kernel_.get(), POLLIN}}};
      ::poll(sources.data(), sources.size(), -1);
      must_reply = sources[0].revents != 0;
      if (char byte = 0; must_reply && read_some(host_, {&byte, 1}) == 0) return;
    }
  }

 private:
  /// What a new folder holds was made before it could be watched, and is announced instead.
  void add(const fs::path& folder, bool announces) {
    constexpr auto changes = IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_DELETE_SELF;
    const auto flags = changes | IN_ONLYDIR | (folder.empty() ? 0 : IN_DONT_FOLLOW);
    const int number = ::inotify_add_watch(kernel_.get(), (folder.empty() ? root_ : root_ / folder).c_str(), flags);
    if (number < 0 && errno == ENOSPC) fail(ErrorKind::busy, "{} has too many folders to watch", root_.string());
    if (folder.empty()) check(number, "watch {}", root_.string());
    if (number < 0) return;
    folders_[number] = folder;
    if (!request_.recursive) return;
    for (const auto& name : names_in(root_ / folder)) {
      if (name.starts_with(draft_prefix)) continue;
      std::error_code ignored;
      const auto status = fs::symlink_status(root_ / folder / name, ignored);
      if (announces) tell(FileChange::created, folder / name);
      if (announces && fs::is_regular_file(status)) tell(FileChange::written, folder / name);
      if (fs::is_directory(status)) add(folder / name, announces);
    }
  }

  void forget(const fs::path& folder) {
    std::erase_if(folders_, [&](const auto& one) {
      const bool is_below = std::ranges::mismatch(folder, one.second).in1 == folder.end();
      if (is_below) ::inotify_rm_watch(kernel_.get(), one.first);
      return is_below;
    });
  }

  void pass_on_events() {
    alignas(inotify_event) std::array<char, 16 << 10> buffer{};
    // No more than the kernel's queue holds, or a busy folder would keep the host waiting for its reply.
    for (int round = 0; round < 64; ++round) {
      const auto size = ::read(kernel_.get(), buffer.data(), buffer.size());
      if (size <= 0) return;
      for (ssize_t at = 0; at < size;) {
        const auto& event = *reinterpret_cast<const inotify_event*>(&buffer.at(at));
        at += static_cast<ssize_t>(sizeof(inotify_event) + event.len);
        interpret(event);
      }
    }
  }

  void interpret(const inotify_event& event) {
    const auto has = [&](std::uint32_t flag) { return (event.mask & flag) != 0; };
    if (has(IN_Q_OVERFLOW)) fail(ErrorKind::busy, "{} changed faster than the changes were read", root_.string());
    const auto folder = folders_.find(event.wd);
    if (folder == folders_.end()) return;
    if (event.len == 0) {
      if (has(IN_DELETE_SELF) && folder->second.empty()) tell(FileChange::removed, ".");
      if (has(IN_IGNORED)) folders_.erase(folder);
      return;
    }
    const std::string_view leaf = event.name;
    if (leaf.starts_with(draft_prefix)) {
      if (has(IN_MOVED_FROM)) drafts_[event.cookie] = leaf.starts_with(new_draft_prefix);
      return;
    }
    const auto name = folder->second / leaf;
    if (const auto draft = drafts_.extract(event.cookie)) {
      if (draft.mapped()) tell(FileChange::created, name);
      return tell(FileChange::written, name);
    }
    if (has(IN_CREATE | IN_MOVED_TO)) tell(FileChange::created, name);
    if (has(IN_MODIFY)) tell(FileChange::written, name);
    if (has(IN_DELETE)) tell(FileChange::removed, name);
    if (has(IN_MOVED_FROM)) tell(FileChange::renamed, name);
    if (has(IN_ATTRIB)) tell(FileChange::attributes, name);
    if (!request_.recursive || !has(IN_ISDIR)) return;
    if (has(IN_MOVED_FROM)) forget(name);
    if (has(IN_CREATE | IN_MOVED_TO)) add(name, has(IN_CREATE));
  }

  void tell(FileChange change, const fs::path& name) const {
    wire::FileEvent event{change, name};
    if (request_.with_entries && change != FileChange::removed && change != FileChange::renamed)
      event.entry = entry_if_present(root_ / name);
    write_all(host_, wire::encode_record(wire::RecordKind::out, encode(event)));
  }

  int host_;
  fs::path root_;
  wire::WatchFolder request_;
  Fd kernel_;
  std::map<int, fs::path> folders_;
  std::map<std::uint32_t, bool> drafts_;  ///< Those that are being renamed: whether each becomes a new file.
};

}  // namespace

void watch_folder(int host, const fs::path& folder, const wire::WatchFolder& request) {
  require_folder(folder);
  Watch(host, folder, request).run();
}

}  // namespace roost::guest
