#pragma once

#include "k8s/json_writer.h"

namespace ebb::controller {

/// The JobSet that Kubeflow Trainer makes of a TrainJob and its runtime, without a name or an owner. Throws
/// `Json::exception` where either has a value of the wrong type.
k8s::Json jobSetFor(k8s::Json trainJob, k8s::Json runtime);

}  // namespace ebb::controller
