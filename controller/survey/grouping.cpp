#include "controller/survey/grouping.h"

#include <algorithm>
#include <map>

#include "controller/survey/ownership.h"
#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using optimizer::TaskKind;

/// The group that another project's label or annotation puts a pod in.
std::string_view conventionalGroup(const k8s::ObjectMeta& meta) {
  for (const std::string_view name :
       {meta.labels["scheduling.x-k8s.io/pod-group"], meta.annotations["scheduling.k8s.io/group-name"],
        meta.labels["kueue.x-k8s.io/pod-group-name"], meta.labels["training.kubeflow.org/job-name"]}) {
    if (!name.empty()) return name;
  }
  return "";
}

std::optional<int> conventionalGroupSize(const k8s::ObjectMeta& meta) {
  const auto size = text::parseInteger(meta.annotations["kueue.x-k8s.io/pod-group-total-count"]);
  return size && *size > 0 && *size <= maxReplicas ? std::optional{static_cast<int>(*size)} : std::nullopt;
}

TaskKind kindByLabel(const k8s::ObjectMeta& meta) {
  const std::string type = text::lower(meta.labels["training.kubeflow.org/replica-type"]);
  return type.empty() || type == "worker" ? TaskKind::worker : type == "ps" ? TaskKind::ps : TaskKind::other;
}

class Grouping {
 public:
  Grouping(const ClusterState& state, const Settings& settings) : state_{state}, settings_{settings} {}

  /// An owner has opted in if a template of its own names ebb.
  bool isOurs(const OwnerPart& part) const {
    return settings_.schedules(*part.podTemplate.spec) && part.podTemplate.nodeName.empty();
  }

  void addOwner(const OwnerPointer& owner) {
    if (std::ranges::none_of(owner->parts, [&](const OwnerPart& part) { return isOurs(part); })) return;
    if (const Ownership above = ownerOf(state_, owner->meta); above.owner || above.unseen) return;
    for (int i = 0; i < std::ssize(owner->parts); ++i) {
      const OwnerPart& part = owner->parts[i];
      if (!isOurs(part)) continue;
      const k8s::ObjectMeta& meta = part.podTemplate.meta;
      TaskSource task{
          .owner = owner, .part = i, .userAnnotations = overlay(meta.annotations, owner->meta.annotations)};
      task.annotations = readAnnotations(task.userAnnotations);
      Draft& draft = draftFor(owner->meta.ns, task, meta, owner->resource.kind, owner->meta.name);
      ownerTasks_[{owner.get(), i}] = {&draft, draft.tasks.size()};
      draft.kinds.push_back(part.kind ? *part.kind : task.annotations.task.value_or(kindByLabel(meta)));
      draft.tasks.push_back(std::move(task));
    }
  }

  /// False if the pod is not ebb's to look after.
  bool addPod(const PodPointer& pod) {
    if (!settings_.schedules(*pod->spec)) return false;
    const Ownership ownership = ownerOf(state_, pod->meta);
    if (const auto part = ownership.owner ? ownership.owner->partOf(*pod) : std::nullopt) {
      if (const auto known = ownerTasks_.find({ownership.owner.get(), *part}); known != ownerTasks_.end()) {
        known->second.first->tasks[known->second.second].all.push_back(pod);
        return true;
      }
    }
    addLoosePod(pod, ownership);
    return true;
  }

  std::vector<Draft> finish() {
    std::vector<Draft> drafts;
    drafts.reserve(drafts_.size());
    for (auto& [key, draft] : drafts_) {
      Draft& sorted = drafts.emplace_back(
          Draft{draft.space, draft.name, draft.grouped, draft.groupSize, draft.ownerUnseen});
      for (const TaskKind kind : {TaskKind::worker, TaskKind::ps, TaskKind::other}) {
        for (std::size_t i = 0; i < draft.tasks.size(); ++i) {
          if (draft.kinds[i] != kind) continue;
          sorted.tasks.push_back(std::move(draft.tasks[i]));
          sorted.kinds.push_back(kind);
        }
      }
    }
    return drafts;
  }

 private:
  Draft& draftFor(const std::string& space, const TaskSource& task, const k8s::ObjectMeta& meta,
                  const std::string& kind, const std::string& name) {
    const std::string group{task.annotations.group.empty() ? conventionalGroup(meta)
                                                           : task.annotations.group};
    Draft& draft = drafts_[{space, group.empty() ? name : group, group.empty() ? kind : ""}];
    draft.space = space;
    draft.name = group.empty() ? name : group;
    draft.grouped = !group.empty();
    draft.groupSize = std::max(draft.groupSize, task.annotations.groupSize ? task.annotations.groupSize
                                                                           : conventionalGroupSize(meta));
    return draft;
  }

  /// A bare pod, or one whose controller ebb does not know or may not touch.
  void addLoosePod(const PodPointer& pod, const Ownership& ownership) {
    const k8s::ObjectMeta& meta = pod->meta;
    TaskSource task{.userAnnotations = overlay(meta.annotations, {})};
    task.annotations = readAnnotations(task.userAnnotations);
    const k8s::OwnerReference controller =
        ownership.owner ? k8s::OwnerReference{"", ownership.owner->resource.kind, ownership.owner->meta.name}
                        : meta.controller.value_or(k8s::OwnerReference{"", "Pod", meta.name});
    Draft& draft = draftFor(meta.ns, task, meta, "loose " + controller.kind, controller.name);
    draft.ownerUnseen = draft.ownerUnseen || (ownership.unseen && pod->nodeName.empty());
    const TaskKind kind = task.annotations.task.value_or(kindByLabel(meta));
    for (std::size_t i = 0; i < draft.tasks.size(); ++i) {
      TaskSource& existing = draft.tasks[i];
      if (existing.owner || draft.kinds[i] != kind ||
          existing.all.front()->meta.controller.has_value() != meta.controller.has_value())
        continue;
      existing.all.push_back(pod);
      return;
    }
    task.all = {pod};
    draft.tasks.push_back(std::move(task));
    draft.kinds.push_back(kind);
  }

  const ClusterState& state_;
  const Settings& settings_;
  /// By namespace, name, and the kind of what gave the name.
  std::map<std::tuple<std::string, std::string, std::string>, Draft> drafts_;
  std::map<std::pair<const Owner*, int>, std::pair<Draft*, std::size_t>> ownerTasks_;
};

}  // namespace

std::vector<Draft> draftJobs(const ClusterState& state, const Settings& settings,
                             std::vector<PodPointer>& foreign) {
  Grouping grouping{state, settings};
  for (const auto& [kind, store] : state.owners) {
    for (const auto& [key, owner] : store.all()) grouping.addOwner(owner);
  }
  for (const auto& [key, pod] : state.pods.all()) {
    if (!grouping.addPod(pod) && !pod->nodeName.empty() && !pod->finished()) foreign.push_back(pod);
  }
  return grouping.finish();
}

std::string derivedWorkload(const k8s::PodSpec& spec) {
  std::string_view image = spec.image;
  image = image.substr(0, image.find('@'));
  image = image.substr(0, image.find(':', image.rfind('/') + 1));
  // FNV-1a, since the name is stored and must not depend on a library's hash.
  std::uint32_t hash = 2'166'136'261U;
  const auto mix = [&](std::string_view word) {
    for (const char c : word) hash = (hash ^ static_cast<unsigned char>(c)) * 16'777'619U;
    hash = (hash ^ ' ') * 16'777'619U;
  };
  mix(image);
  for (const auto* words : {&spec.command, &spec.args}) {
    for (std::string_view rest : *words) {
      while (!rest.empty()) {
        const std::string_view word = rest.substr(0, rest.find_first_of(" =\t\n"));
        if (!word.empty() && !text::parseNumber(word)) mix(word);
        rest.remove_prefix(std::min(word.size() + 1, rest.size()));
      }
    }
  }
  const std::string_view base = image.substr(image.rfind('/') + 1, 40);
  return fmt::format("{}-{:08x}", base.empty() ? "job" : base, hash);
}

}  // namespace ebb::controller
