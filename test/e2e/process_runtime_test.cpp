#include "test/e2e/real_pods.h"

using namespace ebb::test;
using Catch::Contains;
namespace kinds = ebb::k8s::resources;

namespace {

/// Starts a pod named "shell", and returns it. `spec` has further members of its spec.
ebb::k8s::ObjectMeta startShell(Scenario& s, const std::string& script, const std::string& spec) {
  s.addNodes({{.name = "a"}});
  runForReal(s, {.name = "shell"});
  s.apply(fmt::format(R"yaml(
apiVersion: v1
kind: Pod
metadata: {{name: shell, annotations: {{colour: red}}}}
spec: {{
  nodeName: a, {},
  containers: [{{
    name: shell, image: shell, command: [sh, -c, {}],
    env: [{{name: POD, valueFrom: {{fieldRef: {{fieldPath: metadata.name}}}}}}, {{name: WHO, value: "pod $(POD)"}}],
    volumeMounts: [{{name: facts, mountPath: /facts}}, {{name: scratch, mountPath: /scratch}}]}}],
  volumes: [
    {{name: facts, downwardAPI: {{items: [{{path: all, fieldRef: {{fieldPath: metadata.annotations}}}}]}}}},
    {{name: scratch, emptyDir: {{}}}}]}}
)yaml",
                      spec, ebb::k8s::jsonString(script)));
  return s.pod("shell").meta;
}

}  // namespace

CLUSTER_TEST("a real process gets its variables, sees annotations change, and gives the pod its exit code") {
  const auto shell = startShell(*this,
                                R"(echo "$WHO"; cat /facts/all; echo
                                   until grep blue /facts/all; do sleep 0.1; done; exit 3)",
                                "restartPolicy: Never");
  EVENTUALLY(logOf(*this, shell) == "pod shell\ncolour=\"red\"\n");
  annotate(kinds::pods, "shell", "colour", "blue");
  EVENTUALLY(pod("shell").phase == "Failed");
  CHECK_THAT(logOf(*this, shell), Contains("colour=\"blue\""));
  const auto ended = get(kinds::pods, "shell");
  CHECK(ended["status"]["containerStatuses"].items().at(0)["state"]["terminated"]["exitCode"].int32() == 3);
}

CLUSTER_TEST("a real process that fails is restarted with the volumes it had") {
  const auto shell = startShell(*this, "echo run; test -e /scratch/mark || { touch /scratch/mark; exit 1; }",
                                "restartPolicy: OnFailure");
  EVENTUALLY(pod("shell").phase == "Succeeded");
  CHECK(logOf(*this, shell) == "run\nrun\n");
}

CLUSTER_TEST("a real process gets SIGTERM, and is killed when its grace period ends") {
  const bool shared = GENERATE(false, true);
  const auto shell =
      startShell(*this, "trap 'echo told' TERM; echo up; while true; do sleep 0.1; done",
                 fmt::format("terminationGracePeriodSeconds: 5, shareProcessNamespace: {}", shared));
  EVENTUALLY(logOf(*this, shell) == "up\n");
  remove(kinds::pods, "shell");
  EVENTUALLY(pods().empty());
  CHECK(logOf(*this, shell) == "up\ntold\n");
}
