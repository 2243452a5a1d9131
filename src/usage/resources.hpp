#pragma once

// What machines, stores and traffic take, and its price.

#include "usage/ledger.hpp"

namespace roost::usage {

/// Since 1970, in UTC.
using Day = std::int64_t;

inline Day day_of(Time time) {
  return std::chrono::floor<std::chrono::days>(time).time_since_epoch().count();
}

inline Time start_of(Day day) {
  return Time(std::chrono::days(day));
}

/// In US dollars. The defaults are round figures near a public cloud's.
struct Rates {
  double cpu_hour = 0.02;
  double ram_gib_hour = 0.005;
  double disk_gib_month = 0.08;  ///< Of 30 days.
  double egress_gib = 0.09;      ///< Of what is sent. What is received is free.
};
BOOST_DESCRIBE_STRUCT(Rates, (), (cpu_hour, ram_gib_hour, disk_gib_month, egress_gib))

/// What something takes for as long as it stays as it is. A store has only `disk`.
struct Footprint {
  int cpus = 0;
  Bytes ram;
  Bytes disk;
  bool is_running = false;
  bool takes_ram = false;
};

/// Adds up use in RAM, where budgets see it at once, and writes it when it is asked to.
class Resources {
 public:
  Resources(store::Database& database, Ledger::Gate& gate) : database_(database), gate_(gate) {}

  Task<> open();

  const Rates& rates() const { return rates_; }

  /// For use from now on.
  Task<> set_rates(UserId administrator, Rates rates);

  void add_time(const Payer& payer, const Footprint& footprint, std::chrono::duration<double> time);
  void add_traffic(const Payer& payer, Bytes sent, Bytes received);

  /// What cannot be written is kept for the next time.
  Task<> flush();

 private:
  /// As the table has it.
  struct Use {
    double running_ms = 0;
    double asleep_ms = 0;
    double cpu_ms = 0;
    double ram_mib_seconds = 0;
    double disk_mib_seconds = 0;
    double sent = 0;
    double received = 0;
    double cost = 0;
    double saved = 0;

    BOOST_DESCRIBE_CLASS(Use, (),
                         (running_ms, asleep_ms, cpu_ms, ram_mib_seconds, disk_mib_seconds, sent, received, cost,
                          saved),
                         (), ())
  };
  using Key = std::tuple<UserId, Day, std::string>;

  Use& pending_for(const Payer& payer);
  void charge(const Payer& payer, double dollars);

  store::Database& database_;
  Ledger::Gate& gate_;
  Rates rates_;
  std::map<Key, Use> pending_;
  Mutex flushing_;
};

}  // namespace roost::usage
