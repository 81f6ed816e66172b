#include "sandbox/process_runtime.h"

#include <algorithm>
#include <csignal>
#include <fstream>
#include <set>

#include <ifaddrs.h>
#include <net/if.h>

#include "k8s/resource.h"

namespace ebb::sandbox {
namespace {

constexpr int cannotStart = 128;

Result<> requireOnlyLoopback() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return fail("cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> interfaces{first, freeifaddrs};
  for (const ifaddrs* at = first; at != nullptr; at = at->ifa_next) {
    if ((at->ifa_flags & IFF_UP) != 0 && (at->ifa_flags & IFF_LOOPBACK) == 0) {
      return fail("real processes could listen on {}; run in a network namespace, as scripts/e2e does",
                  at->ifa_name);
    }
  }
  return {};
}

void appendLine(const std::string& file, std::string_view line) {
  std::ofstream{file, std::ios::app} << line << '\n';
}

/// 0 while there is none.
int firstChildOf(int process) {
  int child = 0;
  std::ifstream{fmt::format("/proc/{0}/task/{0}/children", process)} >> child;
  return child;
}

/// Stands in for DNS, with one hosts file for each namespace. Lines are appended, so running pods see them.
class Names {
 public:
  Names(const k8s::Client& client, const Workspace& workspace) : client_{client}, workspace_{workspace} {}

  /// Returns the hosts file.
  std::string add(const k8s::ObjectMeta& pod, const std::string& host, const std::string& subdomain) {
    std::string file = workspace_.path("hosts-" + pod.ns);
    if (known_.insert(file).second) appendLine(file, "127.0.0.1 localhost");
    const std::string names =
        published(pod, subdomain)
            ? fmt::format("{0}.{1}.{2}.svc.cluster.local {0}.{1}.{2}.svc {0}.{1}.{2} {0}.{1} {0}", host,
                          subdomain, pod.ns)
            : host;
    if (known_.insert(pod.ns + "/" + names).second)
      appendLine(file, fmt::format("127.1.{}.{} {}", known_.size() / 256, known_.size() % 256, names));
    return file;
  }

 private:
  bool published(const k8s::ObjectMeta& pod, const std::string& subdomain) const {
    if (subdomain.empty()) return false;
    const auto service = client_.get(k8s::Resource{"v1", "Service", "services"}.path(pod.ns, subdomain));
    k8s::JsonParser parser;
    const auto spec = parser.parse(service.value_or("")).value_or(k8s::JsonView{})["spec"];
    const auto selector = spec["selector"].members();
    return spec["clusterIP"].text() == "None" && !selector.empty() &&
           std::ranges::all_of(selector, [&](const auto& label) {
             return pod.labels.find(label.first) == label.second.text();
           });
  }

  const k8s::Client& client_;
  const Workspace& workspace_;
  std::set<std::string> known_;
};

/// What the containers of one runtime share.
struct Host {
  const k8s::Client& client;
  const Workspace& workspace;
  std::string bubblewrap;
  HostImage image;
  Names names;
};

class ProcessContainer final : public Container {
 public:
  ProcessContainer(Host& host, const Pod& pod)
      : volumes_{host.client, host.workspace}, log_{logFileOf(host.workspace, pod.meta)} {
    if (const auto started = start(host, pod); !started) appendLine(log_, started.error().message);
  }

  State poll(const Pod& pod, Clock::time_point now) override {
    if (!process_) return {.exitCode = cannotStart};
    if (const auto code = process_->exitCode()) return {.exitCode = code};
    if (const auto refreshed = volumes_.refresh(pod, now); !refreshed)
      appendLine(log_, refreshed.error().message);
    if (signalOwed_) {
      // bubblewrap passes no signal on, and may not have started the program yet.
      int program = firstChildOf(process_->id());
      if (program != 0 && hasInit_) program = firstChildOf(program);
      signalOwed_ = program == 0 || kill(program, SIGTERM) != 0;
    }
    return {};
  }

  void terminate(Clock::time_point) override { signalOwed_ = true; }

 private:
  Result<> start(Host& host, const Pod& pod) {
    k8s::JsonParser parser;
    const auto spec = parser.parse(pod.json).value_or(k8s::JsonView{})["spec"];
    const auto container = spec["containers"].items().at(0);
    if (pod.images.size() != 1 || !container["command"])
      return fail("the sandbox runs only pods with one container and a command");
    const auto variables = variablesOf(pod, container);
    if (!variables) return failure(variables);
    const auto mounts = volumes_.mount(pod, spec, container);
    if (!mounts) return failure(mounts);
    const auto lookups = host.workspace.write("nsswitch-" + pod.meta.uid, "hosts: files\n");
    if (!lookups) return failure(lookups);
    const std::string hostname = spec["hostname"].string(pod.meta.name);
    hasInit_ = spec["shareProcessNamespace"].boolean();

    std::vector<std::string> command{host.bubblewrap};
    const auto add = [&](std::initializer_list<std::string> words) { command.insert(command.end(), words); };
    add({"--unshare-user", "--unshare-pid", "--unshare-uts", "--hostname", hostname, "--die-with-parent"});
    if (!hasInit_) add({"--as-pid-1"});
    add({"--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"});
    for (const char* path : {"/usr", "/bin", "/lib", "/lib64", "/sys", "/etc/ld.so.cache", "/etc/passwd"})
      add({"--ro-bind-try", path, path});
    add({"--ro-bind", host.names.add(pod.meta, hostname, spec["subdomain"].string()), "/etc/hosts"});
    add({"--ro-bind", *lookups, "/etc/nsswitch.conf"});
    for (const auto& [path, source] : host.image.files) add({"--ro-bind", source, path});
    for (const auto& mount : *mounts)
      add({mount.readOnly ? "--ro-bind" : "--bind", mount.folder, mount.path});
    add({"--clearenv", "--setenv", "HOSTNAME", hostname, "--setenv", "HOME", "/tmp"});
    for (const auto& layer : {host.image.variables, *variables}) {
      for (const auto& [name, value] : layer) add({"--setenv", name, value});
    }
    add({"--chdir", container["workingDir"].string(host.image.workingFolder), "--"});
    for (const char* part : {"command", "args"}) {
      for (const auto word : container[part].items()) add({expandReferences(word.text(), *variables)});
    }

    auto process = Process::start({.command = command, .logFile = log_});
    if (!process) return failure(process);
    process_ = std::move(*process);
    return {};
  }

  PodVolumes volumes_;
  std::string log_;
  /// Killing it ends the PID namespace, and so also the processes that have left its group.
  std::unique_ptr<Process> process_;
  bool hasInit_ = false;
  bool signalOwed_ = false;
};

}  // namespace

Result<Runtime> processRuntime(const k8s::Client& client, const Workspace& workspace, std::string bubblewrap,
                               HostImage image) {
  if (const auto isolated = requireOnlyLoopback(); !isolated) return failure(isolated);
  const auto host = std::make_shared<Host>(
      Host{client, workspace, std::move(bubblewrap), std::move(image), Names{client, workspace}});
  return Runtime{[host](const Pod& pod, Clock::time_point) -> std::unique_ptr<Container> {
    if (std::ranges::count(pod.images, host->image.name, &Pod::Image::image) == 0) return nullptr;
    return std::make_unique<ProcessContainer>(*host, pod);
  }};
}

std::string logFileOf(const Workspace& workspace, const k8s::ObjectMeta& pod) {
  return workspace.path("pod-log-" + pod.uid);
}

}  // namespace ebb::sandbox
