#include <catch2/catch.hpp>

#include "k8s/json.h"
#include "test/support/paths.h"
#include "test/support/shell.h"

namespace ebb::test {
namespace {

using Catch::Contains;

constexpr auto speeds =
    "workers,batch_size,samples_per_second\n1,256,410.5\n2,256,760\n4,256,1290.25\n8,256,1850\n";

Outcome fit(const std::string& model, std::string_view samples,
            std::vector<std::string> flags = {"-o", "json"}) {
  flags.insert(flags.begin(), {"fit", model, "--samples", "-"});
  return runEbb(flags, samples);
}

TEST_CASE("fit speed predicts the rows of another file with each parameter-server model") {
  const bool async = GENERATE(false, true);
  const auto speed = [&](double w, double p) {
    return async ? 64 * w / (0.5 + 0.1 * w / p + 0.01 * w + 0.02 * p)
                 : 64 / (0.02 * 64 / w + 0.1 + 0.05 * w / p + 0.01 * w + 0.02 * p);
  };
  std::string samples = "workers,ps,batch_size,samples_per_second\n3,3,64,0\n";
  for (const int w : {1, 2, 8}) {
    for (const int p : {1, 2, 8}) samples += fmt::format("{},{},64,{}\n", w, p, speed(w, p));
  }
  const ScratchFolder folder;
  std::vector<std::string> flags{"-o", "json", "--at", folder.write("at.csv", "ps,workers\n3,12\n")};
  if (async) flags.emplace_back("--sync-mode=ps-async");
  const Outcome outcome = fit("speed", samples, flags);
  CHECK_THAT(outcome.err, Contains("skipped 1 failed run"));
  k8s::JsonParser parser;
  const k8s::JsonView result = parser.parse(outcome.out).value();
  CHECK(result["model"].text() == (async ? "ps-async" : "ps-sync"));
  CHECK(*result["coefficients"]["b"].number() == Approx(0.1).epsilon(0.02));
  const k8s::JsonView prediction = result["predictions"].items().at(0);
  CHECK(prediction["workers"].integer() == 12);
  CHECK(*prediction["samplesPerSecond"].number() == Approx(speed(12, 3)).epsilon(0.01));
}

TEST_CASE("fit speed gives the same result for a file as a spreadsheet saves it") {
  const Outcome clean = fit("speed", speeds);
  REQUIRE(clean.exitCode == 0);
  CHECK(
      fit("speed",
          "\xEF\xBB\xBFScaling runs\r\n\r\nNote;\"Samples per second\";WORKERS;Batch Size\r\nx;1850;8;256\r\n"
          "\"a;b\";410,5;1;256\r\n;;;\r\n;760;2;256\r\n;1290,25;4;256\r\n")
          .out == clean.out);
}

TEST_CASE("fit loss gives the coefficients and the convergence epoch") {
  std::string samples = "epoch,loss\n";
  for (int x = 1; x <= 9; ++x) samples += fmt::format("{},{}\n", x, 1 / (0.2 * x + 0.5) + 0.1);
  k8s::JsonParser parser;
  const k8s::JsonView result = parser.parse(fit("loss", samples).out).value();
  CHECK(*result["coefficients"]["a"].number() == Approx(0.2).epsilon(0.001));
  CHECK(result["convergenceEpoch"].integer() == 35);
  CHECK_THAT(fit("loss", samples, {"--max-epochs", "20"}).out, Contains("Reaches the limit at epoch 20"));
}

TEST_CASE("a table comes with a plot, even of one run or a flat loss") {
  for (const Outcome& outcome :
       {fit("speed", speeds, {}), fit("speed", "workers,batch_size,samples_per_second\n2,8,100\n", {}),
        fit("loss", "epoch,loss\n0,0\n1,0\n2,0\n", {})}) {
    CHECK(outcome.exitCode == 0);
    CHECK_THAT(outcome.out, Contains("o measured") && Contains("|o") && !Contains("nan"));
  }
}

TEST_CASE("a bad file is refused with its row and the cause") {
  const auto [model, samples, cause] = GENERATE(table<std::string, std::string, std::string>(
      {{"speed", std::string{speeds} + "0,256,5\n", "row 6: workers"},
       {"speed", std::string{speeds} + "3,256,-5\n", "row 6: samples_per_second"},
       {"speed", "workers,ps,batch_size,samples_per_second\n1,1,8,5\n2,0,8,9\n", "row 3: ps"},
       {"speed", "workers,batch_size,samples_per_second\n1,8,0\n", "no row has a samples_per_second above 0"},
       {"speed", "workers,batch_size\n1,8\n", "samples_per_second"},
       {"loss", "epoch,loss\n1,3\n2,NaN\n3,1\n", "row 3: loss"},
       {"loss", "epoch,loss\n1,3\n1,2\n2,1\n", "3 or more different epochs"}}));
  const Outcome outcome = fit(model, samples);
  CHECK(outcome.exitCode == 2);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, Contains(cause));
}

}  // namespace
}  // namespace ebb::test
