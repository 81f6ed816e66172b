#include "controller/release.h"

#include <nlohmann/json.hpp>

#include "cli/cluster_flags.h"
#include "cli/output.h"
#include "text/table.h"

namespace ebb::cli {
namespace {

using controller::Released;

struct Options {
  ClusterFlags cluster;
  std::string space;
  bool dryRun = false;
  Format format = Format::table;
};

void print(const std::vector<Released>& all, Format format) {
  auto json = nlohmann::ordered_json::array();
  std::vector<text::Row> rows{{"NAMESPACE", "KIND", "NAME", "REPLICAS", "NOTE"}};
  for (const Released& one : all) {
    if (!one.error.empty()) continue;
    const std::string note = one.keptBecause.empty() ? "" : "count kept: " + one.keptBecause;
    json.push_back({{"namespace", one.space},
                    {"kind", one.kind},
                    {"name", one.name},
                    {"from", one.from},
                    {"to", one.to},
                    {"resumed", one.resumed},
                    {"note", note}});
    rows.push_back({one.space, one.kind, one.name,
                    one.from == one.to ? std::to_string(one.to) : fmt::format("{} -> {}", one.from, one.to),
                    (one.resumed ? "resumed " : "") + note});
  }
  if (format != Format::table) {
    printDocument({{"released", json}}, format);
  } else if (all.empty()) {
    fmt::print(stderr, "Nothing to release.\n");
  } else if (rows.size() > 1) {
    fmt::print("{}", text::formatTable(rows));
  }
}

Exit release(const Options& options) {
  auto settings = options.cluster.settings();
  if (!settings) return complain(Exit::badInput, settings.error());
  settings->dryRun = options.dryRun;
  const auto client = options.cluster.client();
  if (!client) return complain(Exit::badInput, client.error());
  const auto released = controller::release(**client, *settings, options.space);
  if (!released) return complain(Exit::failed, released.error());
  print(*released, options.format);
  Exit exit = Exit::done;
  for (const Released& one : *released) {
    if (!one.error.empty())
      exit = complain(Exit::failed,
                      {fmt::format("cannot release {} {}/{}: {}", one.kind, one.space, one.name, one.error)});
  }
  return exit;
}

void define(Command& ebb) {
  const auto options = std::make_shared<Options>();
  Command command = ebb.subcommand("release", "Hand workloads back as their users declared them");
  command.option("-n,--namespace", "NAME", options->space, "Only this namespace, and not all")
      .flag("--dry-run", options->dryRun, "Show what would change");
  addOutputOption(command, options->format);
  options->cluster.addTo(command);
  command
      .examples(R"(
    # Stop the scheduler first, or it sizes the jobs again
    ebb release

    ebb release -n team-a --dry-run)")
      .action([options] { return release(*options); });
}

const Subcommand subcommand{80, define};

}  // namespace
}  // namespace ebb::cli
