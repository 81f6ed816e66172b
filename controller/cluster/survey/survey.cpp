#include "controller/cluster/survey/survey.h"

#include <set>

#include "controller/cluster/survey/adoption.h"
#include "controller/cluster/survey/failed_starts.h"
#include "controller/cluster/survey/job_builder.h"
#include "controller/cluster/survey/nominations.h"
#include "controller/cluster/survey/outsiders.h"
#include "controller/cluster/survey/quotas.h"
#include "controller/cluster/survey/topology_rules.h"
#include "controller/cluster/survey/type_guarantees.h"
#include "controller/cluster/survey/type_rules.h"

namespace ebb::controller {
namespace {

PlacementObjects placementObjects(const ClusterState& state, const Survey& survey,
                                  const std::vector<FoundJob>& jobs) {
  PlacementObjects objects{survey.nodes, state.namespaces.values(), state.claims.values(),
                           state.volumes.values(), state.storageClasses.values()};
  objects.csiNodes = state.csiNodes.values();
  objects.csiDrivers = state.csiDrivers.values();
  objects.csiCapacities = state.csiCapacities.values();
  const auto add = [&](const k8s::PodSpec* spec) {
    if (objects.specs.empty() || objects.specs.back() != spec) objects.specs.push_back(spec);
  };
  std::set<std::string> claims;
  const auto use = [&](const std::string& space, const k8s::PodSpec& spec, bool byMany) {
    for (const k8s::VolumeClaim& claim : spec.volumeClaims) {
      const std::string key = space + '/' + claim.name;
      if (!claim.ephemeral && (byMany || !claims.insert(key).second)) objects.sharedClaims.insert(key);
    }
  };
  for (const auto& [key, pod] : state.pods.all()) {
    add(pod->spec.get());
    if (!pod->finished()) use(pod->meta.ns, *pod->spec, false);
  }
  for (const FoundJob& found : jobs) {
    for (const TaskSource& task : found.tasks) {
      add(&task.spec());
      if (task.owner) use(found.space, task.spec(), true);
    }
  }
  return objects;
}

void forgetDepartedOwners(const std::vector<FoundJob>& jobs, Memory& memory) {
  if (memory.shortfalls.empty() && memory.disruptions.empty()) return;
  std::set<std::string> owners;
  for (const FoundJob& found : jobs) {
    for (const TaskSource& task : found.tasks) {
      // The pods of a suspended owner are not late.
      if (task.owner && !task.owner->suspended) owners.insert(task.owner->meta.uid + task.owner->key());
    }
  }
  std::erase_if(memory.shortfalls, [&](const auto& entry) { return !owners.contains(entry.first.first); });
  std::erase_if(memory.disruptions, [&](const auto& entry) { return !owners.contains(entry.first); });
}

}  // namespace

Survey takeSurvey(const SurveyInput& input) {
  Survey survey;
  SurveyContext context{input, survey};
  std::vector<PodPointer> foreign;
  std::vector<FoundJob> jobs = findJobs(input.state, input.settings, foreign);
  adjustAdopted(input.state, input.settings, jobs, foreign);
  forgetDepartedOwners(jobs, input.memory);
  input.shapes.begin(placementObjects(input.state, survey, jobs));
  for (const PodPointer& pod : foreign) context.addForeign(pod);
  addOutsiders(context, survey);
  survey.jobs.reserve(jobs.size());
  survey.snapshot.jobs.reserve(jobs.size());
  for (FoundJob& found : jobs) addJob(std::move(found), context, survey);
  for (const auto& [key, writeFailure] : input.memory.writeFailures) context.lookAgainAt(writeFailure.until);
  limitVolumeWaits(context, survey);
  context.finish();
  addTypeRules(survey);
  addTopologyRules(input.settings, survey);
  addGuaranteesByType(survey);
  keepNominatedRoom(context, survey);
  addQuotas(input, survey);
  markFailedStarts(input, survey);
  return survey;
}

}  // namespace ebb::controller
