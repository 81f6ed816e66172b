#include "cli/simulate_demand.h"

#include <map>

#include "simulator/trace/demand.h"
#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::cli {
namespace {

using namespace simulator;

Result<> parseTargetLoad(const std::string& given, double& target) {
  const auto share = text::parseNumber(given);
  if (!share || *share < 0.01 || *share > 1)
    return fail("{} is not a share from 0.01 to 1, such as 0.8", text::quote(given));
  target = *share;
  return {};
}

Result<> parseScaling(const std::string& given, Scaling& scaling) {
  const std::map<std::string, Scaling> names{
      {"ebb", Scaling::ebb}, {"fixed", Scaling::fixed}, {"hpa", Scaling::hpa}, {"metric", Scaling::metric}};
  if (!names.contains(given)) return fail("{} is not ebb, fixed, hpa or metric", text::quote(given));
  scaling = names.at(given);
  return {};
}

}  // namespace

void addDemandOptions(Command& command, DemandFlags& flags, Settings& settings) {
  command
      .option("--demand", "FILE", flags.file,
              "CSV of service,time,requests_per_second: inference beside the workload, or beside a backlog")
      .flag("--zeros-are-gaps", flags.zerosAreGaps, "Take a rate of 0 in --demand for one that is missing")
      .option("--replicas-at-peak", "N", wholeNumber(settings.replicasAtPeak, 1, 1000),
              "Replicas that each service's peak keeps fully busy; it declares a quarter more (default: 20)")
      .option(
          "--target-load", "X",
          [&settings](const std::string& given) { return parseTargetLoad(given, settings.targetLoad); },
          "The share of its capacity that each service of --demand aims to use (default: 0.8)")
      .option(
          "--scaling", "WHO",
          [&settings](const std::string& given) { return parseScaling(given, settings.scaling); },
          "Who sizes those services: ebb (the default), fixed, hpa, or metric: an HPA on ebb's metric");
}

Result<Trace> readTraceWithDemand(const TraceFiles& files, const DemandFlags& flags, Settings& settings) {
  auto services = readDemand(flags.file, flags.zerosAreGaps);
  if (!services) return failure(services);
  Cluster& cluster = settings.cluster;
  if (cluster.inferenceNodes == 0) {
    if (!cluster.types.empty()) return fail("--demand with --cluster needs --inference-nodes");
    const int declared = static_cast<int>(services->size()) * declaredReplicas(settings.replicasAtPeak);
    cluster.inferenceNodes = (declared + cluster.gpusPerNode - 1) / cluster.gpusPerNode;
    cluster.nodes += cluster.inferenceNodes;
  }
  if (files.workload.empty()) return withBacklog(std::move(*services), cluster.gpus());
  auto trace = readTrace(files);
  if (!trace) return trace;
  if (!trace->services.empty())
    return fail("{}: this is a request, and --demand gives rates; use one or the other",
                trace->services.front().where);
  trace->services = std::move(*services);
  return trace;
}

}  // namespace ebb::cli
