#pragma once

#include <optional>
#include <string>
#include <vector>

#include "controller/inspect/job_view.h"

namespace ebb::controller {

/// A job's speedup by its count of workers.
struct SpeedView {
  /// `published` is the scheduler's curve alone, where its measurements cannot be read.
  enum class Source { learned, given, assumed, published };
  struct Point {
    int workers = 0;
    double speedup = 0;
  };

  Source source = Source::assumed;
  /// From its smallest size to its largest, with the present one, the next, and each that was measured.
  std::vector<Point> curve;
  /// The step times that were measured or given.
  std::vector<Point> measured;
  /// Measurements at other batch sizes or counts of servers. They shape the curve, and do not lie on it.
  int elsewhere = 0;
};

/// How a job would run on one of the cluster's types of GPU.
struct TypeView {
  std::string name;
  /// It runs on this one.
  bool current = false;
  /// Its speed there was measured or given, and is not inferred from other types.
  bool known = false;
  /// At the same sizes for every type, and on one scale. Empty for a type that it may not use.
  std::vector<SpeedView::Point> curve;
  std::string refusal;
};

/// Empty unless it trains on GPUs, and the cluster has several types.
std::vector<TypeView> typeViewsOf(const Inspection& inspection, const JobView& job);

/// Nothing for inference, for a rigid job of which nothing is known, and where the curve cannot be read.
std::optional<SpeedView> speedViewOf(const Inspection& inspection, const JobView& job);

}  // namespace ebb::controller
