#include "bench/scale/population.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "controller/observe/learning/stored_profile.h"

namespace ebb::bench {
namespace {

using Member = Population::Member;

constexpr int gpusPerNode = 8;
constexpr int teams = 50;
constexpr int workloadsPerTeam = 4;
constexpr int gpuTypes = 4;
constexpr int zones = 3;
constexpr int nodesPerRack = 16;
constexpr int replicasPerDeployment = 20;

std::string nodeName(int node) { return fmt::format("gpu-{:04}.cluster.internal", node); }
std::string teamName(int team) { return fmt::format("team-{}", team % teams); }
std::string typeName(int type) { return fmt::format("gpu-type-{}", type); }
int poolSize(const Mix& mix) { return mix.inference ? mix.nodes / 5 : 0; }
int typeOf(const Mix& mix, int node) {
  return mix.varied ? node / nodesPerRack % gpuTypes : mix.choosy ? node % gpuTypes : 0;
}

/// Draws the jobs, and starts them on the first nodes that have room.
class Generator {
 public:
  explicit Generator(const Mix& mix)
      : mix_{mix},
        free_(mix.nodes, gpusPerNode),
        gpusLeft_{static_cast<int>(mix.running * gpusPerNode * (mix.nodes - poolSize(mix)))} {}

  Member training(int id) {
    // As in public traces, half of the jobs take one GPU, and a few take most of the GPUs.
    constexpr std::array<std::pair<int, int>, 6> gpusByPercentile{
        {{50, 1}, {70, 2}, {85, 4}, {95, 8}, {99, 16}, {100, 64}}};
    const int percentile = draw(100);
    const int gpus = mix_.demand * std::ranges::find_if(gpusByPercentile, [&](auto e) {
                                     return percentile < e.first;
                                   })->second;
    const bool elastic = draw(2) == 0;
    Member job{
        {.kind = "Job", .ns = teamName(id), .name = fmt::format("training-{}", id), .scheduler = "ebb"}};
    App& app = job.app;
    app.gpusEach = elastic && gpus < 16 ? 1 : std::min(gpus, gpusPerNode);
    app.replicas = gpus / app.gpusEach;
    app.age = std::chrono::seconds{60 + draw(7'200)};
    if (elastic) describeTraining(app, gpus);
    if (mix_.varied && id % 10 == 0) app.annotations.set("ebb.dev/required-topology", networkLevels.back());
    const int type = mix_.choosy ? constrain(app) : -1;
    if (gpus <= gpusLeft_) job.nodes = take(app, poolSize(mix_), mix_.nodes, type);
    if (!job.nodes.empty()) gpusLeft_ -= gpus;
    job.nodes.resize(app.replicas);
    return job;
  }

  /// Three in four sleep altogether. One in fifty has a new replica that needs a place.
  Member service(int id) {
    Member service{{.kind = "Deployment",
                    .ns = teamName(id),
                    .name = fmt::format("serving-{}", id),
                    .replicas = gpusPerNode,
                    .gpusEach = 1,
                    .scheduler = "ebb",
                    .annotations = {{"ebb.dev/role", "inference"}, {"ebb.dev/min-warm-replicas", "1"}},
                    .age = std::chrono::hours{24}}};
    service.nodes = take(service.app, 0, poolSize(mix_), -1);
    service.asleep = draw(4) == 0 ? 0 : service.app.replicas;
    if (id % 50 == 0) {
      service.asleep = 0;
      service.nodes.resize(++service.app.replicas);
    }
    return service;
  }

  Member otherDeployment(int id) {
    Member deployment{{.kind = "Deployment",
                       .ns = teamName(id),
                       .name = fmt::format("service-{}", id),
                       .replicas = replicasPerDeployment,
                       .age = std::chrono::hours{48}}};
    if (id % 10 == 0) deployment.app.placement = apart(deployment.app);
    for (int i = 0; i < replicasPerDeployment; ++i)
      deployment.nodes.push_back(nodeName((id * replicasPerDeployment + i) % mix_.nodes));
    return deployment;
  }

 private:
  int draw(int bound) { return static_cast<int>(random_() % static_cast<unsigned>(bound)); }

  /// Three of a team's four workloads have a learned profile. The fourth states its times.
  void describeTraining(App& app, int gpus) {
    const int workload = draw(workloadsPerTeam);
    const int epochs = 20 << draw(5);
    app.annotations = {{"ebb.dev/workload", fmt::format("model-{}", workload)},
                       {"ebb.dev/batch-size", std::to_string(128 * gpus)},
                       {"ebb.dev/dataset-size", std::to_string(100'000 * gpus)},
                       {"ebb.dev/target-epochs", std::to_string(epochs)},
                       {"ebb.dev/progress", std::to_string(draw(epochs))},
                       {"ebb.dev/max-replicas", std::to_string(std::max(4 * app.replicas, 8))}};
    if (workload == 0) app.annotations.set("ebb.dev/max-batch-size", std::to_string(1'024 * gpus));
    if (workload != workloadsPerTeam - 1) return;
    app.annotations.set("ebb.dev/step-seconds",
                        mix_.varied
                            ? "1=0.8,2=0.43,4=0.25,8=0.17;gpu-type-2:1=0.5,8=0.12;gpu-type-3:1=0.3,8=0.09"
                            : "1=0.8,2=0.43,4=0.25,8=0.17");
  }

  static std::string apart(const App& app) {
    return fmt::format(
        R"("affinity":{{"podAntiAffinity":{{"requiredDuringSchedulingIgnoredDuringExecution":[{{)"
        R"("labelSelector":{{"matchLabels":{{"app":"{}"}}}},"topologyKey":"kubernetes.io/hostname"}}]}}}},)",
        app.name);
  }

  /// Returns the type of GPU that the job needs, or -1.
  int constrain(App& app) {
    app.priority = std::max(draw(10) - 7, 0) * 100;
    const int kind = draw(100);
    const int type = kind < 50 ? draw(gpuTypes) : -1;
    if (type >= 0) {
      app.placement = fmt::format(R"("nodeSelector":{{"nvidia.com/gpu.product":"{}"}},)", typeName(type));
    } else if (kind < 60) {
      app.placement = fmt::format(
          R"("affinity":{{"nodeAffinity":{{"preferredDuringSchedulingIgnoredDuringExecution":[{{"weight":50,)"
          R"("preference":{{"matchExpressions":[{{"key":"topology.kubernetes.io/zone","operator":"In",)"
          R"("values":["zone-{}"]}}]}}}}]}}}},)",
          draw(zones));
    } else if (kind < 63 && (app.gpusEach == gpusPerNode || app.replicas == 1)) {
      app.placement = apart(app);
    } else if (kind < 65) {
      app.placement = fmt::format(
          R"("topologySpreadConstraints":[{{"maxSkew":1,"topologyKey":"topology.kubernetes.io/zone",)"
          R"("whenUnsatisfiable":"DoNotSchedule","labelSelector":{{"matchLabels":{{"app":"{}"}}}}}}],)",
          app.name);
    }
    return type;
  }

  /// Nothing unless every replica fits.
  std::vector<std::string> take(const App& app, int first, int end, int type) {
    std::vector<int> taken;
    const int onOneNode = std::min(app.replicas * app.gpusEach, gpusPerNode);
    for (int node = first; node < end && std::ssize(taken) < app.replicas; ++node) {
      if (free_[node] < onOneNode || (type >= 0 && typeOf(mix_, node) != type)) continue;
      taken.insert(taken.end(), onOneNode / app.gpusEach, node);
    }
    if (std::ssize(taken) < app.replicas) return {};
    std::vector<std::string> names;
    for (const int node : taken) {
      free_[node] -= app.gpusEach;
      names.push_back(nodeName(node));
    }
    return names;
  }

  const Mix& mix_;
  std::mt19937 random_{1};
  std::vector<int> free_;
  int gpusLeft_;
};

Object profileObject(int team, int workload, int type, bool varied) {
  const double speed = varied ? 1 + 0.3 * type * (1 + workload) : 1;
  controller::StoredProfile stored{.key = {teamName(team), fmt::format("model-{}", workload), typeName(type)},
                                   .lastUsed = momentOfGeneration() - std::chrono::hours{type}};
  stored.meta = {.name = stored.key.objectName(), .ns = stored.key.ns};
  for (int gpus = 1; gpus <= 128; gpus *= 2) {
    for (const double local : {32.0, 128.0}) {
      const int nodes = (gpus + gpusPerNode - 1) / gpusPerNode;
      const double network = gpus == 1 ? 0 : (nodes > 1 ? 0.06 : 0.01) * (1 + workload) + 0.001 * gpus;
      stored.profile.addSpeed(optimizer::SyncMode::allreduce,
                              {{.workers = gpus, .nodes = nodes, .local = local},
                               optimizer::Seconds{std::hypot(0.02 + 0.004 * local / speed, network)}});
    }
  }
  stored.profile.addNoiseScale(0, 1'000);
  stored.profile.addNoiseScale(10, 4'000);
  return {controller::workloadProfiles, stored.meta.ns, stored.meta.name, stored.json()};
}

}  // namespace

Population::Population(const Mix& mix) : mix_{mix} {
  Generator generator{mix};
  int pods = 0;
  for (int id = 0; id < mix.jobs; ++id) {
    members.push_back(id < poolSize(mix) ? generator.service(id) : generator.training(id));
    pods += members.back().app.replicas;
  }
  for (int id = 0; pods < mix.podsPerNode * mix.nodes; ++id, pods += replicasPerDeployment)
    members.push_back(generator.otherDeployment(id));
}

void Population::resize(Member& job, std::vector<std::string> nodes) {
  App& app = job.app;
  if (!app.ownerAnnotations.contains("ebb.dev/declared-replicas"))
    app.ownerAnnotations.set("ebb.dev/declared-replicas", std::to_string(app.replicas));
  app.replicas = static_cast<int>(nodes.size());
  app.ownerAnnotations.set("ebb.dev/set-replicas", std::to_string(app.replicas));
  job.nodes = std::move(nodes);
}

void Population::forEachObject(const std::function<void(Object)>& visit) const {
  for (int node = 0; node < mix_.nodes; ++node) {
    k8s::StringMap labels{{"nvidia.com/gpu.product", typeName(typeOf(mix_, node))},
                          {"topology.kubernetes.io/zone", fmt::format("zone-{}", node % zones)}};
    if (mix_.varied) {
      labels.set("nvidia.com/gpu.memory", "81920");
      for (int level = 0, size = 64 * nodesPerRack; level < 3; ++level, size /= 8)
        labels.set(networkLevels[level], std::to_string(node / size));
    }
    if (node < poolSize(mix_)) labels.set("ebb.dev/pool", "inference");
    visit(nodeObject(nodeName(node), std::move(labels)));
  }
  for (int i = 0; i < teams * (workloadsPerTeam - 1) * (mix_.choosy || mix_.varied ? gpuTypes : 1); ++i)
    visit(profileObject(i % teams, i / teams % (workloadsPerTeam - 1), i / teams / (workloadsPerTeam - 1),
                        mix_.varied));
  for (const auto& [app, nodes, asleep] : members) {
    for (Object& owner : ownerObjects(app)) visit(std::move(owner));
    for (int i = 0; i < app.replicas; ++i) {
      const bool sleeps = i >= app.replicas - asleep;
      visit(podObject(app, i, nodes[i],
                      sleeps ? k8s::StringMap{{"ebb.dev/inference-state", "sleep"}} : k8s::StringMap{}));
    }
  }
}

}  // namespace ebb::bench
