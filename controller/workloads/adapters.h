#pragma once

#include <string_view>

#include "controller/workloads/owner.h"

// Each adapter fills in an owner whose `resource` and `meta` are set.
namespace ebb::controller::adapters {

void job(k8s::JsonView object, Owner& owner);
/// StatefulSet, Deployment and ReplicaSet.
void replicated(k8s::JsonView object, Owner& owner);
void pyTorchJob(k8s::JsonView object, Owner& owner);
void tfJob(k8s::JsonView object, Owner& owner);
void mpiJob(k8s::JsonView object, Owner& owner);
void xgboostJob(k8s::JsonView object, Owner& owner);
void paddleJob(k8s::JsonView object, Owner& owner);
void jaxJob(k8s::JsonView object, Owner& owner);
void jobSet(k8s::JsonView object, Owner& owner);
void trainJob(k8s::JsonView object, Owner& owner);
void leaderWorkerSet(k8s::JsonView object, Owner& owner);
void rayCluster(k8s::JsonView object, Owner& owner);

bool hasCondition(k8s::JsonView object, std::string_view type);
int countIn(k8s::JsonView value, int fallback);
/// Makes `suspend` the way to stop the owner: in its spec, or in the member `holder` of that.
void stopsBySuspending(k8s::JsonView object, Owner& owner, std::string_view holder = "");
/// `policy` has the `activeDeadlineSeconds`.
void readDeadline(k8s::JsonView object, k8s::JsonView policy, Owner& owner);
/// What a Job's spec means for the pods that are made from it.
void readJobPolicies(k8s::JsonView spec, OwnerPart& part);
/// Keeps ebb's hands off an owner whose `managedBy` names anyone but its usual controller.
void heedManager(std::string_view managedBy, std::string_view usual, Owner& owner);

}  // namespace ebb::controller::adapters
