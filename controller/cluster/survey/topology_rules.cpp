#include "controller/cluster/survey/topology_rules.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "controller/cluster/survey/size_rules.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using namespace optimizer;

/// Adds levels to a snapshot as they are asked for.
class Levels {
 public:
  Levels(const Settings& settings, Survey& survey) : survey_{survey} {
    // Racks in two zones may have the same name, so a listed level divides the one above it.
    std::vector<int> paths(survey.nodes.size());
    for (const std::string& label : settings.topologyLevels) {
      if (!add(label, true, paths)) unknownListed_.push_back(label);
    }
  }

  /// Nothing if no node has the label.
  std::optional<LevelId> of(const std::string& label) {
    if (!byLabel_.contains(label)) {
      std::vector<int> paths(survey_.nodes.size());
      add(label, false, paths);
    }
    return byLabel_[label];
  }

  const std::vector<std::string>& unknownListed() const { return unknownListed_; }

  /// Says of a label that `field` names that no node has it, and which they do have.
  std::string unknown(std::string_view field, const std::string& label) {
    constexpr std::size_t mostLabels = 12;
    if (nodeLabels_.empty()) {
      std::set<std::string_view> all;
      for (const auto& node : survey_.nodes) {
        for (const auto [key, value] : node->meta.labels) all.insert(key);
      }
      nodeLabels_ = {all.begin(), all.end()};
    }
    std::vector<std::string> known;
    const auto mention = [&](std::string_view key) {
      if (!key.empty() && known.size() < mostLabels && std::ranges::count(known, key) == 0)
        known.emplace_back(key);
    };
    for (const Level& level : survey_.snapshot.levels) mention(level.listed ? level.label : "");
    mention(text::closest(label, nodeLabels_));
    for (const std::string_view key : nodeLabels_) mention(looksLikeLevel(key) ? key : "");
    if (known.empty()) std::ranges::for_each(nodeLabels_, mention);
    return fmt::format("{} names {}, a label that no node has; {}", field, text::quote(label),
                       known.empty() ? "they have none" : "they have " + text::join(known, ", "));
  }

 private:
  static bool looksLikeLevel(std::string_view key) {
    constexpr std::string_view words[] = {"topo", "zone", "block", "rack", "clique", "hostname"};
    return std::ranges::any_of(words, [&](std::string_view word) { return key.find(word) != key.npos; });
  }

  /// `paths` numbers the nodes by the levels above, and then by this one too.
  bool add(const std::string& label, bool listed, std::vector<int>& paths) {
    Level level{.label = label, .listed = listed};
    Topology topology;
    struct Branch {
      int path;
      int domain;
    };
    std::map<std::pair<int, std::optional<std::string_view>>, Branch> branches;
    for (std::size_t i = 0; i < paths.size(); ++i) {
      const auto value = survey_.nodes[i]->meta.labels.find(label);
      const auto [entry, added] = branches.try_emplace(
          {paths[i], value},
          Branch{static_cast<int>(branches.size()), value ? topology.domains : Topology::none});
      if (added && value) {
        level.values.emplace_back(*value);
        ++topology.domains;
      }
      paths[i] = entry->second.path;
      topology.domain.add(entry->second.domain);
    }
    std::optional<LevelId>& id = byLabel_[label];
    if (topology.domains == 0) return false;
    level.topology = std::make_shared<const Topology>(std::move(topology));
    id = survey_.snapshot.levels.add(std::move(level));
    return true;
  }

  Survey& survey_;
  std::map<std::string, std::optional<LevelId>> byLabel_;
  std::vector<std::string> unknownListed_;
  std::vector<std::string_view> nodeLabels_;
};

/// Kueue has chosen the domains, and has put them into the pods' node selectors.
bool isPlacedByKueue(const TaskSource& task) {
  return std::ranges::any_of(task.all, [](const PodPointer& pod) {
    return pod->meta.annotations.contains("kueue.x-k8s.io/workload") && !pod->spec->nodeSelector.empty();
  });
}

class TopologyRules {
 public:
  TopologyRules(Levels& levels, Survey& survey, JobId id)
      : levels_{levels},
        snapshot_{survey.snapshot},
        job_{survey.snapshot.jobs[id]},
        source_{survey.jobs[id]} {}

  void apply() {
    if (std::ranges::any_of(source_.tasks, asksForAny)) heedAnnotations();
    if (!job_.gang || job_.tasks.front().max < 2) return;
    for (const std::string& label : levels_.unknownListed())
      addNote(source_, true, "UnknownTopology", levels_.unknown("the setting topologyLevels", label));
  }

 private:
  void heedAnnotations() {
    std::vector<bool> required;
    std::vector<bool> preferred;
    for (std::size_t i = 0; i < job_.tasks.size(); ++i) {
      const TaskSource& task = source_.tasks[i];
      const bool heeded =
          task.userAnnotations.contains("ebb.dev/required-topology") || !isPlacedByKueue(task);
      required.push_back(heeded && require(*task.annotations, job_.tasks[i]));
      preferred.push_back(heeded && prefer(task.annotations->preferredTopology));
    }
    const std::vector<bool>& asked = job_.site.required ? required : preferred;
    if (job_.site.required || job_.site.preferred) {
      for (std::size_t i = 0; i < job_.tasks.size(); ++i) job_.tasks[i].outsideTopology = !asked[i];
    }
  }

  static bool asksForAny(const TaskSource& task) {
    const Annotations& asked = *task.annotations;
    return !asked.requiredTopology.empty() || !asked.preferredTopology.empty() ||
           !asked.sliceTopology.empty() || !asked.unmetDemand.empty();
  }

  void block(const char* reason, std::string why) {
    addNote(source_, true, reason, why);
    job_.blocked = std::move(why);
  }

  /// Whether a domain of `narrow` always lies within one of `wide`.
  bool isWithin(LevelId narrow, LevelId wide) const {
    return narrow == wide ||
           (snapshot_.levels[narrow].listed && snapshot_.levels[wide].listed && narrow > wide);
  }

  void requireLabel(const std::string& label) {
    const std::optional<LevelId> level = levels_.of(label);
    std::optional<LevelId>& required = job_.site.required;
    if (!level) {
      block("UnknownTopology", levels_.unknown("its required topology", label));
    } else if (!required || isWithin(*level, *required)) {
      required = level;
    } else if (!isWithin(*required, *level)) {
      block("UnmetTopology",
            fmt::format(
                "it requires both {} and {}, and the setting topologyLevels does not say which is narrower",
                snapshot_.levels[*required].label, label));
    }
  }

  /// False if the task requires nothing.
  bool require(const Annotations& asked, const Task& task) {
    if (!asked.unmetDemand.empty()) job_.blocked = asked.unmetDemand;
    if (!asked.requiredTopology.empty()) requireLabel(asked.requiredTopology);
    if (asked.sliceTopology.empty()) return !asked.requiredTopology.empty();
    // Slices are honoured where they come to one domain for all.
    const auto slice = levels_.of(asked.sliceTopology);
    const bool implied = slice && job_.site.required && !asked.requiredTopology.empty() &&
                         isWithin(*job_.site.required, *slice);
    if (!slice || implied || asked.sliceSize >= task.max) {
      requireLabel(asked.sliceTopology);
    } else {
      block("UnmetTopology",
            fmt::format("ebb cannot give each slice of its pods a {0} of its own; to keep them "
                        "all in one, set ebb.dev/required-topology: {0}",
                        asked.sliceTopology));
    }
    return true;
  }

  bool prefer(const std::string& label) {
    if (label.empty()) return false;
    const std::optional<LevelId> level = levels_.of(label);
    if (!level) addNote(source_, true, "UnknownTopology", levels_.unknown("its preferred topology", label));
    if (!job_.site.preferred) job_.site.preferred = level;
    return level.has_value();
  }

  Levels& levels_;
  const Snapshot& snapshot_;
  Job& job_;
  JobSource& source_;
};

}  // namespace

void addTopologyRules(const Settings& settings, Survey& survey) {
  Levels levels{settings, survey};
  for (const JobId id : survey.jobs.ids()) TopologyRules{levels, survey, id}.apply();
}

}  // namespace ebb::controller
