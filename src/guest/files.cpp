#include "files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "account.hpp"
#include "wire/frame.hpp"

namespace roost::guest {
namespace {

constexpr std::size_t most_entries = 4000;

wire::FileInfo describe(const fs::path& path, const struct stat& status) {
  const auto type = S_ISREG(status.st_mode)   ? wire::FileType::file
                    : S_ISDIR(status.st_mode) ? wire::FileType::folder
                    : S_ISLNK(status.st_mode) ? wire::FileType::link
                                              : wire::FileType::other;
  return {path.filename(), type, Bytes{status.st_size}, static_cast<int>(status.st_mode & 07777),
          Time(std::chrono::seconds(std::clamp<time_t>(status.st_mtime, 0, 9'000'000'000)))};
}

wire::FileInfo describe(const fs::path& path, const Fd& file) {
  struct stat status{};
  check(::fstat(file.get(), &status), "inspect {}", path.string());
  return describe(path, status);
}

void require_plain(const fs::path& path, const wire::FileInfo& info) {
  if (info.type != wire::FileType::file) fail(ErrorKind::invalid, "{} is not a plain file", path.string());
}

void inspect_file(int host, const fs::path& path) {
  wire::FileDetails details{describe(path, Fd::open(path, O_PATH))};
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
  const auto info = describe(path, file);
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

void receive_file(int host, const fs::path& given, std::optional<int> mode) {
  const auto path = fs::weakly_canonical(fs::absolute(given));
  if (struct stat old{}; ::stat(path.c_str(), &old) == 0) {
    require_plain(path, describe(path, old));
    check(::access(path.c_str(), W_OK), "write {}", path.string());
    mode = mode.value_or(old.st_mode & 07777);
  }
  fs::create_directories(path.parent_path());

  // Under another name until it is whole, so that a transfer that is cut short changes nothing.
  const auto draft = path.parent_path() / (".roost-" + random_name(12));
  const Fd file(check(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0600), "write {}", path.string()));
  try {
    std::string buffer;
    while (const auto size = wire::big_endian(receive(host, buffer, 5).substr(1))) {
      write_all(file.get(), receive(host, buffer, size));
    }
    check(::fchmod(file.get(), mode.value_or(0644)), "set the mode");
    check(::rename(draft.c_str(), path.c_str()), "replace it");
  } catch (const Error& error) {
    ::unlink(draft.c_str());
    fail(error.kind(), "{}: {}", path.string(), error.what());
  }
  write_all(host, wire::encode_reply(describe(path, file)));
}

void remove_file(int host, const fs::path& path) {
  if (fs::remove_all(path) == 0) throw system_error(ENOENT, "remove " + path.string());
  write_all(host, wire::encode_reply(wire::Done{}));
}

void perform(int host, const wire::Request& request) {
  const auto file = from_json<wire::WriteFile>(request.body);
  become_user(find_account(file.user));
  if (file.path.empty() || file.path.find('\0') != std::string::npos) fail(ErrorKind::invalid, "that is not a path");
  const auto path = fs::path("/workspace") / file.path;
  try {
    if (request.type == wire::InspectFile::type) inspect_file(host, path);
    if (request.type == wire::ReadFile::type) send_file(host, path);
    if (request.type == wire::WriteFile::type) receive_file(host, path, file.mode);
    if (request.type == wire::RemoveFile::type) remove_file(host, path);
  } catch (const fs::filesystem_error& error) {
    throw system_error(error.code().value(), "use " + path.string());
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
  return request.type == wire::InspectFile::type || request.type == wire::ReadFile::type ||
         request.type == wire::WriteFile::type || request.type == wire::RemoveFile::type;
}

Task<> serve_file_request(const Tenant& tenant, const wire::Request& request, ByteStream& host) {
  auto [ours, theirs] = make_socket_pair();
  if (tenant.fork(tenant.helper_group()) == 0) run_helper(theirs, request);
  theirs.close();
  FdStream helper(std::move(ours));
  co_await race(copy(helper, host), feed(host, helper));
}

}  // namespace roost::guest
