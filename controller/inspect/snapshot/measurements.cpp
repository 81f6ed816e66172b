#include "controller/inspect/snapshot/measurements.h"

#include <algorithm>

#include "k8s/json_writer.h"
#include "optimizer/forecast/history/traffic.h"

namespace ebb::controller {
namespace {

using namespace optimizer;
using k8s::Json;
using k8s::JsonView;

const std::initializer_list<std::string_view> stateNames{"running", "protect", "sleep"};

double amount(JsonView value, double fallback) {
  const double number = value.number().value_or(fallback);
  if (number < 0) value.reject("a number that is not negative");
  return number;
}

Forecast readForecast(JsonView job) {
  Forecast forecast{.remainingSteps = amount(job["remainingSteps"], 1),
                    .timeKnown = job["timeKnown"].boolean(),
                    .overrun = amount(job["overrun"], 1),
                    .restart = Seconds{amount(job["restartSeconds"], 0)},
                    .epochsDone = amount(job["epochsDone"], 0)};
  if (forecast.remainingSteps == 0) job["remainingSteps"].reject("a number above 0");
  if (const double target = amount(job["targetEpochs"], 0); target > 0) forecast.targetEpochs = target;
  return forecast;
}

Traffic readTraffic(JsonView traffic) {
  return {.task = traffic["task"].choice({"worker", "ps"}) == "ps" ? TaskKind::ps : TaskKind::worker,
          .in = amount(traffic["in"], 0),
          .out = amount(traffic["out"], 0)};
}

InferenceState readState(JsonView state) {
  const auto found = std::ranges::find(stateNames, state.choice(stateNames, "running"));
  return found == stateNames.end() ? InferenceState::running
                                   : static_cast<InferenceState>(found - stateNames.begin());
}

Lending readLending(JsonView lending) {
  return {.wanted = lending["wanted"].int32().value_or(0),
          .refills = lending["refills"].boolean(),
          .wakeRates = lending["wakeRates"].each([](JsonView rate) { return amount(rate, 0); }),
          .coldStartCost = Seconds{amount(lending["coldStartCostSeconds"], 0)},
          .lendsAwake = lending["lendsAwake"].boolean(),
          .withdrawn = lending["withdrawn"].int32().value_or(0)};
}

void restoreService(const FleetState::Service& saved, const Job& job, FleetState::Service& service) {
  if (saved.states.size() != service.states.size()) return;
  service.states = saved.states;
  if (job.tasks.size() == 1 && !job.gang)
    service.expectedReplicas = std::clamp(saved.expectedReplicas, 0, maxReplicas);
  if (!service.lending || !saved.lending) return;
  // A service that lends has one task.
  std::size_t lendable = 0;
  int pending = 0;
  for (std::size_t i = 0; i < saved.states.size(); ++i) {
    const bool bound = job.tasks.front().replicas[i].node.has_value();
    lendable += bound && (saved.lending->lendsAwake || saved.states[i] == InferenceState::sleep) ? 1 : 0;
    pending += bound ? 0 : 1;
  }
  // The counts are the owner's, and an edited file must not contradict them.
  Lending& lending = *service.lending;
  lending.wanted = std::max(std::min(saved.lending->wanted, lending.declared), lending.count);
  lending.refills = saved.lending->refills && lending.count < lending.declared;
  lending.wakeRates = saved.lending->wakeRates;
  lending.wakeRates.resize(std::min(lending.wakeRates.size(), lendable));
  lending.lendsAwake = saved.lending->lendsAwake;
  lending.withdrawn = std::clamp(saved.lending->withdrawn, 0, std::min(pending, lending.count));
  lending.coldStartCost = saved.lending->coldStartCost;
}

}  // namespace

Measurements Measurements::of(const Inspection& inspection) {
  const Survey& survey = inspection.decision.survey;
  const Observations& seen = inspection.decision.observations;
  Measurements all;
  for (const JobId id : survey.jobs.ids()) {
    if (survey.snapshot.jobs[id].role == Role::training)
      all.training_[survey.jobs[id].key] = {survey.jobs[id].workload, seen.forecasts[id]};
  }
  for (const auto& [id, service] : seen.inference.services) all.services_[survey.jobs[id].key] = service;
  for (const Traffic& traffic : seen.traffic)
    all.training_[survey.jobs[traffic.job].key].traffic.push_back(traffic);
  for (const ForeignInference& foreign : survey.foreignInference)
    all.foreignPods_[foreign.pod->meta.key()] = survey.snapshot.residents[foreign.resident].protects;
  for (const auto& [id, closure] : seen.inference.closedNodes)
    all.closedNodes_[survey.snapshot.nodes[id].name] = closure;
  return all;
}

Measurements Measurements::read(JsonView json) {
  Measurements all;
  for (const auto& [key, job] : json["training"].members())
    all.training_[std::string{key}] = {job["workload"].string(), readForecast(job),
                                       job["traffic"].each(readTraffic)};
  for (const auto& [key, job] : json["inference"].members()) {
    all.services_[std::string{key}] = {
        job["states"].each(readState),
        job["lending"] ? std::optional{readLending(job["lending"])} : std::nullopt,
        job["expectedReplicas"].int32().value_or(0)};
  }
  for (const auto& [key, awake] : json["foreignPodsAwake"].members())
    all.foreignPods_[std::string{key}] = awake.boolean();
  for (const auto& [name, hold] : json["closedNodes"].members())
    all.closedNodes_[std::string{name}] = {hold["justCleared"].boolean(), hold["holdServed"].boolean()};
  return all;
}

std::string Measurements::json() const {
  Json json{{"foreignPodsAwake", foreignPods_}};
  for (const auto& [key, job] : training_) {
    const Forecast& forecast = job.forecast;
    Json& entry = json["training"][key] = {{"workload", job.workload},
                                           {"remainingSteps", forecast.remainingSteps},
                                           {"timeKnown", forecast.timeKnown},
                                           {"overrun", forecast.overrun},
                                           {"restartSeconds", forecast.restart.count()},
                                           {"epochsDone", forecast.epochsDone}};
    if (forecast.targetEpochs) entry["targetEpochs"] = *forecast.targetEpochs;
    for (const Traffic& traffic : job.traffic) {
      entry["traffic"].push_back({{"task", traffic.task == TaskKind::ps ? "ps" : "worker"},
                                  {"in", traffic.in},
                                  {"out", traffic.out}});
    }
  }
  for (const auto& [key, service] : services_) {
    Json& entry = json["inference"][key] = {{"states", Json::array()}};
    for (const InferenceState state : service.states)
      entry["states"].push_back(stateNames.begin()[static_cast<int>(state)]);
    if (service.expectedReplicas > 0) entry["expectedReplicas"] = service.expectedReplicas;
    if (!service.lending) continue;
    entry["lending"] = {{"wanted", service.lending->wanted},
                        {"refills", service.lending->refills},
                        {"wakeRates", service.lending->wakeRates},
                        {"coldStartCostSeconds", service.lending->coldStartCost.count()}};
    if (service.lending->lendsAwake) entry["lending"]["lendsAwake"] = true;
    if (service.lending->withdrawn > 0) entry["lending"]["withdrawn"] = service.lending->withdrawn;
  }
  for (const auto& [name, hold] : closedNodes_)
    json["closedNodes"][name] = {{"justCleared", hold.justCleared}, {"holdServed", hold.holdServed}};
  return k8s::dump(json);
}

void Measurements::identify(TrainingJob& job) const {
  if (const auto found = training_.find(job.key); found != training_.end())
    job.workload = found->second.workload;
}

Observations Measurements::restore(const Survey& survey, Observations seen) const {
  const Snapshot& snapshot = survey.snapshot;
  for (auto& [id, service] : seen.inference.services) {
    if (const auto found = services_.find(survey.jobs[id].key); found != services_.end())
      restoreService(found->second, snapshot.jobs[id], service);
  }
  for (const JobId id : survey.jobs.ids()) {
    const auto found = training_.find(survey.jobs[id].key);
    if (found == training_.end() || snapshot.jobs[id].role != Role::training) continue;
    const Forecast& saved = found->second.forecast;
    Forecast& forecast = seen.forecasts[id];
    forecast.remainingSteps = saved.remainingSteps;
    forecast.timeKnown = saved.timeKnown;
    forecast.overrun = saved.overrun;
    forecast.restart = saved.restart;
    forecast.epochsDone = saved.epochsDone;
    forecast.targetEpochs = saved.targetEpochs;
    seen.workloads[id] = found->second.workload;
    for (const Traffic& each : found->second.traffic)
      seen.traffic.push_back({id, each.task, each.in, each.out});
  }
  for (const ForeignInference& foreign : survey.foreignInference) {
    if (const auto found = foreignPods_.find(foreign.pod->meta.key()); found != foreignPods_.end())
      seen.inference.residentsAwake[foreign.resident] = found->second;
  }
  for (const NodeId id : snapshot.nodes.ids()) {
    if (const auto found = closedNodes_.find(snapshot.nodes[id].name); found != closedNodes_.end())
      seen.inference.closedNodes[id] = found->second;
  }
  return seen;
}

}  // namespace ebb::controller
