#include "sandbox/pod_files.h"

#include <algorithm>
#include <filesystem>

#include "sandbox/trainer.h"
#include "text/file.h"
#include "text/strings.h"

namespace ebb::sandbox {
namespace {

/// A token lasts an hour.
constexpr std::chrono::minutes tokenRenewal{30};

Result<std::string> fieldOf(const Pod& pod, std::string_view path) {
  if (path == "metadata.name") return pod.meta.name;
  if (path == "metadata.namespace") return pod.meta.ns;
  if (path == "metadata.uid") return pod.meta.uid;
  if (path == "spec.nodeName") return pod.node;
  const auto whole = path.substr(0, path.find("['"));
  if (whole != "metadata.labels" && whole != "metadata.annotations") {
    return fail("the sandbox cannot supply the field {}", text::quote(path));
  }
  const auto& map = whole == "metadata.labels" ? pod.meta.labels : pod.meta.annotations;
  if (whole != path) {
    return std::string{map.find(path.substr(whole.size() + 2, path.size() - whole.size() - 4)).value_or("")};
  }
  std::vector<std::string> lines;
  for (const auto& [key, value] : map) lines.push_back(fmt::format("{}={}", key, k8s::jsonString(value)));
  return text::join(lines, "\n");
}

Result<> makeFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) return fail("cannot create {}: {}", path, error.message());
  return {};
}

Result<> replaceFile(const std::string& path, std::string_view content) {
  if (auto made = makeFolder(path.substr(0, path.rfind('/'))); !made) return made;
  if (auto written = text::writeFile(path + ".new", content); !written) return written;
  std::error_code error;
  std::filesystem::rename(path + ".new", path, error);
  if (error) return fail("cannot replace {}: {}", path, error.message());
  return {};
}

}  // namespace

std::string expandReferences(std::string_view text, const Variables& variables) {
  std::string expanded;
  while (!text.empty()) {
    std::size_t length = 1;
    if (text.starts_with("$$")) {
      length = 2;
      expanded += '$';
    } else if (const auto end = text.find(')'); text.starts_with("$(") && end != std::string_view::npos) {
      length = end + 1;
      const auto found = variables.find(std::string{text.substr(2, end - 2)});
      expanded += found == variables.end() ? text.substr(0, length) : std::string_view{found->second};
    } else {
      expanded += text.front();
    }
    text.remove_prefix(length);
  }
  return expanded;
}

Result<Variables> variablesOf(const Pod& pod, k8s::JsonView container) {
  if (container["envFrom"]) return fail("the sandbox cannot supply envFrom");
  Variables variables;
  for (const auto variable : container["env"].items()) {
    const std::string name = variable["name"].string();
    const auto source = variable["valueFrom"];
    if (source && !source["fieldRef"]) return fail("the sandbox cannot supply the variable {}", name);
    const Result<std::string> value = source ? fieldOf(pod, source["fieldRef"]["fieldPath"].text())
                                             : expandReferences(variable["value"].text(), variables);
    if (!value) return failure(value);
    variables[name] = *value;
  }
  return variables;
}

Result<std::string> PodVolumes::prepare(const Pod& pod, k8s::JsonView volume) {
  const auto claim = volume["persistentVolumeClaim"];
  const std::string folder =
      workspace_.path(claim ? fmt::format("claims/{}/{}", pod.meta.ns, claim["claimName"].text())
                            : fmt::format("volumes/{}/{}", pod.meta.uid, volume["name"].text()));
  std::vector<k8s::JsonView> sources = volume["projected"]["sources"].items();
  if (!claim && !volume["emptyDir"] && !volume["projected"]) sources.push_back(volume);
  for (const auto source : sources) {
    if (const auto token = source["serviceAccountToken"]) {
      audiences_[folder + "/" + token["path"].string()] = token["audience"].string();
    } else if (!source["downwardAPI"]) {
      return fail("the sandbox cannot mount the volume {}", volume["name"].text());
    }
    for (const auto item : source["downwardAPI"]["items"].items())
      fields_[folder + "/" + item["path"].string()] = item["fieldRef"]["fieldPath"].string();
  }
  if (const auto made = makeFolder(folder); !made) return failure(made);
  return folder;
}

Result<std::vector<PodVolumes::Mount>> PodVolumes::mount(const Pod& pod, k8s::JsonView spec,
                                                         k8s::JsonView container) {
  const auto volumes = spec["volumes"].items();
  std::vector<Mount> mounts;
  for (const auto wanted : container["volumeMounts"].items()) {
    const auto name = wanted["name"].text();
    if (name.starts_with("kube-api-access-")) continue;
    const auto volume = std::ranges::find(volumes, name, [](k8s::JsonView v) { return v["name"].text(); });
    if (volume == volumes.end() || wanted["subPath"] || wanted["subPathExpr"])
      return fail("the sandbox cannot mount the volume {}", name);
    const auto folder = prepare(pod, *volume);
    if (!folder) return failure(folder);
    mounts.push_back({*folder, wanted["mountPath"].string(), wanted["readOnly"].boolean()});
  }
  if (const auto filled = refresh(pod, Clock::now()); !filled) return failure(filled);
  return mounts;
}

Result<> PodVolumes::refresh(const Pod& pod, Clock::time_point now) {
  if (pod.meta.resourceVersion != writtenVersion_) {
    for (const auto& [file, field] : fields_) {
      const auto content = fieldOf(pod, field);
      if (!content) return failure(content);
      if (auto replaced = replaceFile(file, *content); !replaced) return replaced;
    }
    writtenVersion_ = pod.meta.resourceVersion;
  }
  if (now < renewal_) return {};
  renewal_ = now + tokenRenewal;
  for (const auto& [file, audience] : audiences_) {
    const auto token = projectedToken(client_, pod.meta, audience);
    if (!token) return fail("cannot get a token: {}", token.error().message);
    if (auto replaced = replaceFile(file, *token); !replaced) return replaced;
  }
  return {};
}

}  // namespace ebb::sandbox
