#include "files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>

#include "account.hpp"
#include "entries.hpp"
#include "watch.hpp"
#include "wire/frame.hpp"

namespace roost::guest {
namespace {

constexpr std::size_t most_entries = 4000;

wire::FileInfo describe_open(const fs::path& path, const Fd& file) {
  struct stat status{};
  check(::fstat(file.get(), &status), "inspect {}", path.string());
  return describe(path, status);
}

void require_plain(const fs::path& path, const wire::FileInfo& info) {
  if (info.type != wire::FileType::file) fail(ErrorKind::invalid, "{} is not a plain file", path.string());
}

void inspect_file(int host, const fs::path& path) {
  wire::FileDetails details{describe_open(path, Fd::open(path, O_PATH))};
  if (details.type == wire::FileType::folder) {
    for (const auto& entry : fs::directory_iterator(path)) {
      details.truncated = details.entries.size() == most_entries;
      if (details.truncated) break;
      struct stat status{};
      if (::lstat(entry.path().c_str(), &status) == 0) details.entries.push_back(describe(entry, status));
    }
    std::ranges::sort(details.entries, {}, &wire::FileInfo::name);
  }
  write_all(host, wire::encode_reply(details));
}

void send_file(int host, const fs::path& path) {
  const auto file = Fd::open(path, O_RDONLY | O_NONBLOCK);
  const auto info = describe_open(path, file);
  require_plain(path, info);
  write_all(host, wire::encode_reply(info));
  std::string buffer(64 << 10, '\0');
  while (const auto size = read_some(file.get(), buffer)) {
    write_all(host, wire::encode_record(wire::RecordKind::out, {buffer.data(), size}));
  }
  write_all(host, wire::encode_reply(wire::Done{}));
}

std::string_view receive(int host, std::string& buffer, std::size_t size) {
  buffer.resize(std::min(size, wire::largest_record));
  for (std::span rest(buffer); !rest.empty();) {
    const auto got = read_some(host, rest);
    if (got == 0) fail(ErrorKind::disconnected, "the file did not arrive whole");
    rest = rest.subspan(got);
  }
  return buffer;
}

void make_folders(const fs::path& path, const Account& owner) {
  if (fs::exists(path)) return;
  make_folders(path.parent_path(), owner);
  if (::mkdir(path.c_str(), 0777) == 0) {
    std::ignore = ::lchown(path.c_str(), owner.uid, owner.gid);
  } else if (errno != EEXIST) {
    throw system_error(errno, "make " + path.string());
  }
}

/// Where a write would land, also through a link whose target is not there yet.
fs::path target_of(const fs::path& given) {
  auto path = fs::weakly_canonical(given);
  for (int links = 0; fs::is_symlink(path); ++links) {
    if (links == 40) throw system_error(ELOOP, "write " + given.string());
    path = fs::weakly_canonical(path.parent_path() / fs::read_symlink(path));
  }
  return path;
}

void receive_file(int host, const fs::path& given, const wire::WriteFile& request, const Account& owner) {
  const auto path = target_of(given);
  auto mode = request.mode;
  struct stat old{};
  const bool is_new = ::stat(path.c_str(), &old) < 0;
  if (!is_new) {
    require_plain(path, describe(path, old));
    check(::access(path.c_str(), W_OK), "write {}", path.string());
    mode = mode.value_or(old.st_mode & 07777);
  }
  make_folders(path.parent_path(), owner);

  // Under another name until it is whole, so that a transfer that is cut short changes nothing.
  const auto draft = path.parent_path() / (std::string(is_new ? new_draft_prefix : draft_prefix) + random_name(12));
  const Fd file(check(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0600), "write {}", path.string()));
  try {
    for (const auto& [name, value] : request.attributes) {
      if (::fsetxattr(file.get(), ("user." + name).c_str(), value.data(), value.size(), 0) < 0)
        fail(ErrorKind::invalid, "{}", system_error(errno, "give it the attribute " + name).what());
    }
    std::string buffer;
    while (const auto size = wire::big_endian(receive(host, buffer, 5).substr(1))) {
      write_all(file.get(), receive(host, buffer, size));
    }
    if (request.as_root) check(::fchown(file.get(), owner.uid, owner.gid), "set the owner");
    check(::fchmod(file.get(), mode.value_or(0644)), "set the mode");
    check(::rename(draft.c_str(), path.c_str()), "replace it");
  } catch (const Error& error) {
    ::unlink(draft.c_str());
    fail(error.kind(), "{}: {}", path.string(), error.what());
  }
  // Another process may already have taken it away.
  write_all(host,
            wire::encode_reply(entry_if_present(given).value_or(wire::FileEntry{describe_open(given, file), given})));
}

void remove_file(int host, const fs::path& path) {
  if (fs::remove_all(path) == 0) throw system_error(ENOENT, "remove " + path.string());
  write_all(host, wire::encode_reply(wire::Done{}));
}

void list_folder(int host, const fs::path& path, int depth) {
  require_folder(path);
  std::vector<wire::FileEntry> batch;
  const auto send = [&] {
    write_all(host, wire::encode_record(wire::RecordKind::out, encode(std::exchange(batch, {}))));
  };
  const std::function<void(const fs::path&, int)> walk = [&](const fs::path& folder, int level) {
    for (const auto& name : names_in(folder)) {
      const auto entry = entry_if_present(folder / name);
      if (!entry || name.starts_with(draft_prefix)) continue;
      batch.push_back(*entry);
      if (batch.size() == 32) send();
      if (level < depth && entry->type == wire::FileType::folder && !entry->link_target) walk(folder / name, level + 1);
    }
  };
  walk(path, 1);
  send();
  write_all(host, wire::encode_reply(wire::Done{}));
}

void make_folder(int host, const fs::path& path, const Account& owner) {
  if (fs::exists(path)) {
    require_folder(path);
    fail(ErrorKind::conflict, "{} exists already", path.string());
  }
  make_folders(path, owner);
  write_all(host, wire::encode_reply(entry_of(path)));
}

void move_file(int host, const fs::path& from, const fs::path& to, const Account& owner) {
  entry_of(from);
  make_folders(to.parent_path(), owner);
  if (::rename(from.c_str(), to.c_str()) < 0) {
    const auto error = system_error(errno, fmt::format("move {} to {}", from.string(), to.string()));
    throw Error(error.kind() == ErrorKind::internal ? ErrorKind::invalid : error.kind(), error.what());
  }
  write_all(host, wire::encode_reply(entry_of(to)));
}

fs::path locate(const std::string& given, const std::string& base, const Account& account) {
  if (given.empty() || given.find('\0') != std::string::npos) fail(ErrorKind::invalid, "that is not a path");
  fs::path path;
  for (const auto& part : "/" / fs::path(expand_home(base, account)) / expand_home(given, account)) {
    if (part == "..") path = fs::weakly_canonical(path).parent_path();
    if (part != ".." && part != "." && !part.empty()) path /= part;
  }
  return path;
}

using Requests =
    boost::mp11::mp_list<wire::InspectFile, wire::ReadFile, wire::WriteFile, wire::RemoveFile, wire::DescribeFile,
                         wire::ListFolder, wire::MakeFolder, wire::MoveFile, wire::WatchFolder>;

void perform(int host, const wire::Request& request) {
  const auto& [version, type, body] = request;
  const auto file = from_json<wire::FilePath>(body);
  const auto account = find_account(file.user);
  if (!file.as_root) become_user(account);
  try {
    const auto path = locate(file.path, file.base, account);
    if (type == wire::InspectFile::type) inspect_file(host, path);
    if (type == wire::ReadFile::type) send_file(host, path);
    if (type == wire::WriteFile::type) receive_file(host, path, from_json<wire::WriteFile>(body), account);
    if (type == wire::RemoveFile::type) remove_file(host, path);
    if (type == wire::DescribeFile::type) write_all(host, wire::encode_reply(entry_of(path)));
    if (type == wire::ListFolder::type) list_folder(host, path, from_json<wire::ListFolder>(body).depth);
    if (type == wire::MakeFolder::type) make_folder(host, path, account);
    if (type == wire::MoveFile::type)
      move_file(host, path, locate(from_json<wire::MoveFile>(body).to, file.base, account), account);
    if (type == wire::WatchFolder::type) watch_folder(host, path, from_json<wire::WatchFolder>(body));
  } catch (const fs::filesystem_error& error) {
    throw system_error(error.code().value(), "use " + error.path1().string());
  }
}

[[noreturn]] void run_helper(const Fd& socket, const wire::Request& request) {
  ::dup2(socket.get(), 0);
  ::close_range(1, ~0U, 0);
  std::signal(SIGPIPE, SIG_IGN);
  try {
    perform(0, request);
  } catch (const Error& error) {
    const auto failure = wire::encode_failure(error);
    std::ignore = ::write(0, failure.data(), failure.size());
  } catch (...) {
    ::_exit(1);
  }
  ::_exit(0);
}

/// A helper that fails stops reading; its reason is still on its way in the other direction.
Task<> feed(ByteSource& host, FdStream& helper) {
  try {
    co_await copy(host, helper);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  helper.close_write();
  co_await forever();
}

}  // namespace

bool is_file_request(const wire::Request& request) {
  bool is_one = false;
  boost::mp11::mp_for_each<Requests>([&](const auto& one) { is_one = is_one || request.type == one.type; });
  return is_one;
}

Task<> serve_file_request(const Tenant& tenant, const wire::Request& request, ByteStream& host) {
  auto [ours, theirs] = make_socket_pair();
  if (tenant.fork(tenant.helper_group()) == 0) run_helper(theirs, request);
  theirs.close();
  FdStream helper(std::move(ours));
  co_await race(copy(helper, host), feed(host, helper));
}

}  // namespace roost::guest
