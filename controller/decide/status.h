#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/decide/decision.h"

// The annotation ebb.dev/status, by which the scheduler tells what only it knows to whoever may read an
// owner.
namespace ebb::controller {

/// How a training job is getting on, at one size and moment.
struct Progress {
  Time at;
  /// 0 for a job that does not run.
  double speedup = 0;
  double marginalSpeedup = 0;
  double epochs = 0;
  std::optional<double> targetEpochs;
  std::optional<Seconds> remaining;
  /// It was last seen to make progress, so a reader carries the figures forward.
  bool advancing = false;
  /// Speedup by workers, of an elastic job whose step times are not given.
  std::map<int, double> curve;

  /// What to expect at a later time.
  Progress carriedTo(Time now) const;
};

struct Status {
  static constexpr int version = 1;

  optimizer::Size size;
  std::string reason;
  std::vector<std::string> notes;
  /// The scheduler's `distinguishingSettings`.
  std::string settings;
  /// Of inference: the pods that say that they sleep and have traffic, and those of its nodes that a hold
  /// time closes to training.
  std::vector<std::string> awake;
  std::vector<std::string> closedNodes;
  std::optional<Progress> progress;
  /// The type of GPU that the job is given, and why.
  std::optional<std::string> gpuType;
  std::string typeReason;

  /// Nothing if the owner has none, or one that cannot be read.
  static std::optional<Status> of(const Owner& owner);
  /// That of the job's first owner.
  static std::optional<Status> of(const JobSource& job);
};

/// Words the annotation. Progress is written anew only when a reader who carries the old one forward would be
/// misled, so a job that runs as forecast costs no writes.
class StatusWriter {
 public:
  explicit StatusWriter(const Settings& settings);

  /// `stored` is the annotation as it is, and is returned if it will do.
  std::string text(const Decision& decision, optimizer::JobId job, std::string_view stored) const;

 private:
  std::string settings_;
  Seconds leastInterval_;
};

}  // namespace ebb::controller
