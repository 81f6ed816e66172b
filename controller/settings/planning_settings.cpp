#include "controller/settings/planning_settings.h"

#include "k8s/json_writer.h"

namespace ebb::controller {
namespace {

using k8s::dump;
using k8s::Json;

Json identityOf(const Settings& settings) {
  return {{"schedulerName", settings.schedulerName},
          {"gpuResource", settings.gpuResource},
          {"gpuTypeLabel", settings.gpuTypeLabel},
          {"topologyLevels", settings.topologyLevels},
          {"policy", settings.planner.policy == optimizer::Policy::ebb ? "ebb" : "optimus"},
          {"protection", settings.planner.protection == optimizer::Protection::node ? "node" : "gpu"},
          {"shadow", settings.shadow},
          {"extender",
           {{"enabled", settings.extender.enabled},
            {"schedulerNames", settings.extender.schedulerNames},
            {"protectUnannotated", settings.extender.protectUnannotated}}}};
}

}  // namespace

std::string planningSettings(const Settings& settings) {
  Json json = identityOf(settings);
  for (const auto& [key, time] : {std::pair{"minRunTime", settings.planner.minRunTime},
                                  {"gangTimeout", settings.planner.gangTimeout},
                                  {"finishGrace", settings.planner.finishGrace},
                                  {"reservationTimeout", settings.reservationTimeout},
                                  {"nodeLostAfter", settings.nodeLostAfter},
                                  {"stallTimeout", settings.stallTimeout},
                                  {"revertBackoff", settings.revertBackoff},
                                  {"maxResizeInterval", settings.maxResizeInterval},
                                  {"fairShareHalfLife", settings.fairShareHalfLife}}) {
    json[key] = time.count();
  }
  json["drainTaints"] = settings.drainTaints;
  json["spotLabels"] = settings.spotLabels;
  if (settings.inferenceNamespaces) json["inferenceNamespaces"] = *settings.inferenceNamespaces;
  for (const ScalableKind& kind : settings.scalableKinds) {
    json["scalableKinds"].push_back({{"apiVersion", kind.resource.apiVersion},
                                     {"kind", kind.resource.kind},
                                     {"resource", kind.resource.plural},
                                     {"replicasField", kind.replicasField},
                                     {"templateField", kind.templateField}});
  }
  const optimizer::ConvergenceRule& rule = settings.learning.convergence;
  json["learning"] = {
      {"convergenceFall", rule.fall}, {"convergenceEpochs", rule.epochs}, {"maxEpochs", rule.maxEpochs}};
  const HistorySettings& history = settings.history;
  json["history"] = {{"enabled", history.enabled},
                     {"ignoreFlags", history.ignoreFlags},
                     {"maxRuns", history.maxRuns},
                     {"nodeGigabits", history.nodeGigabits}};
  const optimizer::SharingRules& rules = settings.inference.rules;
  json["inference"] = {{"headroom", settings.inference.headroom},
                       {"refillAfter", rules.refillAfter.count()},
                       {"coldStart", rules.coldStart.count()},
                       {"coldStartWeight", rules.coldStartWeight}};
  return dump(json);
}

std::string distinguishingSettings(const Settings& settings) {
  Json json = identityOf(settings);
  const Json defaults = identityOf({});
  for (const auto& [key, usual] : defaults.items()) {
    if (json[key] == usual) json.erase(key);
  }
  return json.empty() ? "" : dump(json);
}

Result<Settings> parsePlanningSettings(std::string_view yaml, const std::string& source) {
  return parseSettings(yaml, source).and_then([&](const Settings& all) {
    return parseSettings(planningSettings(all), source);
  });
}

}  // namespace ebb::controller
