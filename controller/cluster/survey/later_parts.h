#pragma once

#include "controller/cluster/survey/survey.h"

// Some pods are made only once others of their job run. Room is held for them from the start.
namespace ebb::controller {

/// Sets `Replica::later`.
void markLaterReplicas(const TaskSource& from, const JobSource& job, optimizer::Task& task);

/// Whether its missing pods still wait for others, and so are not late.
bool awaitsOtherPods(const TaskSource& task, const JobSource& job);

/// The task's `nextSpec`, less what the parts that must complete first ask for. It will have their room, and
/// to hold that twice could keep the job from ever starting.
k8s::Shared<k8s::PodSpec> besidePreparers(const TaskSource& task, const JobSource& job);

}  // namespace ebb::controller
