#include <catch2/catch.hpp>

#include "k8s/dra/cel.h"

using namespace ebb::k8s;
using Catch::Contains;

namespace {

/// "true", "false", or the error. `gpu` stands for the driver's attributes.
std::string verdict(const std::string& expression) {
  const SliceDevice device{.name = "gpu-0",
                           .attributes = {{"type", "sgpu"},
                                          {"productName", "sNVIDIA H100 80GB"},
                                          {"index", "i3"},
                                          {"healthy", "b1"},
                                          {"cudaComputeCapability", "v9.0.0"},
                                          {"resource.kubernetes.io/pcieRoot", "spci0"}},
                           .capacity = {{"memory", "80Gi"}}};
  const auto answer =
      cel::parse("cel.bind(gpu, device.attributes['gpu.nvidia.com'], " + expression + "\n)")
          .and_then([&](const auto& parsed) { return cel::selects(parsed, "gpu.nvidia.com", device); });
  return !answer ? answer.error().message : *answer ? "true" : "false";
}

std::string repeated(const std::string& text, int times) {
  return times == 0 ? "" : text + repeated(text, times - 1);
}

}  // namespace

TEST_CASE("a selector reads attributes and capacities as Kubernetes does") {
  const std::string holds = GENERATE(
      "device.driver == \"gpu.nvidia.com\" && gpu.type == 'gpu' // a comment",
      "gpu.productName.lowerAscii().matches('^.*h100.*$')", R"(gpu.productName.matches(r'H\d+ '))",
      "gpu.productName.startsWith('NV') && gpu.productName.endsWith('GB') && "
      "gpu.productName.contains('H100')",
      "device.capacity['gpu.nvidia.com'].memory.isGreaterThan(quantity('80G'))",
      "device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('81920Mi')) == 0",
      "gpu.cudaComputeCapability.isLessThan(semver('10.0.0')) && gpu.cudaComputeCapability.major() >= 9",
      "semver('1.0.0-rc.9').isLessThan(semver('1.0.0-rc.10')) && "
      "semver('1.0.0-rc').isLessThan(semver('1.0.0'))",
      "gpu.index in [1, 3] && !(gpu.index in []) && 'index' in gpu",
      "gpu.index % 2 == 1 && -gpu.index + 2 * 2 > 0", "gpu.healthy ? gpu.index <= 3 : gpu.missing",
      "gpu.index != '3'", "has(gpu.type) && !has(gpu.profile)",
      "gpu.?profile.orValue('none') == 'none' && gpu.?type.hasValue()",
      "device.attributes['resource.kubernetes.io'].pcieRoot == 'pci0' && !has(gpu.pcieRoot)",
      "!has(device.attributes['other.example.com'].type)", "gpu.missing == 1 || true",
      "!(gpu.missing == 1 && false)");
  INFO(holds);
  CHECK(verdict(holds) == "true");
  CHECK(verdict("!(" + holds + "\n)") == "false");
}

TEST_CASE("what a selector cannot be judged by is named, and is neither true nor false") {
  CHECK(verdict("gpu.profile == '1g.10gb'") ==
        R"(reads the attribute "gpu.nvidia.com/profile", which is missing)");
  CHECK_THAT(verdict("gpu.missing || false"), Contains("is missing"));
  CHECK(verdict("true || [1].exists(x, x == 1)") == "uses exists(), which ebb does not implement");
  CHECK_THAT(verdict("gpu.index > 2.5"), Contains("a number with a point"));
  CHECK_THAT(verdict("gpu.type.matches(gpu.type)"), Contains("not a literal"));
  CHECK_THAT(verdict("gpu.type.matches('(')"), Contains("not valid"));
  CHECK_THAT(verdict("gpu.type + 's' == 'gpus'"), Contains(R"(applies "+" to a string and a string)"));
  CHECK_THAT(verdict("gpu.cudaComputeCapability == '9.0.0'"), Contains("a version and a string"));
  CHECK_THAT(verdict("device.allowMultipleAllocations"), Contains("allowMultipleAllocations"));
  CHECK_THAT(verdict("1 / (gpu.index - 3) == 0"), Contains("divides by zero"));
  CHECK_THAT(verdict("9223372036854775807 + gpu.index > 0"), Contains("overflows"));
  CHECK(verdict("gpu.type") == "gives a string, and not a bool");
  CHECK_THAT(verdict("gpu.type = 'gpu'"), Contains("cannot be read at"));
}

TEST_CASE("a selector is limited in length, nesting and cost") {
  CHECK_THAT(verdict("'" + std::string(11'000, 'a') + "' == ''"), Contains("longer than"));
  CHECK_THAT(verdict(repeated("(", 40) + "true" + repeated(")", 40)), Contains("nested more than"));
  CHECK_THAT(verdict(repeated("!", 4000) + "true"), Contains("nested more than"));
  CHECK(verdict(repeated("false || ", 200) + "true") == "true");
  CHECK_THAT(verdict(repeated("false || ", 1000) + "true"), Contains("chains more than"));
  CHECK_THAT(verdict("cel.bind(s, '" + std::string(5000, 'a') + "', [" + repeated("s, ", 100) +
                     "].size() > 0) || true"),
             Contains("costs more than"));
}
