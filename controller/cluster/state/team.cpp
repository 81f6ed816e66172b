#include "controller/cluster/state/team.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "k8s/json_writer.h"
#include "text/strings.h"

namespace ebb::controller {

const k8s::Resource teamResource{"ebb.dev/v1alpha1", "Team", "teams", false};

namespace {

using k8s::JsonView;

constexpr std::int64_t mostTeamGpus = 1'000'000;

std::optional<std::int64_t> readGpus(JsonView value) {
  const auto gpus = value.integer();
  if (!gpus || (*gpus >= 0 && *gpus <= mostTeamGpus)) return gpus;
  value.reject(fmt::format("a number of GPUs from 0 to {}", mostTeamGpus));
  return std::nullopt;
}

std::int64_t sumByType(const TeamObject& team) {
  std::int64_t sum = 0;
  for (const auto& [type, gpus] : team.guaranteedByType) sum += gpus;
  return sum;
}

void readTeamSpec(JsonView spec, TeamObject& team) {
  team.namespaces = spec["namespaces"].strings();
  // A selector that is no map must not be read as the empty one, which selects everything.
  const JsonView selector = spec["namespaceSelector"];
  const auto isPart = [](const auto& member) {
    return member.first == "matchLabels" || member.first == "matchExpressions";
  };
  if (std::ranges::all_of(selector.members(), isPart) && selector.type() == JsonView::Type::object) {
    team.selector = k8s::LabelSelector::read(selector);
  } else if (selector) {
    selector.reject("matchLabels or matchExpressions");
  }
  team.guaranteed = readGpus(spec["guaranteed"]).value_or(0);
  for (const auto& [type, gpus] : spec["guaranteedByType"].members())
    team.guaranteedByType.emplace(type, readGpus(gpus).value_or(0));
  if (team.guaranteed == 0) team.guaranteed = std::min(sumByType(team), mostTeamGpus);
  team.limit = readGpus(spec["limit"]);
  const double weight = spec["weight"].number().value_or(1);
  const bool sound = weight >= 0.001 && weight <= 1000;
  if (!sound) spec["weight"].reject("a number from 0.001 to 1000");
  team.weight = sound ? weight : 1;
}

std::string problemOf(JsonView object) {
  // The view's own parser tells only its owner.
  k8s::JsonParser parser;
  const JsonView spec = parser.parse(object["spec"].dump()).value_or(JsonView{});
  TeamObject team;
  readTeamSpec(spec, team);
  if (const auto problem = parser.problem())
    return fmt::format("spec.{} {}", k8s::formatPath(problem->path), problem->cause);
  constexpr std::array<std::string_view, 6> known{
      "namespaces", "namespaceSelector", "guaranteed", "guaranteedByType", "limit", "weight"};
  for (const auto& [key, value] : spec.members()) {
    if (std::ranges::count(known, key) == 0)
      return fmt::format(
          "spec has {}, which is ignored; expected namespaces, namespaceSelector, guaranteed, "
          "guaranteedByType, limit or weight",
          text::quote(key));
  }
  if (team.limit && *team.limit < team.guaranteed)
    return fmt::format("spec.guaranteed is {}, but spec.limit allows only {}", team.guaranteed, *team.limit);
  if (sumByType(team) > team.guaranteed)
    return fmt::format(
        "spec.guaranteedByType adds up to {}, but it is a part of spec.guaranteed, which is {}",
        sumByType(team), team.guaranteed);
  return "";
}

TeamStatus readTeamStatus(JsonView json) {
  const auto gpus = [&](std::string_view key) {
    return std::clamp<std::int64_t>(json[key].integer().value_or(0), 0, mostTeamGpus);
  };
  TeamStatus status{
      json["observedGeneration"].integer().value_or(0),
      {gpus("used"), gpus("borrowed"), gpus("lent"), gpus("waiting"), json["share"].number().value_or(0)}};
  for (const JsonView each : json["usedByType"].items())
    status.figures.usedByType.emplace(each["type"].string(), each["gpus"].integer().value_or(0));
  for (const JsonView each : json["conditions"].items()) {
    status.conditions.push_back({each["type"].string(), each["status"].text() == "True",
                                 each["reason"].string(), each["message"].string()});
    status.transitions.push_back(k8s::readTime(each["lastTransitionTime"]).value_or(k8s::Time{}));
  }
  const JsonView use = json["recentUse"];
  if (use["version"].integer() != TeamStatus::recentUseVersion) return status;
  status.at = k8s::readTime(use["at"]);
  status.recentUse = std::clamp<double>(use["gpus"].number().value_or(0), 0, mostTeamGpus);
  return status;
}

}  // namespace

TeamObject TeamObject::read(JsonView object) {
  TeamObject team{.meta = k8s::ObjectMeta::read(object["metadata"]),
                  .problem = problemOf(object),
                  .status = readTeamStatus(object["status"])};
  readTeamSpec(object["spec"], team);
  team.guaranteed = std::min(team.guaranteed, team.limit.value_or(team.guaranteed));
  if (const std::int64_t sum = sumByType(team); sum > team.guaranteed) {
    for (auto& [type, gpus] : team.guaranteedByType) gpus = gpus * team.guaranteed / sum;
  }
  return team;
}

std::string TeamStatus::patch(const std::string& uid) const {
  k8s::Json status{{"observedGeneration", observedGeneration},
                   {"used", figures.used},
                   {"borrowed", figures.borrowed},
                   {"lent", figures.lent},
                   {"waiting", figures.waiting},
                   {"share", k8s::rounded(figures.share, 9)},
                   {"recentUse",
                    {{"version", recentUseVersion},
                     {"gpus", k8s::rounded(recentUse, 6)},
                     {"at", k8s::formatTime(at.value())}}}};
  // A list, since a merge patch would leave a map its old keys.
  k8s::Json& byType = status["usedByType"];
  for (const auto& [type, gpus] : figures.usedByType) byType.push_back({{"type", type}, {"gpus", gpus}});
  for (std::size_t i = 0; i < conditions.size(); ++i) {
    const auto& [type, holds, reason, message] = conditions[i];
    status["conditions"].push_back({{"type", type},
                                    {"status", holds ? "True" : "False"},
                                    {"reason", reason},
                                    {"message", message},
                                    {"lastTransitionTime", k8s::formatTime(transitions[i])}});
  }
  return k8s::dump({{"metadata", {{"uid", uid}}}, {"status", std::move(status)}});
}

}  // namespace ebb::controller
