#include <catch2/catch.hpp>
#include <fmt/core.h>

#include "test/support/paths.h"
#include "test/support/shell.h"

namespace ebb::test {
namespace {

using Catch::Contains;

const std::string node =
    "{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {nvidia.com/gpu: 8}}}\n";

std::string object(std::string_view apiVersion, std::string_view kind, std::string_view name) {
  return fmt::format(
      "---\napiVersion: {}\nkind: {}\nmetadata: {{name: {}}}\nspec: {{template: {{spec: {{schedulerName: "
      "ebb, "
      "containers: [{{name: main, resources: {{limits: {{nvidia.com/gpu: 1}}}}}}]}}}}}}\n",
      apiVersion, kind, name);
}

const std::string sound = node + object("batch/v1", "Job", "sound");

Outcome plan(const std::string& input) { return runEbb({"plan", "-f", "-"}, input); }

/// Runs `ebb plan -f -` on what a shell command prints, with 1 GB of address space.
Outcome planPiped(const std::string& command) {
#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
  return run({"bash", "-c", command + " | \"$0\" plan -f -", programPath("ebb")});
#endif
#endif
  return run({"bash", "-c", command + " | (ulimit -v 976562; exec \"$0\" plan -f -)", programPath("ebb")});
}

TEST_CASE("an object that Kubernetes would refuse for its kind is refused") {
  const auto [apiVersion, kind, cause] = GENERATE(table<std::string, std::string, std::string>({
      {"v1", "Job", R"(Job "odd": apiVersion is "v1"; expected batch/v1)"},
      {"extensions/v1beta1", "Deployment", "expected apps/v1"},
      {"batch/v1", "PyTorchJob", "expected kubeflow.org/v1"},
      {"batch/v1", "Jbo", R"(kind is "Jbo"; expected a kind that "batch/v1" has, such as Job)"},
      {"apps/v1", "StatefullSet", "such as StatefulSet"},
      {"batch/v1", "job", "expected Job"},
      {"kubeflow.org/v1", "PytorchJob", "expected PyTorchJob"},
  }));
  const Outcome outcome = plan(sound + object(apiVersion, kind, "odd"));
  CHECK(outcome.exitCode == 2);
  CHECK_THAT(outcome.err, Contains("standard input:") && Contains(cause));
}

TEST_CASE("what may run pods and is not planned is named, once for each kind") {
  const Outcome outcome = plan(
      sound + object("v1", "ReplicationController", "old") + object("v1", "ReplicationController", "older") +
      object("apps/v1", "DaemonSet", "agent") + object("batch.volcano.sh/v1alpha1", "Job", "theirs") +
      object("kubeflow.org/v1", "PyTorchJbo", "slip") + object("v1", "Service", "quiet") +
      object("rbac.authorization.k8s.io/v1", "Role", "quiet"));
  CHECK(outcome.exitCode == 0);
  CHECK_THAT(outcome.out, Contains("sound"));
  CHECK_THAT(outcome.err, Contains(R"(input:8: skipped ReplicationController "old" and 1 more)") &&
                              Contains("agent") && Contains("theirs") && Contains("slip") &&
                              !Contains("quiet"));
}

TEST_CASE("a version that Kubernetes does not serve is named, and its object is still planned") {
  const Outcome outcome = plan(node + object("batch/v1beta1", "Job", "dated"));
  CHECK_THAT(outcome.out, Contains("dated"));
  CHECK_THAT(outcome.err, Contains(R"(Job "dated": apiVersion is "batch/v1beta1")"));
  CHECK(plan(sound + object("autoscaling/v1", "HorizontalPodAutoscaler", "old")).err.empty());
}

TEST_CASE("one run names every object that was left out") {
  CHECK_THAT(plan(object("v1", "Job", "first") + object("batch/v1", "Jbo", "second") +
                  object("apps/v1", "DaemonSet", "third"))
                 .err,
             Contains("first") && Contains("second") && Contains("third"));
}

TEST_CASE("files that were joined are read, each with its byte order mark") {
  const Outcome outcome = plan("\uFEFF" + node + "\uFEFF" + object("batch/v1", "Job", "one") + "---\n\uFEFF" +
                               object("batch/v1", "Job", "two").substr(4));
  CHECK_THAT(outcome.out, Contains("one") && Contains("two"));
}

TEST_CASE("a folder is read without its hidden files and its kustomization") {
  const ScratchFolder folder;
  folder.write(".pre-commit-config.yaml", "repos: []");
  folder.write("._all.yaml", std::string{"\0\5\26\7\0\0\0\0", 8});
  folder.write("kustomization.yaml", "resources: [all.yaml]");
  folder.write("old.yaml/note", "");
  CHECK_THAT(runEbb({"plan", "-f", folder.path()}).err, Contains("the folder has no .yaml"));
  folder.write("all.yaml", sound);
  const Outcome outcome = runEbb({"plan", "-f", folder.path()});
  CHECK(outcome.exitCode == 0);
  CHECK_THAT(outcome.out, Contains("sound"));
  CHECK_THAT(outcome.err, Contains("kustomization.yaml: skipped") && Contains("kubectl kustomize"));
}

TEST_CASE("input without end is refused by its limit, within 1 GB") {
  const auto [command, cause] = GENERATE(table<std::string, std::string>({
      {"cat /dev/zero", "binary data"},
      {"(printf 'a: '; head -c 10000000 /dev/zero | tr '\\0' '[')", "nested deeper than the limit of 200"},
      {"head -c 10000000 /dev/zero | tr '\\0' '['", "nested deeper than the limit of 1024"},
      {"yes 'a: 1'", "limit of 64 MiB for YAML"},
      {"yes '{}'", "limit of 200 MiB for JSON"},
  }));
  const Outcome outcome = planPiped(command);
  CHECK(outcome.exitCode == 2);
  CHECK_THAT(outcome.err, Contains(cause));
}

}  // namespace
}  // namespace ebb::test
