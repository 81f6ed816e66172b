#pragma once

#include <random>
#include <vector>

#include "optimizer/inference/lifecycle.h"
#include "simulator/cluster/outcome.h"
#include "simulator/cluster/settings.h"

namespace ebb::simulator {

/// The requests to a service whose demand is a rate. They are drawn second by second, and spread evenly over
/// the ready replicas. What those cannot serve waits.
class Traffic {
 public:
  /// The spec must outlive it. Minutes count from `start`.
  Traffic(const ServiceSpec& spec, const Settings& settings, std::size_t index, Seconds start);

  /// Passes the time in which it had this many ready replicas, and adds the minutes that end to `minutes`.
  void passUntil(Seconds now, int ready, std::vector<DemandMinute>& minutes);

  struct Scrape {
    /// What each ready replica exports.
    optimizer::Activity replica;
    /// How many replicas the requests since the last scrape would have kept fully busy.
    double offered = 0;
  };
  Scrape scrape(Seconds now, int ready);

 private:
  /// In requests.
  struct Tally {
    double seconds = 0;
    double came = 0;
    double served = 0;
    double capacity = 0;
  };

  double rateAt(Seconds time);

  const std::vector<std::pair<Seconds, double>>* rates_;
  /// The first of them that is still to come.
  std::size_t next_ = 0;
  /// The requests that a replica serves in a second.
  double pace_ = 0;
  int declared_;
  Seconds interval_;
  std::mt19937_64 random_;
  Seconds start_;
  std::size_t secondsPassed_ = 0;
  double waiting_ = 0;
  double served_ = 0;
  Tally minute_;
  Tally scrape_;
};

}  // namespace ebb::simulator
