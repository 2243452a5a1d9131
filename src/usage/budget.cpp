#include "usage/budget.hpp"

#include <cmath>

namespace roost::usage {
namespace {

constexpr Amount cent = 10'000'000;

std::optional<Amount> in_billionths(std::optional<double> dollars) {
  return dollars ? std::optional<Amount>(std::llround(*dollars * 1e9)) : std::nullopt;
}

Amount round_up(Amount amount, Amount unit) {
  return (amount + unit - 1) / unit * unit;
}

}  // namespace

void Budget::validate() const {
  for (const auto& [name, dollars] : {std::pair("daily", daily), std::pair("monthly", monthly)}) {
    if (dollars && (*dollars < 0 || *dollars > 1e8))
      fail(ErrorKind::invalid, "{} must be from 0 to 100000000 dollars", name);
  }
  if (machines && *machines < 0) fail(ErrorKind::invalid, "machines cannot be negative");
}

std::optional<Amount> Budget::of(Limit limit) const {
  const auto count = [](std::optional<Bytes> bytes) { return bytes ? std::optional(bytes->count) : std::nullopt; };
  switch (limit) {
    case Limit::daily: return in_billionths(daily);
    case Limit::monthly: return in_billionths(monthly);
    case Limit::machines: return machines;
    case Limit::ram: return count(ram);
    case Limit::disk: return count(disk);
  }
  return std::nullopt;
}

void Budget::set(Limit limit, Amount amount) {
  if (is_money(limit)) (limit == Limit::daily ? daily : monthly) = in_dollars(amount);
  if (limit == Limit::machines) machines = static_cast<int>(amount);
  if (limit == Limit::ram || limit == Limit::disk) (limit == Limit::ram ? ram : disk) = Bytes{amount};
}

Time end_of_period(Limit limit, Time time) {
  using namespace std::chrono;
  if (limit == Limit::daily) return start_of(day_of(time) + 1);
  if (limit != Limit::monthly) return time + 24h;
  const year_month_day today(floor<days>(time));
  return sys_days((today.year() / today.month() + months(1)) / 1);
}

Amount offer_for(Limit limit, Amount allowed, Amount used, Amount more) {
  if (is_money(limit)) return round_up(used + (allowed > 0 ? allowed : 100 * cent), cent);
  if (limit == Limit::disk) return round_up(used + std::max(allowed / 2, gibibytes(1).count), mebibytes(1).count);
  return used + more;
}

std::string describe(Limit limit, Amount amount) {
  if (is_money(limit)) return fmt::format("${:.{}f}", in_dollars(amount), amount < cent && amount > 0 ? 4 : 2);
  if (limit == Limit::machines) return fmt::format("{} machine{}", amount, amount == 1 ? "" : "s");
  return fmt::format("{} of {}", to_string(Bytes{amount}), limit == Limit::ram ? "RAM" : "disk");
}

std::string name_of(Limit limit, Amount allowed) {
  return fmt::format("the {} of {}", is_money(limit) ? to_string(limit) + " budget" : "quota",
                     describe(limit, allowed));
}

}  // namespace roost::usage
