#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <catch2/catch.hpp>
#include <fmt/core.h>

#include "k8s/json.h"
#include "test/support/shell.h"

// Objects as YAML flow maps, and what `ebb plan` makes of them. Arguments are members of such maps.
namespace ebb::test::manifests {

using Lines = std::vector<std::string>;

inline std::string object(const std::string& version, const std::string& kind, const std::string& name,
                          const std::string& metadata, const std::string& rest) {
  return fmt::format("{{apiVersion: {}, kind: {}, metadata: {{name: {}, {}}}, {}}}", version, kind, name,
                     metadata, rest);
}

inline std::string node(const std::string& name, int gpus, bool pool = false) {
  return object("v1", "Node", name,
                fmt::format("labels: {{rack: {}, {}}}", name, pool ? "ebb.dev/pool: inference" : ""),
                fmt::format("status: {{allocatable: {{cpu: 32, nvidia.com/gpu: {}}}}}", gpus));
}

inline std::string podSpec(int gpus, const std::string& container = "",
                           const std::string& members = "schedulerName: ebb") {
  return fmt::format(
      "spec: {{containers: [{{name: node, image: i, resources: {{limits: {{nvidia.com/gpu: {}}}}}, {}}}], "
      "{}}}",
      gpus, container, members);
}

inline std::string ownedBy(const std::string& version, const std::string& kind, const std::string& name) {
  return fmt::format("ownerReferences: [{{apiVersion: {}, kind: {}, name: {}, controller: true}}]", version,
                     kind, name);
}

constexpr auto ready = "phase: Running, conditions: [{type: Ready, status: 'True'}]";
constexpr auto starting = "phase: Running, conditions: [{type: Ready, status: 'False'}]";
constexpr auto succeeded = "phase: Succeeded";

/// With no node, it is pending.
inline std::string pod(const std::string& name, int gpus, const std::string& metadata = "",
                       const std::string& on = "", const std::string& status = ready,
                       const std::string& scheduler = "ebb") {
  return object("v1", "Pod", name, metadata,
                podSpec(gpus, "", fmt::format("schedulerName: {}, nodeName: '{}'", scheduler, on)) +
                    (on.empty() ? "" : ", status: {" + status + "}"));
}

inline std::string urgent(int gpus) {
  return object("v1", "Pod", "urgent", "", podSpec(gpus, "", "schedulerName: ebb, priority: 100"));
}

inline std::string joined(const Lines& objects) {
  std::string input;
  for (const std::string& each : objects) input += "---\n" + each + '\n';
  return input;
}

struct Planned {
  explicit Planned(const Lines& objects) {
    const Outcome outcome = runEbb({"plan", "-f", "-", "-o", "json"}, joined(objects));
    INFO(outcome.err);
    REQUIRE(outcome.exitCode == 0);
    k8s::JsonParser parser;
    const k8s::JsonView plan = parser.parse(outcome.out).value();
    for (const std::string& warning : plan["warnings"].strings()) warnings += warning + '\n';
    jobs = plan["jobs"].each([](k8s::JsonView job) {
      return fmt::format("{} {} {}", job["name"].text(), job["role"].text(), *job["workers"].integer());
    });
    actions = plan["actions"].each([](k8s::JsonView action) {
      if (action["pod"]) return fmt::format("{} {}", action["type"].text(), action["pod"].text());
      return fmt::format("{} {}/{}{}", action["type"].text(), action["kind"].text(), action["name"].text(),
                         action["to"] ? " to " + action["to"].dump() : "");
    });
    std::ranges::sort(actions);
  }

  /// "NAME ROLE WORKERS"
  Lines jobs;
  /// In alphabetical order: "bind POD", "resize KIND/NAME to 2".
  Lines actions;
  std::string warnings;
};

}  // namespace ebb::test::manifests
