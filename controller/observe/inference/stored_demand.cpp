#include "controller/observe/inference/stored_demand.h"

#include <cmath>

#include "controller/workloads/annotations.h"
#include "k8s/json.h"
#include "k8s/json_writer.h"
#include "text/numbers.h"

namespace ebb::controller {
namespace {

using namespace optimizer;
using k8s::Json;
using k8s::JsonView;

constexpr int version = 1;
constexpr int riseDigits = 3;
/// Keeps the text to about 10 KiB.
constexpr std::size_t mostHolds = 50;

Json whole(Seconds time) { return std::llround(time.count()); }

Json jsonOf(const SavedHold& hold) {
  Json json{{"started", whole(hold.started.time_since_epoch())}, {"seconds", whole(hold.length)}};
  if (hold.end) json["end"] = whole(hold.end->time_since_epoch());
  return json;
}

Json jsonOf(const DailyPattern::Rises& rises) {
  return k8s::listOf(rises, [](const auto& rise) { return rise ? k8s::rounded(*rise, riseDigits) : Json{}; });
}

Seconds readSeconds(JsonView value) {
  const double seconds = value.number().value_or(0);
  if (seconds < 0) value.reject("a number that is not negative");
  return Seconds{seconds};
}

SavedHold readHold(JsonView hold) {
  return {Time{readSeconds(hold["started"])}, readSeconds(hold["seconds"]),
          hold["end"] ? std::optional{Time{readSeconds(hold["end"])}} : std::nullopt};
}

DailyPattern::Rises readRises(JsonView list) {
  DailyPattern::Rises rises = list.each([](JsonView rise) { return rise.number(); });
  if (!rises.empty() && rises.size() != DailyPattern::slots) list.reject("a rise for each slot of the day");
  return rises;
}

}  // namespace

std::string formatDemand(const SavedDemand& saved) {
  if (saved == SavedDemand{}) return "";
  Json json{{"version", version}};
  if (saved.coldStart) json["coldStartSeconds"] = whole(*saved.coldStart);
  for (const auto& [rank, hold] : saved.replicaHolds) {
    if (json["replicaHolds"].size() < mostHolds) json["replicaHolds"][std::to_string(rank)] = jsonOf(hold);
  }
  for (const auto& [node, hold] : saved.nodeHolds) {
    if (json["nodeHolds"].size() < mostHolds) json["nodeHolds"][node] = jsonOf(hold);
  }
  if (!saved.loadRises.empty()) json["loadRises"] = jsonOf(saved.loadRises);
  if (!saved.countRises.empty()) json["countRises"] = jsonOf(saved.countRises);
  return k8s::dump(json);
}

SavedDemand parseDemand(std::string_view text) {
  if (text.empty()) return {};
  k8s::JsonParser parser;
  const JsonView json = parser.parse(text).value_or(JsonView{});
  if (json["version"].integer() != version) return {};
  SavedDemand saved{.loadRises = readRises(json["loadRises"]), .countRises = readRises(json["countRises"])};
  if (json["coldStartSeconds"]) saved.coldStart = readSeconds(json["coldStartSeconds"]);
  for (const auto& [key, hold] : json["replicaHolds"].members()) {
    const std::int64_t rank = text::parseInteger(key).value_or(0);
    if (rank < 1 || rank > maxReplicas) return {};
    saved.replicaHolds[static_cast<int>(rank)] = readHold(hold);
  }
  for (const auto& [node, hold] : json["nodeHolds"].members())
    saved.nodeHolds[std::string{node}] = readHold(hold);
  return parser.problem() ? SavedDemand{} : saved;
}

}  // namespace ebb::controller
