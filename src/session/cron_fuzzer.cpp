// The times of schedules.

#include "base/fuzzing.hpp"
#include "session/cron.hpp"

namespace roost::fuzzing {
namespace {

using namespace session;
using namespace std::string_literals;

Task<> read_cron(std::string input) {
  const auto time = parse_time("2027-03-28T00:30:00.000Z");
  require(Cron::parse(input).next_after(time, "Europe/Paris") > time);
  co_return;
}

Task<> read_moment(std::string input) {
  parse_moment(input, "Europe/Paris");
  co_return;
}

}  // namespace

std::vector<Parser> parsers() {
  return {{{"*/5 1-3,7 29 feb mon-fri", "@daily"}, read_cron},
          {{"2027-01-05 09:00", "2027-01-05T09:00:00.5+02:00"}, read_moment}};
}

}  // namespace roost::fuzzing
