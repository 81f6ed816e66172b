#pragma once

#include "test/fixture/curves.h"

namespace ebb::test {

using Words = std::vector<std::string>;

/// What a user might put in a name to clear a terminal, or to add a line to a log.
constexpr auto forgery = "x\033[2J\nforged";

/// The output of a command that must succeed with nothing to warn of.
inline std::string printed(const Words& words, std::string_view input = "") {
  const Outcome outcome = runEbb(words, input);
  CHECK(outcome.err == "");
  REQUIRE(outcome.exitCode == 0);
  return outcome.out;
}

/// The item of a list that has this name, or nothing.
inline k8s::JsonView named(k8s::JsonView list, std::string_view name) {
  for (const k8s::JsonView item : list.items()) {
    if (item["name"].text() == name) return item;
  }
  return {};
}

}  // namespace ebb::test
