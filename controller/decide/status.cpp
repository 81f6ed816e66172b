#include "controller/decide/status.h"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "controller/decide/job_site.h"
#include "controller/decide/speedups.h"
#include "controller/settings/planning_settings.h"
#include "k8s/json_writer.h"
#include "optimizer/model/sizes.h"
#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using namespace optimizer;
using k8s::Json;
using k8s::JsonView;
using k8s::rounded;

/// A job on more nodes than this has only their number in its status. Other lists are cut here.
constexpr std::size_t longestList = 64;
constexpr double largestFigure = 1e12;

void addActivity(const Decision& decision, JobId id, Json& json) {
  const Snapshot& snapshot = decision.survey.snapshot;
  const Job& job = snapshot.jobs[id];
  std::vector<std::string> awake;
  std::vector<std::string> closed;
  const auto add = [](std::vector<std::string>& names, const std::string& name) {
    if (names.size() < longestList && std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (std::size_t task = 0; task < job.tasks.size(); ++task) {
    for (int i = 0; i < job.tasks[task].count(); ++i) {
      const Replica& replica = job.tasks[task].replicas[i];
      const PodPointer& pod = decision.survey.jobs[id].tasks[task].pods[i];
      if (!replica.node || !pod) continue;
      if (snapshot.nodes[*replica.node].closed) add(closed, snapshot.nodes[*replica.node].name);
      if (replica.state != InferenceState::sleep &&
          pod->meta.annotations.contains("ebb.dev/inference-state") &&
          readAnnotations(pod->meta.annotations).inferenceState == InferenceState::sleep)
        add(awake, replica.pod);
    }
  }
  if (!awake.empty()) json["awake"] = awake;
  if (!closed.empty()) json["closedNodes"] = closed;
}

Json decisionJson(const Decision& decision, JobId id) {
  const JobPlan& plan = decision.plan.jobs[id];
  Json json = Json::object();
  json["version"] = Status::version;
  json["workers"] = plan.size.workers;
  json["ps"] = plan.size.ps;
  if (const auto nodes = replicasByNode(decision, id); nodes.size() > longestList) {
    json["nodeCount"] = nodes.size();
  } else {
    Json& counts = json["nodes"] = Json::object();
    for (const auto& [node, replicas] : nodes) counts[node] = replicas;
  }
  const SiteNames site = plannedSite(decision.survey.snapshot, plan);
  if (site.gpuType) json["gpuType"] = *site.gpuType;
  if (!plan.typeReason.empty()) json["typeReason"] = plan.typeReason;
  if (!site.level.empty()) json["domain"] = {{"label", site.level}, {"value", site.domain}};
  json["reason"] = plan.reason;
  for (const Note& note : decision.survey.jobs[id].notes) json["notes"].push_back(note.message);
  return json;
}

/// Anyone who may edit the owner may have written it.
std::optional<double> figure(JsonView value, double least = 0) {
  const std::optional<double> number = value.number();
  return number ? std::optional{std::clamp(*number, least, largestFigure)} : std::nullopt;
}

std::optional<Progress> readProgress(JsonView json) {
  const auto at = k8s::readTime(json["at"]);
  if (!at) return std::nullopt;
  Progress progress{.at = *at,
                    .speedup = figure(json["speedup"]).value_or(0),
                    .marginalSpeedup = figure(json["marginalSpeedup"], -largestFigure).value_or(0),
                    .epochs = figure(json["epochs"]).value_or(0),
                    .targetEpochs = figure(json["targetEpochs"], 1e-9),
                    .advancing = json["advancing"].boolean()};
  if (const auto seconds = figure(json["remainingSeconds"])) progress.remaining = Seconds{*seconds};
  for (const auto& [key, speedup] : json["curve"].members()) {
    const std::int64_t workers = text::parseInteger(key).value_or(0);
    if (workers > 0 && workers <= maxReplicas + 1 && progress.curve.size() < longestList)
      progress.curve[static_cast<int>(workers)] = figure(speedup).value_or(0);
  }
  return progress;
}

Json progressJson(const Progress& progress) {
  Json json{{"at", k8s::formatTime(std::chrono::floor<std::chrono::seconds>(progress.at))},
            {"speedup", rounded(progress.speedup, 4)},
            {"marginalSpeedup", rounded(progress.marginalSpeedup, 4)},
            {"epochs", rounded(progress.epochs, 6)}};
  if (progress.targetEpochs) json["targetEpochs"] = rounded(*progress.targetEpochs, 6);
  if (progress.remaining) json["remainingSeconds"] = std::llround(progress.remaining->count());
  for (const auto& [workers, speedup] : progress.curve)
    json["curve"][std::to_string(workers)] = rounded(std::min(speedup, largestFigure), 4);
  if (progress.advancing) json["advancing"] = true;
  return json;
}

bool near(double a, double b, double share, double slack) {
  return std::abs(a - b) <= share * std::max(std::abs(a), std::abs(b)) + slack;
}

/// By its epochs or, for a job whose time comes from past runs, by that time alone.
bool advanced(const Progress& before, const Progress& now) {
  if (now.epochs > before.epochs && !near(now.epochs, before.epochs, 1e-5, 0)) return true;
  return before.remaining && now.remaining && near(before.speedup, now.speedup, 1e-3, 0) &&
         *now.remaining < *before.remaining - Seconds{1};
}

bool misleads(const Progress& stored, const Progress& truth) {
  const Progress read = stored.carriedTo(truth.at);
  const double whole = truth.targetEpochs.value_or(std::max(truth.epochs, 100.0));
  return (truth.advancing && !stored.advancing) || !near(read.speedup, truth.speedup, 0.02, 0) ||
         !near(read.marginalSpeedup, truth.marginalSpeedup, 0.02, 0.02) ||
         !near(read.epochs, truth.epochs, 0, 0.01 * whole) ||
         !near(read.targetEpochs.value_or(0), truth.targetEpochs.value_or(0), 0.02, 0) ||
         read.remaining.has_value() != truth.remaining.has_value() ||
         (truth.remaining && !near(read.remaining->count(), truth.remaining->count(), 0.05, 10));
}

Progress plannedProgress(const Decision& decision, JobId id) {
  const JobPlan& plan = decision.plan.jobs[id];
  const Forecast& forecast = decision.survey.snapshot.jobs[id].forecast;
  const auto bounded = [](double value) { return std::clamp(value, -largestFigure, largestFigure); };
  Progress progress{decision.survey.snapshot.now, bounded(plan.speedup), bounded(plan.marginalSpeedup),
                    bounded(forecast.epochsDone)};
  if (forecast.targetEpochs) progress.targetEpochs = std::clamp(*forecast.targetEpochs, 1e-9, largestFigure);
  if (plan.remaining) progress.remaining = Seconds{bounded(plan.remaining->count())};
  return progress;
}

}  // namespace

Progress Progress::carriedTo(Time now) const {
  if (!advancing || !remaining || *remaining <= Seconds{0} || now <= at) return *this;
  // Only the job can say that it has ended.
  const double share = std::min((now - at) / *remaining, 0.99);
  Progress later = *this;
  later.at = now;
  later.remaining = *remaining * (1 - share);
  if (targetEpochs && epochs > 0 && *targetEpochs > epochs) later.epochs += share * (*targetEpochs - epochs);
  return later;
}

std::optional<Status> Status::of(const Owner& owner) {
  thread_local k8s::JsonParser parser;
  const auto root = parser.parse(owner.meta.annotations[written::status]);
  if (!root || (*root)["version"].integer() != version) return std::nullopt;
  const JsonView json = *root;
  const auto count = [&](std::string_view key) {
    return std::clamp(json[key].int32().value_or(0), 0, maxReplicas);
  };
  return Status{.size = {count("workers"), count("ps"),
                         std::max({count("nodeCount"), static_cast<int>(json["nodes"].members().size()), 1})},
                .reason = json["reason"].string(),
                .notes = json["notes"].strings(),
                .settings = json["settings"] ? json["settings"].dump() : "",
                .awake = json["awake"].strings(),
                .closedNodes = json["closedNodes"].strings(),
                .progress = readProgress(json["progress"]),
                .gpuType = json["gpuType"] ? std::optional{json["gpuType"].string()} : std::nullopt,
                .typeReason = json["typeReason"].string()};
}

std::optional<Status> Status::of(const JobSource& job) {
  const auto task =
      std::ranges::find_if(job.tasks, [](const TaskSource& each) { return each.owner != nullptr; });
  return task == job.tasks.end() ? std::nullopt : of(*task->owner);
}

StatusWriter::StatusWriter(const Settings& settings)
    : settings_{distinguishingSettings(settings)}, leastInterval_{settings.learning.writeInterval} {}

std::string StatusWriter::text(const Decision& decision, JobId id, std::string_view stored) const {
  const Job& job = decision.survey.snapshot.jobs[id];
  Json json = decisionJson(decision, id);
  if (!settings_.empty()) json["settings"] = Json::parse(settings_);
  if (job.role == Role::inference) {
    addActivity(decision, id, json);
    return k8s::dump(json);
  }
  // The progress comes last, so what goes before it can be compared as text.
  json["progress"] = nullptr;
  const std::string blank = k8s::dump(json);
  const std::string_view head = std::string_view{blank}.substr(0, blank.rfind(':'));
  thread_local k8s::JsonParser parser;
  const auto root = parser.parse(stored);
  const std::optional<Progress> before = root ? readProgress((*root)["progress"]) : std::nullopt;
  Progress truth = plannedProgress(decision, id);
  truth.advancing = before && truth.speedup > 0 && isRunning(job) && advanced(*before, truth);
  if (before && stored.starts_with(head) &&
      (std::chrono::abs(truth.at - before->at) < leastInterval_ || !misleads(*before, truth)))
    return std::string{stored};
  const JobSource& source = decision.survey.jobs[id];
  const Snapshot& snapshot = decision.survey.snapshot;
  const GpuTypeId type = decision.plan.jobs[id].size.type;
  if (source.elastic && truth.speedup > 0 && source.spec.on(snapshot.gpuTypes[type].name).stepSeconds.empty())
    truth.curve = Speedups{snapshot, id, type}.curve();
  json["progress"] = progressJson(truth);
  return k8s::dump(json);
}

}  // namespace ebb::controller
