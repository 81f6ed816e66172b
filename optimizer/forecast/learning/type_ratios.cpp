#include "optimizer/forecast/learning/type_ratios.h"

#include <algorithm>
#include <cmath>

#include "optimizer/forecast/learning/job_forecast.h"
#include "optimizer/forecast/speed/least_squares.h"

namespace ebb::optimizer {
namespace {

using TypePair = std::pair<GpuTypeId, GpuTypeId>;
using Ratios = std::map<TypePair, double>;
using Ballots = std::map<TypePair, std::vector<double>>;

/// The most by which a namespace's own workloads, and those of others, are believed to tell types apart.
constexpr double widestOwnRatio = 50;
constexpr double widestSharedRatio = 4;
constexpr std::size_t pointsCompared = 8;

double bounded(double logRatio, double widest) {
  return std::clamp(logRatio, -std::log(widest), std::log(widest));
}

/// The logarithm of the latest times measured on one type, over what the other's model expects of them.
std::optional<double> excessOver(const Model& measured, const Model& expected) {
  if (!measured.profile) return std::nullopt;
  const std::vector<SpeedPoint>& points = measured.profile->points;
  std::vector<double> logs;
  for (auto point = points.rbegin(); point != points.rend() && logs.size() < pointsCompared; ++point) {
    if (const auto& speed = expected.speeds.at(static_cast<std::size_t>(point->mode)))
      logs.push_back(std::log(point->sample.step / speed->predict(point->sample.layout)));
  }
  return logs.empty() ? std::nullopt : std::optional{median(std::move(logs))};
}

std::optional<double> logSlowdown(const Model& from, const Model& to) {
  // Each model is unsure away from its own points, so the two are held against each other.
  const std::optional<double> there = excessOver(to, from);
  const std::optional<double> back = excessOver(from, to);
  if (there && back) return (*there - *back) / 2;
  if (!from.runs || !to.runs || std::max(from.runs->spread(), to.runs->spread()) > widestSpread)
    return std::nullopt;
  const FinishedRun& run = to.profile->silentRuns.back();
  const Batching batching{TrainingSpec{.batchSize = run.batch}};
  const Size size{.workers = run.stints.front().gpus};
  return std::log(to.runs->curve(batching)->at(size).time / from.runs->curve(batching)->at(size).time);
}

std::optional<double> between(const Ratios& ratios, GpuTypeId from, GpuTypeId to) {
  const auto found = ratios.find({std::min(from, to), std::max(from, to)});
  if (found == ratios.end()) return std::nullopt;
  return from < to ? found->second : -found->second;
}

/// Compares two types that no workload has shared by way of a third.
void bridge(Ratios& ratios, std::size_t types) {
  for (GpuTypeId via; via.value < types; ++via.value) {
    for (GpuTypeId from; from.value < types; ++from.value) {
      const std::optional<double> first = between(ratios, from, via);
      for (GpuTypeId to{from.value + 1}; first && to.value < types; ++to.value) {
        if (const auto second = between(ratios, via, to)) ratios.try_emplace({from, to}, *first + *second);
      }
    }
  }
}

}  // namespace

std::optional<GpuTypeId> TypeRatios::find(const std::string& type) const {
  const auto found = std::ranges::find(types_, type);
  if (found == types_.end()) return std::nullopt;
  return GpuTypeId{static_cast<std::uint32_t>(found - types_.begin())};
}

void TypeRatios::set(const std::string& space, const std::string& workload,
                     std::span<const TypeModel> models) {
  std::map<GpuTypeId, const Model*> present;
  for (const auto& [type, model] : models) {
    if (const auto id = find(*type)) present[*id] = model;
  }
  Votes votes;
  for (auto from = present.begin(); from != present.end(); ++from) {
    for (auto to = std::next(from); to != present.end(); ++to) {
      const std::optional<double> ratio = logSlowdown(*from->second, *to->second);
      if (ratio && std::isfinite(*ratio)) votes[{from->first, to->first}] = *ratio;
    }
  }
  if (votes.empty()) {
    const auto tenant = tenants_.find(space);
    if (tenant == tenants_.end() || tenant->second.workloads.erase(workload) == 0) return;
  } else {
    tenants_[space].workloads[workload] = std::move(votes);
  }
  pooled_.reset();
  Tenant& tenant = tenants_[space];
  Ballots ballots;
  for (const auto& [name, shown] : tenant.workloads) {
    for (const auto& [pair, ratio] : shown) ballots[pair].push_back(ratio);
  }
  tenant.medians.clear();
  for (auto& [pair, ratios] : ballots) tenant.medians[pair] = median(std::move(ratios));
  bridge(tenant.medians, types_.size());
  if (tenant.workloads.empty()) tenants_.erase(space);
}

const TypeRatios::Votes& TypeRatios::pooled() const {
  if (pooled_) return *pooled_;
  Ballots ballots;
  for (const auto& [space, tenant] : tenants_) {
    for (const auto& [pair, ratio] : tenant.medians)
      ballots[pair].push_back(bounded(ratio, widestSharedRatio));
  }
  Votes& votes = pooled_.emplace();
  for (auto& [pair, ratios] : ballots) {
    ratios.push_back(0);
    votes[pair] = median(std::move(ratios));
  }
  bridge(votes, types_.size());
  return votes;
}

double TypeRatios::slowdown(const std::string& space, GpuTypeId from, GpuTypeId to) const {
  if (const auto tenant = tenants_.find(space); tenant != tenants_.end()) {
    if (const auto own = between(tenant->second.medians, from, to))
      return std::exp(bounded(*own, widestOwnRatio));
  }
  return std::exp(bounded(between(pooled(), from, to).value_or(0), widestSharedRatio));
}

}  // namespace ebb::optimizer
