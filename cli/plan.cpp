#include <algorithm>

#include <nlohmann/json.hpp>

#include "cli/cluster_flags.h"
#include "cli/output.h"
#include "controller/decider.h"
#include "controller/state/manifest_state.h"
#include "controller/state/watches.h"
#include "text/numbers.h"
#include "text/strings.h"
#include "text/table.h"

namespace ebb::cli {
namespace {

using namespace optimizer;
using controller::Decision;
using Json = nlohmann::ordered_json;

struct Options {
  ClusterFlags cluster;
  std::vector<std::string> files;
  std::string space = "default";
  Format format = Format::table;
};

const char* roleOf(const Job& job) { return job.role == Role::training ? "training" : "inference"; }

Json jobJson(const Decision& decision, JobId id) {
  const Job& job = decision.survey.snapshot.jobs[id];
  const JobPlan& plan = decision.plan.jobs[id];
  Json json{{"namespace", job.space},       {"name", job.name},   {"role", roleOf(job)},
            {"workers", plan.size.workers}, {"ps", plan.size.ps}, {"nodes", Json::object()},
            {"reason", plan.reason}};
  for (const auto& [node, replicas] : replicasByNode(decision, id))
    json["nodes"][std::string{node}] = replicas;
  if (plan.speedup > 0) {
    json["speedup"] = plan.speedup;
    json["marginalSpeedup"] = plan.marginalSpeedup;
  }
  if (plan.remaining) json["remainingSeconds"] = plan.remaining->count();
  if (plan.batch.local > 0) {
    json["localBatchSize"] = plan.batch.local;
    json["accumulationSteps"] = plan.batch.passes;
  }
  return json;
}

Json actionJson(const Snapshot& snapshot, const Action& action) {
  const Job& job = snapshot.jobs[action.job];
  const Task& task = job.tasks[action.task];
  Json json{{"type", controller::nameOf(action.type)}, {"namespace", job.space}};
  if (action.type == ActionType::bind || action.type == ActionType::evict) {
    json["pod"] = task.replicas[action.replica].pod;
    json["node"] = snapshot.nodes[action.node].name;
    return json;
  }
  json["kind"] = task.ownerKind;
  json["name"] = task.ownerName;
  if (action.type == ActionType::resize) {
    json["from"] = action.from;
    json["to"] = action.to;
  }
  return json;
}

void printJson(const Decision& decision, const std::vector<std::string>& warnings, Format format) {
  const Snapshot& snapshot = decision.survey.snapshot;
  Json json{{"jobs", Json::array()},
            {"protectedNodes", Json::array()},
            {"warnings", warnings},
            {"actions", Json::array()}};
  for (const JobId id : snapshot.jobs.ids()) json["jobs"].push_back(jobJson(decision, id));
  for (const NodeId node : decision.plan.protectedNodes)
    json["protectedNodes"].push_back(snapshot.nodes[node].name);
  for (const Action& action : decision.plan.actions) json["actions"].push_back(actionJson(snapshot, action));
  printDocument(json, format);
}

text::Row jobRow(const Decision& decision, JobId id) {
  const Job& job = decision.survey.snapshot.jobs[id];
  const JobPlan& plan = decision.plan.jobs[id];
  constexpr std::size_t mostNodes = 4;
  std::vector<std::string> nodes;
  for (const auto& [node, replicas] : replicasByNode(decision, id))
    nodes.push_back(fmt::format("{}={}", node, replicas));
  if (nodes.size() > mostNodes) nodes = {text::counted(std::ssize(nodes), "node")};
  return {job.space,
          job.name,
          roleOf(job),
          plan.size.ps > 0 ? fmt::format("{}+{}ps", plan.size.workers, plan.size.ps)
                           : std::to_string(plan.size.workers),
          plan.speedup > 0 ? fmt::format("{:.2f}", plan.speedup) : "-",
          plan.remaining ? text::formatDuration(*plan.remaining) : "-",
          nodes.empty() ? "-" : text::join(nodes, ","),
          plan.reason};
}

text::Row actionRow(const Snapshot& snapshot, const Action& action) {
  const Job& job = snapshot.jobs[action.job];
  const Task& task = job.tasks[action.task];
  const std::string type = controller::nameOf(action.type);
  if (action.type == ActionType::bind || action.type == ActionType::evict) {
    return {type, job.space, "pod/" + task.replicas[action.replica].pod, snapshot.nodes[action.node].name};
  }
  return {type, job.space, text::lower(task.ownerKind) + '/' + task.ownerName,
          action.type == ActionType::resize ? fmt::format("{} -> {}", action.from, action.to) : ""};
}

void printTables(const Decision& decision, const std::vector<std::string>& warnings) {
  const Snapshot& snapshot = decision.survey.snapshot;
  for (const std::string& warning : warnings) fmt::print(stderr, "warning: {}\n", warning);
  std::vector<text::Row> rows{
      {"NAMESPACE", "JOB", "ROLE", "WORKERS", "SPEEDUP", "TIME LEFT", "NODES", "REASON"}};
  for (const JobId id : snapshot.jobs.ids()) rows.push_back(jobRow(decision, id));
  fmt::print("{}", text::formatTable(rows));

  std::vector<std::string> names;
  for (const NodeId node : decision.plan.protectedNodes) names.push_back(snapshot.nodes[node].name);
  if (!names.empty()) fmt::print("\nProtected for inference: {}\n", text::join(names, ", "));

  rows = {{"ACTION", "NAMESPACE", "OBJECT", "DETAIL"}};
  for (const Action& action : decision.plan.actions) rows.push_back(actionRow(snapshot, action));
  fmt::print("\n{}", rows.size() > 1 ? text::formatTable(rows) : "Nothing to do now.\n");
}

void addWarnings(const Decision& decision, const controller::Settings& settings,
                 std::vector<std::string>& warnings) {
  const Snapshot& snapshot = decision.survey.snapshot;
  if (snapshot.nodes.empty())
    warnings.emplace_back("there are no nodes; `kubectl get nodes -o yaml` gives a cluster's");
  if (snapshot.jobs.empty())
    warnings.push_back("no unfinished pod or template has schedulerName: " + settings.schedulerName);
  const auto add = [&](JobId id, const std::string& message) {
    warnings.push_back(
        fmt::format("job {}/{}: {}", snapshot.jobs[id].space, snapshot.jobs[id].name, message));
  };
  for (const JobId id : snapshot.jobs.ids()) {
    for (const controller::Note& note : decision.survey.jobs[id].notes) add(id, note.message);
  }
  for (const Violation& violation : decision.violations)
    add(violation.job, "the check dropped its actions: " + violation.message);
}

Exit plan(const Options& options) {
  const auto settings = options.cluster.settings();
  if (!settings) return complain(Exit::badInput, settings.error());
  const bool live = options.files.empty();
  const auto client = live ? options.cluster.client() : nullptr;
  if (!client) return complain(Exit::badInput, client.error());
  std::vector<std::string> warnings;
  const auto state = live ? controller::fetchClusterState(**client, *settings)
                          : controller::readClusterState(options.files, options.space, *settings, warnings);
  if (!state) return complain(live ? Exit::failed : Exit::badInput, state.error());

  const Decision decision = controller::decideOnce(*state, *settings, client->get());
  addWarnings(decision, *settings, warnings);
  options.format == Format::table ? printTables(decision, warnings)
                                  : printJson(decision, warnings, options.format);
  return Exit::done;
}

void define(Command& ebb) {
  const auto options = std::make_shared<Options>();
  Command command = ebb.subcommand("plan", "Show what one cycle would do, and change nothing");
  command
      .option("-f,--filename", "FILE", options->files,
              "Manifests, or a folder of them, to plan instead of the cluster; - is standard input")
      .option("-n,--namespace", "NAME", options->space, "The namespace of manifests that name none");
  addOutputOption(command, options->format);
  options->cluster.addPlannerFlags(command);
  options->cluster.addTo(command);
  command
      .examples(R"(
    # The cluster of the current kubeconfig context
    ebb plan

    # What if this job were added?
    kubectl get nodes,pods,jobs -A -o json | ebb plan -f - -f job.yaml

    ebb plan -f nodes.yaml -f jobs.yaml --policy optimus -o json)")
      .action([options] { return plan(*options); });
}

const Subcommand subcommand{20, define};

}  // namespace
}  // namespace ebb::cli
