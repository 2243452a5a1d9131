#include "memory/repository.hpp"

#include <git2.h>
#include <git2/sys/mempack.h>

#include <cstring>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace roost::memory {
namespace {

constexpr const char* main_branch = "refs/heads/main";
constexpr std::size_t largest_batch = 64 << 20;
constexpr int deepest = 64;
constexpr std::size_t most_changes = 500'000;
constexpr std::size_t most_path_bytes = 64 << 20;

void require(int result) {
  if (result >= 0) return;
  const bool is_full = errno == ENOSPC;
  const auto* error = git_error_last();
  const std::string_view message = error != nullptr ? error->message : "it failed";
  // Its clean-up often overwrites errno.
  fail(is_full || tells_of_full_disk(message) ? ErrorKind::no_space : ErrorKind::internal, "git: {}",
       printable(message));
}

void start_library() {
  [[maybe_unused]] static const bool is_started = [] {
    git_libgit2_init();
    for (const auto level : {GIT_CONFIG_LEVEL_SYSTEM, GIT_CONFIG_LEVEL_XDG, GIT_CONFIG_LEVEL_GLOBAL})
      git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, level, "");
    git_libgit2_opts(GIT_OPT_ENABLE_FSYNC_GITDIR, 1);
    // What comes from outside has passed `git index-pack --strict`.
    git_libgit2_opts(GIT_OPT_ENABLE_STRICT_OBJECT_CREATION, 0);
    git_libgit2_opts(GIT_OPT_ENABLE_STRICT_HASH_VERIFICATION, 0);
    git_libgit2_opts(GIT_OPT_SET_CACHE_OBJECT_LIMIT, GIT_OBJECT_TREE, std::size_t{8} << 20);
    git_libgit2_opts(GIT_OPT_SET_CACHE_MAX_SIZE, ssize_t{32} << 20);
    return true;
  }();
}

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// For libgit2's functions, whose first parameter is where to put what they make.
template <class T, class... Parameters, class... Given>
Owned<T> make(int (*function)(T**, Parameters...), void (*free)(T*), Given... given) {
  T* made = nullptr;
  errno = 0;
  require(function(&made, given...));
  return {made, free};
}

git_oid theirs(const Oid& id) {
  git_oid result{};
  std::memcpy(result.id, id.bytes.data(), id.bytes.size());
  return result;
}

Oid ours(const git_oid& id) {
  Oid result;
  std::memcpy(result.bytes.data(), id.id, result.bytes.size());
  return result;
}

Entry entry_of(const git_tree_entry* entry) {
  return {ours(*git_tree_entry_id(entry)), static_cast<Mode>(git_tree_entry_filemode(entry))};
}

Signature signature_of(const git_signature& who) {
  const auto seconds = std::clamp<std::int64_t>(who.when.time, 0, 200'000'000'000);
  return {who.name, who.email, Time(std::chrono::seconds(seconds)), who.when.offset};
}

std::string line_of(const Signature& who) {
  const auto plain = [](std::string text) {
    std::erase_if(text, [](char letter) { return letter == '<' || letter == '>' || letter == '\n' || letter == 0; });
    return text;
  };
  const int offset = std::abs(who.offset_minutes) % 6000;
  return fmt::format("{} <{}> {} {}{:02}{:02}", plain(who.name), plain(who.email), who.time.time_since_epoch() / 1s,
                     who.offset_minutes < 0 ? '-' : '+', offset / 60, offset % 60);
}

std::optional<Oid> folder_in(const std::optional<Entry>& entry) {
  return entry && entry->is_folder() ? std::optional(entry->id) : std::nullopt;
}

std::optional<Entry> file_in(const std::optional<Entry>& entry) {
  return entry && !entry->is_folder() ? entry : std::nullopt;
}

}  // namespace

std::optional<Oid> Oid::parse(std::string_view text) {
  git_oid id{};
  start_library();
  if (text.size() != 40 || git_oid_fromstrn(&id, text.data(), text.size()) < 0) return std::nullopt;
  return ours(id);
}

std::string Oid::str() const {
  return to_hex({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::string conflict_name(const std::string& path, const Oid& id) {
  const auto extension = fs::path(path).extension().string();
  return fmt::format("{} (conflict {}){}", path.substr(0, path.size() - extension.size()), id.str().substr(0, 7),
                     extension);
}

std::map<std::string, std::string> moves_in(const std::vector<Change>& changes) {
  std::multimap<Oid, std::string> added;
  for (const auto& change : changes) {
    if (!change.before) added.emplace(change.after.value().id, change.path);
  }
  std::map<std::string, std::string> moves;
  for (const auto& change : changes) {
    if (!change.after && added.count(change.before->id) == 1)
      moves[change.path] = added.extract(change.before->id).mapped();
  }
  return moves;
}

struct Repository::State {
  fs::path folder;
  Owned<git_repository> repository;
  Owned<git_odb> objects;
  git_odb_backend* batch = nullptr;
  std::set<Oid> batched;
  std::size_t batched_bytes = 0;

  template <class T>
  Owned<T> look_up(int (*function)(T**, git_repository*, const git_oid*), void (*free)(T*), const Oid& id) const {
    const auto wanted = theirs(id);
    return make(function, free, repository.get(), &wanted);
  }

  Owned<git_packbuilder> pack(const std::set<Oid>& ids) const {
    auto builder = make(git_packbuilder_new, git_packbuilder_free, repository.get());
    for (const auto& id : ids) {
      const auto one = theirs(id);
      require(git_packbuilder_insert(builder.get(), &one, nullptr));
    }
    return builder;
  }

  Oid store(git_object_t type, std::string_view bytes) {
    git_oid id{};
    require(git_odb_hash(&id, bytes.data(), bytes.size(), type));
    if (git_odb_exists_ext(objects.get(), &id, GIT_ODB_LOOKUP_NO_REFRESH) == 1) return ours(id);
    errno = 0;
    require(git_odb_write(&id, objects.get(), bytes.data(), bytes.size(), type));
    if (batch == nullptr) return ours(id);
    batched.insert(ours(id));
    batched_bytes += bytes.size();
    if (batched_bytes > largest_batch) flush();
    return ours(id);
  }

  void flush() {
    if (batched.empty()) return;
    require(git_packbuilder_write(pack(batched).get(), (folder / "objects/pack").c_str(), 0, nullptr, nullptr));
    git_mempack_reset(batch);
    require(git_odb_refresh(objects.get()));
    batched.clear();
    batched_bytes = 0;
  }

  Oid store_tree(const std::map<std::string, Entry>& entries) {
    // Git sorts a folder as if its name ended in a slash.
    std::map<std::string, std::string> lines;
    for (const auto& [name, entry] : entries) {
      auto& line = lines[entry.is_folder() ? name + "/" : name];
      line = fmt::format("{:o} {}{}", static_cast<int>(entry.mode), name, '\0');
      line.append(entry.id.bytes.begin(), entry.id.bytes.end());
    }
    std::string bytes;
    for (const auto& [name, line] : lines) bytes += line;
    return store(GIT_OBJECT_TREE, bytes);
  }
};

void Repository::create(const fs::path& folder) {
  for (const char* name : {"objects/info", "objects/pack", "refs/heads"}) make_private_folders(folder / name);
  write_file_durably(folder / "config", "[core]\n\trepositoryformatversion = 0\n\tbare = true\n");
  write_file_durably(folder / "HEAD", fmt::format("ref: {}\n", main_branch));
}

Repository::Repository(const fs::path& folder, const fs::path& more_objects) {
  start_library();
  auto repository = make(git_repository_open_bare, git_repository_free, folder.c_str());
  auto objects = make(git_repository_odb, git_odb_free, repository.get());
  if (!more_objects.empty()) require(git_odb_add_disk_alternate(objects.get(), more_objects.c_str()));
  state_ = std::make_unique<State>(folder, std::move(repository), std::move(objects));
}

Repository::Repository(Repository&&) noexcept = default;
Repository::~Repository() = default;

void Repository::begin_batch() {
  if (state_->batch != nullptr) return;
  require(git_mempack_new(&state_->batch));
  require(git_odb_add_backend(state_->objects.get(), state_->batch, 1000));
}

std::optional<Oid> Repository::tip() const {
  git_oid id{};
  const int result = git_reference_name_to_id(&id, state_->repository.get(), main_branch);
  if (result == GIT_ENOTFOUND) return std::nullopt;
  require(result);
  return ours(id);
}

void Repository::set_tip(const Oid& commit) {
  state_->flush();
  // Writers take turns, so a lock is one that a crash left.
  fs::remove(state_->folder / "refs/heads/main.lock");
  const auto id = theirs(commit);
  make(git_reference_create, git_reference_free, state_->repository.get(), main_branch, &id, 1, "");
}

bool Repository::has_commit(const Oid& id) const {
  const auto wanted = theirs(id);
  std::size_t size = 0;
  git_object_t type = GIT_OBJECT_INVALID;
  return git_odb_read_header(&size, &type, state_->objects.get(), &wanted) == 0 && type == GIT_OBJECT_COMMIT;
}

Commit Repository::commit(const Oid& id) const {
  const auto found = state_->look_up(git_commit_lookup, git_commit_free, id);
  Commit commit{ours(*git_commit_tree_id(found.get())),
                {},
                signature_of(*git_commit_author(found.get())),
                signature_of(*git_commit_committer(found.get())),
                git_commit_message(found.get())};
  for (unsigned at = 0; at < git_commit_parentcount(found.get()); ++at)
    commit.parents.push_back(ours(*git_commit_parent_id(found.get(), at)));
  return commit;
}

Oid Repository::write(const Commit& commit) {
  auto text = fmt::format("tree {}\n", commit.tree.str());
  for (const auto& parent : commit.parents) text += fmt::format("parent {}\n", parent.str());
  text +=
      fmt::format("author {}\ncommitter {}\n\n{}", line_of(commit.author), line_of(commit.committer), commit.message);
  std::erase(text, '\0');
  return state_->store(GIT_OBJECT_COMMIT, text.ends_with('\n') ? text : text + "\n");
}

std::vector<Oid> Repository::history(const Oid& tip, const std::optional<Oid>& known) const {
  const auto walk = make(git_revwalk_new, git_revwalk_free, state_->repository.get());
  git_revwalk_sorting(walk.get(), GIT_SORT_TOPOLOGICAL | GIT_SORT_TIME | GIT_SORT_REVERSE);
  auto id = theirs(tip);
  require(git_revwalk_push(walk.get(), &id));
  if (known) require(git_revwalk_hide(walk.get(), &(id = theirs(*known))));
  std::vector<Oid> commits;
  for (int result = 0; (result = git_revwalk_next(&id, walk.get())) != GIT_ITEROVER;) {
    require(result);
    commits.push_back(ours(id));
  }
  return commits;
}

std::optional<Oid> Repository::merge_base(const Oid& one, const Oid& other) const {
  git_oid base{};
  const std::array ids{theirs(one), theirs(other)};
  const int result = git_merge_base(&base, state_->repository.get(), &ids[0], &ids[1]);
  if (result == GIT_ENOTFOUND) return std::nullopt;
  require(result);
  return ours(base);
}

bool Repository::reaches(const Oid& tip, const Oid& commit) const {
  return tip == commit || (has_commit(commit) && merge_base(tip, commit) == commit);
}

std::string Repository::blob(const Oid& id) const {
  const auto found = state_->look_up(git_blob_lookup, git_blob_free, id);
  return {static_cast<const char*>(git_blob_rawcontent(found.get())), git_blob_rawsize(found.get())};
}

Bytes Repository::size_of(const Oid& id) const {
  const auto wanted = theirs(id);
  std::size_t size = 0;
  git_object_t type = GIT_OBJECT_INVALID;
  require(git_odb_read_header(&size, &type, state_->objects.get(), &wanted));
  return {static_cast<std::int64_t>(size)};
}

Oid Repository::write_blob(std::string_view bytes) {
  return state_->store(GIT_OBJECT_BLOB, bytes.empty() ? "" : bytes);
}

std::map<std::string, Entry> Repository::entries(const std::optional<Oid>& tree) const {
  std::map<std::string, Entry> entries;
  if (!tree) return entries;
  const auto found = state_->look_up(git_tree_lookup, git_tree_free, *tree);
  for (std::size_t at = 0; at < git_tree_entrycount(found.get()); ++at) {
    const auto* entry = git_tree_entry_byindex(found.get(), at);
    entries.emplace_hint(entries.end(), git_tree_entry_name(entry), entry_of(entry));
  }
  return entries;
}

std::optional<Entry> Repository::find(const Oid& tree, const std::string& path) const {
  std::optional<Entry> found = Entry{tree, Mode::folder};
  for (const auto& name : split(path, '/')) {
    if (!found->is_folder() || name.find('\0') != std::string::npos) return std::nullopt;
    const auto folder = state_->look_up(git_tree_lookup, git_tree_free, found->id);
    const auto* entry = git_tree_entry_byname(folder.get(), name.c_str());
    if (entry == nullptr) return std::nullopt;
    found = entry_of(entry);
  }
  return found;
}

std::vector<Change> Repository::diff(const std::optional<Oid>& from, const std::optional<Oid>& to,
                                     std::set<Oid>* new_trees) const {
  std::vector<Change> changes;
  std::size_t path_bytes = 0;
  const auto compare = [&](const auto& self, const std::string& prefix, const std::optional<Oid>& old_tree,
                           const std::optional<Oid>& new_tree, int depth) -> void {
    if (old_tree == new_tree) return;

    if (new_tree && new_trees != nullptr) new_trees->insert(*new_tree);
    auto before = entries(old_tree);
    const auto after = entries(new_tree);
    if (new_tree && after.empty() && depth > 0)
      changes.push_back({prefix.substr(0, prefix.size() - 1), {}, Entry{*new_tree, Mode::folder}});

    const auto visit = [&](const std::string& name, std::optional<Entry> was, std::optional<Entry> is) {
      if (was == is) return;
      path_bytes += prefix.size() + name.size();
      if (depth > deepest || changes.size() > most_changes || path_bytes > most_path_bytes || name.size() > 4096)
        fail(ErrorKind::too_large, "it has too many files, or paths that are too long");
      if (file_in(was) != file_in(is)) changes.push_back({prefix + name, file_in(was), file_in(is)});
      if (folder_in(was) != folder_in(is)) self(self, prefix + name + "/", folder_in(was), folder_in(is), depth + 1);
    };
    for (const auto& [name, entry] : after) {
      const auto old = before.extract(name);
      visit(name, old ? std::optional(old.mapped()) : std::nullopt, entry);
    }
    for (const auto& [name, entry] : before) visit(name, entry, std::nullopt);
  };
  compare(compare, "", from, to, 0);
  return changes;
}

std::vector<Change> Repository::changes_of(const Commit& commit, std::set<Oid>* new_trees) const {
  return diff(commit.parents.empty() ? std::nullopt : std::optional(this->commit(commit.parents[0]).tree), commit.tree,
              new_trees);
}

Oid Repository::apply(const std::optional<Oid>& tree, const Placements& placements,
                      std::vector<std::string>* displaced) {
  const auto fill = [&](const auto& self, const std::string& prefix, const std::optional<Oid>& old,
                        const Placements& wanted) -> std::map<std::string, Entry> {
    auto here = entries(old);
    Placements files;
    std::map<std::string, Placements> folders;
    for (const auto& [path, entry] : wanted) {
      const auto slash = path.find('/');
      (slash == std::string::npos ? files[path] : folders[path.substr(0, slash)][path.substr(slash + 1)]) = entry;
    }
    const auto at = [&](const std::string& name) {
      return here.contains(name) ? std::optional(here.at(name)) : std::nullopt;
    };
    for (const auto& [name, inside] : folders) {
      const auto filled = self(self, prefix + name + "/", folder_in(at(name)), inside);
      // A file that the folder pushes out is placed again below.
      if (const auto file = file_in(at(name))) files.emplace(name, file);
      here.erase(name);
      if (!filled.empty()) here[name] = {state_->store_tree(filled), Mode::folder};
    }
    for (const auto& [name, entry] : files) {
      if (!folder_in(at(name))) {
        here.erase(name);
        if (entry) here[name] = *entry;
      } else if (entry) {
        if (displaced == nullptr)
          fail(ErrorKind::conflict, "{} would be both a file and a folder", printable(prefix + name, 300));
        here[conflict_name(name, entry->id)] = *entry;
        displaced->push_back(prefix + conflict_name(name, entry->id));
      }
    }
    return here;
  };
  return state_->store_tree(fill(fill, "", tree, placements));
}

void Repository::write_pack(const std::set<Oid>& objects, int output) const {
  git_buf bytes{};
  const Owned<git_buf> owner(&bytes, git_buf_dispose);
  require(git_packbuilder_write_buf(&bytes, state_->pack(objects).get()));
  write_all(output, {bytes.ptr, bytes.size});
}

}  // namespace roost::memory
