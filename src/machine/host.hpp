#pragma once

#include "machine/capacity.hpp"
#include "machine/crew.hpp"

namespace roost::machine {

/// `unlisted`: it keeps its machines, and gets no others. `silent`: it does not answer, but may still run them. `lost`:
/// its lease has run out, so it has ended them.
BOOST_DEFINE_ENUM_CLASS(Standing, ready, unlisted, draining, silent, lost)

/// Where machines' files lie and their processes run: this host, or a worker.
class Host {
 public:
  Host(std::string name, const Policy& policy) : name_(std::move(name)), capacity_(*this, policy) {}
  virtual ~Host() = default;

  /// Empty for this one.
  const std::string& name() const { return name_; }
  bool is_local() const { return name_.empty(); }
  bool is_lost() const { return standing() == Standing::lost; }
  Capacity& capacity() { return capacity_; }
  const Capacity& capacity() const { return capacity_; }

  // Of a worker, these tell what it last reported.
  virtual Standing standing() const = 0;
  virtual Bytes ram_limit() const = 0;
  virtual Bytes ram_available() const = 0;
  virtual Bytes disk_free() const = 0;
  virtual std::optional<Bytes> size_of(const std::string& folder, Part part) const = 0;

  /// It waits for a worker that is silent, and throws `gone` once that is lost.
  template <class Order>
  Task<typename Order::Reply> call(Order order) {
    if (const auto* own = crew()) co_return co_await own->perform(std::move(order));
    const Envelope envelope{std::string(Order::type), order.subject(), to_json(order), Order::repeats};
    co_return from_json<typename Order::Reply>(co_await send(envelope));
  }

  /// For an order that only tidies up. A worker that comes back is tidied then.
  template <class Order>
  Task<> call_unless_lost(Order order) {
    try {
      co_await call(std::move(order));
    } catch (const Error&) {
      if (!is_lost()) throw;
    }
  }

  /// The channel of a machine that runs there.
  virtual Task<std::unique_ptr<ByteStream>> connect(Record machine) = 0;

  /// Sees that it has these images and volumes.
  virtual Task<> provide(std::vector<image::Digest> blobs) = 0;

  /// Makes a file of this host from a part, if there is that part. One that is `spent` may be moved there.
  enum class Original { kept, spent };
  virtual Task<bool> fetch(std::string folder, Part part, fs::path file, Original original) = 0;

  /// The other way.
  virtual Task<> deliver(std::string folder, Part part, fs::path file) = 0;

 protected:
  struct Envelope {
    std::string type;
    std::string subject;
    Json body;
    bool repeats = false;
  };

  // A host has one of these two.
  virtual const Crew* crew() const { return nullptr; }
  virtual Task<Json> send(Envelope envelope);

 private:
  std::string name_;
  Capacity capacity_;
};

class LocalHost final : public Host {
 public:
  LocalHost(Crew::Parts parts, const Policy& policy);

  const Crew* crew() const override { return &crew_; }

  Standing standing() const override { return Standing::ready; }
  Bytes ram_limit() const override { return ram_limit_; }
  Bytes ram_available() const override;
  Bytes disk_free() const override { return free_space(crew_.folder()); }
  std::optional<Bytes> size_of(const std::string& folder, Part part) const override;

  Task<std::unique_ptr<ByteStream>> connect(Record machine) override;
  Task<> provide(std::vector<image::Digest> /*blobs*/) override { co_return; }
  Task<bool> fetch(std::string folder, Part part, fs::path file, Original original) override;
  Task<> deliver(std::string folder, Part part, fs::path file) override;

  /// A file that we give up when the disk is short, so that the database has room even if another program took the
  /// rest.
  void keep_ballast(bool wanted);

  /// For a server that is starting, and cannot so much as open its database without some room.
  static void drop_ballast_if_full(const fs::path& folder);

  /// For files on their way between hosts.
  ScratchFolder scratch() const { return ScratchFolder(scratch_folder()); }
  fs::path scratch_folder() const { return crew_.folder().parent_path() / "scratch"; }

 private:
  Crew crew_;
  Bytes ram_limit_;
  std::optional<bool> has_ballast_;
};

}  // namespace roost::machine
