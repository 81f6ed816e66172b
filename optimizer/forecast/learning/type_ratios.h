#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "optimizer/forecast/learning/model.h"

namespace ebb::optimizer {

/// A workload's model on one type, which the cluster may no longer have.
struct TypeModel {
  const std::string* type = nullptr;
  const Model* model = nullptr;
};

/// How the cluster's types of GPU compare, going by the workloads that have run on more than one.
///
/// A namespace goes by the median of its own workloads. Where it has none, each other namespace has one vote,
/// however much it runs, "alike" has one too, and the result is bounded. So false reports cannot outvote
/// true ones, and only ever set a first guess. For one thread.
class TypeRatios {
 public:
  /// The names of `Snapshot::gpuTypes`.
  explicit TypeRatios(std::vector<std::string> types = {}) : types_{std::move(types)} {}

  const std::vector<std::string>& types() const { return types_; }
  std::optional<GpuTypeId> find(const std::string& type) const;

  /// Replaces what a workload has shown.
  void set(const std::string& space, const std::string& workload, std::span<const TypeModel> models);
  /// How many times as long a step takes on `to` as on `from`. 1 without evidence.
  double slowdown(const std::string& space, GpuTypeId from, GpuTypeId to) const;

 private:
  /// The logarithm of the slowdown, from the lesser id to the greater.
  using Votes = std::map<std::pair<GpuTypeId, GpuTypeId>, double>;
  struct Tenant {
    std::map<std::string, Votes> workloads;
    Votes medians;
  };

  const Votes& pooled() const;

  std::vector<std::string> types_;
  std::map<std::string, Tenant> tenants_;
  mutable std::optional<Votes> pooled_;
};

}  // namespace ebb::optimizer
