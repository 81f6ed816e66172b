#include "controller/workloads/launcher.h"

#include <algorithm>

#include <fmt/core.h>

#include "controller/workloads/annotations.h"
#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

constexpr std::string_view ebbrun = "ebbrun";
constexpr std::string_view ebbModule = "-m ebb";
constexpr std::string_view discovery = "discover_hosts";
constexpr std::string_view index = "$JOB_COMPLETION_INDEX";
constexpr std::string_view rankFromIndex = "RANK=$JOB_COMPLETION_INDEX";

/// In lower case, with underscores for hyphens and none in front.
constexpr std::string_view sizeNames[] = {"nnodes",       "pet_nnodes", "num_nodes",      "trainer.num_nodes",
                                          "num_machines", "world_size", "dist_world_size"};

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool namesSize(std::string_view word) {
  if (word == "-np") return true;
  if (word.size() > 32) return false;
  std::string name = text::lower(word.substr(std::min(word.find_first_not_of('-'), word.size())));
  std::ranges::replace(name, '-', '_');
  return std::ranges::count(sizeNames, name) > 0;
}

/// The command, the arguments and the variables, cut as a shell would and at each equals sign.
std::vector<std::string_view> wordsOf(const k8s::PodSpec& spec) {
  std::vector<std::string_view> words;
  const auto cut = [&](std::string_view rest) {
    while (!rest.empty()) {
      const std::string_view word = rest.substr(0, rest.find_first_of(" =\t\n\"';\\"));
      if (!word.empty()) words.push_back(word);
      rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    }
  };
  for (const auto* list : {&spec.command, &spec.args}) std::ranges::for_each(*list, cut);
  for (const auto& [name, value] : spec.sizeVariables) {
    if (!value.empty()) words.insert(words.end(), {name, value});
  }
  return words;
}

/// A count or a range as it is written, with "N" for a number that is not known until the pod runs.
std::string sizeIn(std::string_view value, const k8s::StringMap& variables) {
  const std::size_t name = value.find_first_not_of("$({");
  if (value.starts_with('$') && name != std::string_view::npos) {
    const std::string_view variable = value.substr(name, value.find_last_not_of(")}") + 1 - name);
    if (!variables[variable].empty()) value = variables[variable];
  }
  const auto number = [](std::string_view end) {
    const std::int64_t count = text::parseInteger(end).value_or(0);
    return count > 0 && count <= maxReplicas ? std::to_string(count) : "N";
  };
  const auto ends = text::split(value, ':');
  // "${NODES:-4}" is no range.
  if (ends.size() != 2 || ends.back().starts_with('-')) return number(value);
  return number(ends.front()) + ':' + number(ends.back());
}

}  // namespace

std::vector<std::string> launcherWords(const k8s::PodSpec& spec) {
  constexpr std::size_t most = 16;
  const std::vector<std::string_view> words = wordsOf(spec);
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < words.size() && kept.size() < most; ++i) {
    const std::string_view word = words[i];
    const std::string_view before = i > 0 ? words[i - 1] : "";
    std::string found;
    if (word.substr(word.rfind('/') + 1) == ebbrun) {
      found = ebbrun;
    } else if (before == "-m" && word == "ebb") {
      found = ebbModule;
    } else if (has(word, discovery) || word == "--host-discovery-script") {
      found = discovery;
    } else if (has(word, index.substr(1))) {
      found = has(text::lower(before), "rank") ? rankFromIndex : index;
    } else if (namesSize(before) && !word.starts_with('-')) {
      found = fmt::format("{}={}", before, sizeIn(word, spec.sizeVariables));
    }
    if (!found.empty() && std::ranges::count(kept, found) == 0) kept.push_back(std::move(found));
  }
  return kept;
}

Launcher Launcher::of(const k8s::PodSpec& spec) {
  Launcher launcher;
  bool hasPeers = false;
  for (const std::string& word : launcherWords(spec)) {
    const auto ends = text::split(std::string_view{word}.substr(word.find('=') + 1), ':');
    const auto known = [](std::string_view end) -> std::optional<int> { return text::parseInteger(end); };
    if (word == ebbrun || word == ebbModule || word == discovery) {
      launcher.ebbs = launcher.ebbs || word != discovery;
      launcher.runsEbbrun = launcher.runsEbbrun || word == ebbrun;
      launcher.regroups = true;
    } else if (word == index || word == rankFromIndex) {
      launcher.readsIndex = true;
      hasPeers = hasPeers || word == rankFromIndex;
    } else if (ends.size() == 2 && (ends.front() != ends.back() || !known(ends.front()))) {
      launcher.regroups = true;
      launcher.leastNodes = known(ends.front());
      launcher.mostNodes = known(ends.back());
    } else {
      if (launcher.fixedSize.empty()) launcher.fixedSize = word;
      hasPeers = hasPeers || ends.front() != "1";
    }
  }
  launcher.sweep = launcher.readsIndex && !launcher.regroups && !hasPeers;
  return launcher;
}

std::string Launcher::objection() const {
  if (regroups) return "";
  if (!fixedSize.empty() && !sweep) return fmt::format("a fixed world size ({})", fixedSize);
  return readsIndex ? "JOB_COMPLETION_INDEX and no elastic launcher, so each index may be work of its own"
                    : "";
}

}  // namespace ebb::controller
