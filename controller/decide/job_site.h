#pragma once

#include <optional>
#include <string>

#include "optimizer/model/plan.h"

namespace ebb::controller {

/// A job's type of GPU and its domain, as people read them. Each is empty if there is none to tell of.
struct SiteNames {
  std::optional<std::string> gpuType;
  /// A level's label, and its value.
  std::string level;
  std::string domain;

  /// "Tesla-T4 in rack=r1"
  std::string text() const;
};

SiteNames plannedSite(const optimizer::Snapshot& snapshot, const optimizer::JobPlan& plan);

/// That of its bound pods.
SiteNames currentSite(const optimizer::Snapshot& snapshot, const optimizer::Job& job);

}  // namespace ebb::controller
