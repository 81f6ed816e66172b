#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "test/simulator/toy_trace.h"
#include "test/support/shell.h"
#include "text/file.h"

using namespace ebb::simulator;
using Catch::Contains;
using ebb::test::runEbb;

namespace {

/// The toy on two types. A sample takes 0.04 s on "old", which fits 50 at once, and 0.01 s on "new".
struct MixedFiles : ebb::test::ToyFiles {
  MixedFiles(std::string_view jobs, std::string_view nodes) : ToyFiles{jobs} {
    folder.write("cluster.csv", fmt::format("gpu_type,nodes,gpus_per_node\n{}", nodes));
    writeTimes("old", "1,10,0.4,0\n1,50,2,0\n11,10,0.4,0\n11,50,2,0\n");
    writeTimes("new", "1,10,0.1,0\n1,100,1,0\n11,10,0.1,0\n11,100,1,0\n");
  }

  void writeTimes(std::string_view type, std::string_view rows) const {
    folder.write(fmt::format("profiles/{}/toy/placements.csv", type),
                 fmt::format("placement,local_bsz,step_time,sync_time\n{}", rows));
  }

  Outcome run(std::string_view policy, Settings settings = {.execution = Execution::instant}) const {
    settings.cluster = readCluster(folder.path("cluster.csv")).value();
    const Trace trace = readTrace({.workload = folder.path("jobs.csv"),
                                   .profiles = folder.path("profiles"),
                                   .gpuTypes = settings.cluster.types})
                            .value();
    return simulate(trace, settings, findPolicy(policy).value()).value();
  }

  /// Of the first job, less the first round and its start.
  double trainingSeconds() const { return run("fifo").jobs.begin()->completionTime().count() - 90; }

  ebb::test::Outcome command(std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), {"simulate", "--workload", folder.path("jobs.csv"), "--profiles",
                                 folder.path("profiles"), "--cluster", folder.path("cluster.csv")});
    return runEbb(flags);
  }
};

}  // namespace

TEST_CASE("a job runs at the pace of its type of GPU, and of the slowest if it spans several") {
  CHECK(MixedFiles{"a,0,toy,1,100", "new,1,1"}.trainingSeconds() == Approx(1000));
  CHECK(MixedFiles{"a,0,toy,1,100", "OLD,1,1"}.trainingSeconds() == Approx(4000));
  CHECK(MixedFiles{"a,0,toy,2,100", "new,2,1"}.trainingSeconds() == Approx(500));
  const MixedFiles both{"a,0,toy,2,100", "new,1,1\nold,1,1"};
  CHECK(both.trainingSeconds() == Approx(2000));
  CHECK(both.run("fifo").jobs.begin()->stints.back().gpuType == "new+old");
}

TEST_CASE("no placement takes a larger local batch than was measured on it") {
  const MixedFiles files{"a,0,toy,2,100", "new,2,1"};
  files.writeTimes("new", "1,10,1,0\n1,100,1,0\n11,10,1,0\n");
  CHECK(files.trainingSeconds() == Approx(5000));
}

TEST_CASE("an application's slowdown multiplies its step times") {
  const MixedFiles files{"a,0,toy,1,100", "new,1,1"};
  files.folder.write("profiles/applications.csv", "application,slowdown\ntoy,1.8\n");
  CHECK(files.trainingSeconds() == Approx(1800));
}

TEST_CASE("validation files may be in a type's folder") {
  const MixedFiles files{"a,0,own,1,100", "new,1,1\nold,1,1"};
  for (const std::string file :
       {"new/own/placements.csv", "old/own/placements.csv", "old/own/validation-100.csv"}) {
    const std::string from = "profiles/toy/" + file.substr(file.rfind('/') + 1);
    files.folder.write("profiles/" + file, ebb::text::readFile(files.folder.path(from)).value());
  }
  CHECK(files.trainingSeconds() == Approx(1000));
}

TEST_CASE("a job leaves slow GPUs for fast ones on which its workload has run, once they are free") {
  const MixedFiles files{"a,0,toy,1,100\nb,0,toy,1,100", "new,1,1\nold,1,1"};
  Settings settings{.execution = GENERATE(Execution::instant, Execution::actions),
                    .oracle = GENERATE(false, true)};
  const auto last = [&] {
    return std::ranges::max(files.run("ebb", settings).jobs, {}, &JobOutcome::finished);
  };
  const JobOutcome moved = last();
  REQUIRE(moved.stints.size() == 2);
  CHECK(moved.stints.front().gpuType == "old");
  CHECK(moved.stints.back().gpuType == "new");
  // A quarter is done when the other job ends, and the move costs a restart.
  CHECK(moved.completionTime().count() == Approx(1030 + 30 + 750).margin(100));
  settings.blindToTypes = true;
  CHECK(last().completionTime().count() > 4000);
}

TEST_CASE("every policy runs on the example's mixed cluster, and ebb gains by telling its types apart") {
  const auto figures = [](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {"simulate", "-o", "json", "--cluster",
                                 ebb::test::sourcePath("simulator/data/example/cluster.csv")});
    return nlohmann::json::parse(runEbb(flags).out);
  };
  const auto all = figures({});
  CHECK(all.at("policies").size() == 6);
  CHECK(all.at("meanJctSeconds") < figures({"--policy", "ebb", "--blind-to-types"}).at("meanJctSeconds"));
}

TEST_CASE("a bad cluster file, or one that the profiles do not cover, is named in one line") {
  const auto [nodes, message] = GENERATE(table<std::string, std::string>({
      {"", "cluster.csv: no nodes under the header"},
      {",1,4", "row 2: gpu_type"},
      {"new,0,4", "row 2: nodes is \"0\""},
      {"new,1,2.5", "row 2: gpus_per_node is \"2.5\""},
      {"new,9000,1\nold,9000,1", "row 3: more than the limit of 10000 nodes"},
      {"h100,1,4", "no profiles for the type \"h100\" of --cluster; it has those of new, old, rare"},
      {"rare,1,4", "rare/toy: no placements.csv; toy needs a profile on every type"},
  }));
  const MixedFiles files{"a,0,toy,1,100", nodes};
  files.folder.write("profiles/rare/other/placements.csv", "");
  const auto result = files.command();
  CHECK(result.exitCode == 2);
  CHECK_THAT(result.err, Contains(message));
  CHECK(std::ranges::count(result.err, '\n') == 1);
}

TEST_CASE("flags that contradict --cluster, or need it, are refused") {
  CHECK_THAT(MixedFiles("a,0,toy,1,100", "new,1,1").command({"--nodes", "2"}).err,
             Contains("leave out --nodes"));
  CHECK_THAT(runEbb({"simulate", "--blind-to-types"}).err, Contains("needs --cluster"));
}
