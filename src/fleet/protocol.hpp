#pragma once

// What a server says to a worker. Each request has a connection of its own, in TLS under the fleet's key, and is a
// record as on a machine's channel. The worker answers twice: whether it takes orders in those terms, and then with the
// result. The requests are those of machine/orders.hpp, and these.

#include "fleet/leases.hpp"
#include "machine/backends.hpp"
#include "machine/orders.hpp"

namespace roost::fleet {

inline constexpr Duration connect_patience = 5s;

struct Request {
  Epoch leader = 0;  ///< The worker refuses one that is older than the newest that it knows.
  Epoch worker = 0;  ///< And any but its own.
  std::string subject;
  Json body;
};
BOOST_DESCRIBE_STRUCT(Request, (), (leader, worker, subject, body))

struct Result {
  Json value;
  std::optional<machine::Holdings> holdings;  ///< Of the subject, afterwards.
};
BOOST_DESCRIBE_STRUCT(Result, (), (value, holdings))

using Folders = std::map<std::string, machine::Holdings>;

struct Report {
  std::string run;  ///< It is new with each process.
  machine::IsolationReport isolation;
  bool is_leaving = false;
  Duration lease_time = 60s;
  Bytes ram_limit;
  Bytes ram_available;
  Bytes disk_free;
  Folders alive;
};
BOOST_DESCRIBE_STRUCT(Report, (), (run, isolation, is_leaving, lease_time, ram_limit, ram_available, disk_free, alive))

struct AskReport {
  static constexpr std::string_view type = "report";
  using Reply = Report;
  bool is_emptied = false;  ///< It is draining, and no machine is left there.
};
BOOST_DESCRIBE_STRUCT(AskReport, (), (is_emptied))

/// The next few thousand folders, of machines and checkpoints.
struct Survey {
  static constexpr std::string_view type = "survey";
  using Reply = Folders;
  std::string after;
};
BOOST_DESCRIBE_STRUCT(Survey, (), (after))

/// Gives those that it lacks, and keeps the others for a day at least.
struct ClaimBlobs {
  static constexpr std::string_view type = "claim-blobs";
  using Reply = std::vector<image::Digest>;
  std::vector<image::Digest> blobs;
};
BOOST_DESCRIBE_STRUCT(ClaimBlobs, (), (blobs))

struct GetBlob {
  static constexpr std::string_view type = "get-blob";
  using Reply = wire::Done;
  image::Digest blob;
  store::Locker locker;
  std::string manifest;
};
BOOST_DESCRIBE_STRUCT(GetBlob, (), (blob, locker, manifest))

struct CollectBlobs {
  static constexpr std::string_view type = "collect-blobs";
  using Reply = wire::Done;
  std::vector<std::string> needed;
};
BOOST_DESCRIBE_STRUCT(CollectBlobs, (), (needed))

/// After the result, the connection is the machine's channel.
struct Connect {
  static constexpr std::string_view type = "connect";
  machine::Record machine;
};
BOOST_DESCRIBE_STRUCT(Connect, (), (machine))

/// The result says whether the subject has that part. If so, send_file() follows.
struct FetchPart {
  static constexpr std::string_view type = "fetch-part";
  machine::Part part = machine::Part::disk;
};
BOOST_DESCRIBE_STRUCT(FetchPart, (), (part))

/// Here the file comes before the result.
struct DeliverPart : FetchPart {
  static constexpr std::string_view type = "deliver-part";
};
BOOST_DESCRIBE_STRUCT(DeliverPart, (FetchPart), ())

Task<Fd> dial(const std::string& address);

/// Its size, and then each piece that is no hole.
Task<> send_file(fs::path file, ByteSink& sink);
Task<> receive_file(ByteSource& source, fs::path file);

/// Puts a blob of the object store into a host's own, as one that is claimed.
Task<> fetch_blob(const store::Buckets& buckets, GetBlob order, const image::ImageStore& images, fs::path home);

}  // namespace roost::fleet
