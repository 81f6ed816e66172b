#include "sandbox/prometheus.h"

#include "sandbox/programs.h"
#include "text/file.h"
#include "text/strings.h"

namespace ebb::sandbox {

Prometheus::Prometheus(const Workspace& workspace, PrometheusOptions options)
    : options_{std::move(options)}, stem_{workspace.uniquePath("prometheus")} {}

std::string Prometheus::url() const {
  return (options_.certFile.empty() ? "http://" : "https://") + port_.address();
}

std::string Prometheus::urlWithLogin() const {
  std::string full = url();
  return options_.login.empty() ? full : full.insert(full.find("//") + 2, options_.login + '@');
}

Result<> Prometheus::start() {
  kill();
  const auto program = findProgram("prometheus");
  if (!program) return failure(program);
  const std::string config = fmt::format(
      "global: {{scrape_interval: {}ms}}\n"
      "scrape_configs: [{{job_name: sandbox, honor_labels: true, static_configs: [{{targets: ['{}']}}]}}, "
      "{}]\n",
      options_.interval.count(), options_.target, text::join(options_.jobs, ", "));
  std::vector<std::string> guards;
  if (!options_.certFile.empty()) {
    guards.push_back(fmt::format("tls_server_config: {{cert_file: '{}', key_file: '{}'}}", options_.certFile,
                                 options_.keyFile));
  }
  if (!options_.login.empty()) {
    guards.push_back(fmt::format("basic_auth_users: {{{}: '{}'}}", text::split(options_.login, ':').front(),
                                 options_.passwordHash));
  }
  const std::string web = '{' + text::join(guards, ", ") + "}\n";
  auto started = text::writeFile(stem_ + ".yaml", config)
                     .and_then([&] { return text::writeFile(stem_ + "-web.yaml", web); })
                     .and_then([&] {
                       return Process::start({.command = {*program, "--config.file=" + stem_ + ".yaml",
                                                          "--web.config.file=" + stem_ + "-web.yaml",
                                                          "--storage.tsdb.path=" + stem_ + "-data",
                                                          "--web.listen-address=" + port_.address()},
                                              .logFile = stem_ + ".log"});
                     });
  if (!started) return failure(started);
  process_ = std::move(*started);
  const auto scraped = [&] {
    return fetch({.url = urlWithLogin() + "/api/v1/targets", .caFile = options_.certFile})
               .body.find(R"("health":"up")") != std::string::npos;
  };
  if (waitUntil([&] { return process_->exitCode() || scraped(); }) && !process_->exitCode()) return {};
  return fail("Prometheus did not start. Its log ends:\n{}", tailOf(stem_ + ".log"));
}

}  // namespace ebb::sandbox
