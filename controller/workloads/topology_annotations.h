#pragma once

#include <string_view>

#include "controller/workloads/annotations.h"

// How a job asks for a topology: in ebb's words, and in those of Kueue, KAI and Volcano.
namespace ebb::controller {

/// Whether it is one of the other projects' keys.
bool isPeerTopologyAnnotation(std::string_view key);

/// False unless the text can be a node's label.
bool takeLabel(std::string& field, std::string_view text);

/// Adds what the other projects' annotations ask for to what ebb's own do.
void readPeerTopology(const k8s::StringMap& annotations, Annotations& read);

/// Whether a user has given any under ebb's prefix.
bool hasEbbAnnotation(const k8s::StringMap& annotations);

}  // namespace ebb::controller
