#pragma once

#include "test/feasibility/random_cluster.h"

namespace ebb::test {

/// The device classes that every random cluster with claims uses, and its namespace.
std::string randomClaimsBase();

/// A small cluster with slices, allocated claims, and pods whose claims ask for all that ebb implements. In a
/// claim's status, "UID-OF-NAME" stands for the UID of the pod just before it.
RandomCluster randomClaims(unsigned seed, int probes);

}  // namespace ebb::test
