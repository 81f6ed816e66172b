#include "cli/fit.h"

#include <map>

namespace ebb::cli {
namespace {

std::multimap<int, void (*)(Command&)>& models() {
  static std::multimap<int, void (*)(Command&)> all;
  return all;
}

void define(Command& ebb) {
  Command fit = ebb.subcommand("fit", "Fit one of ebb's models to a CSV file");
  for (const auto& [position, defineModel] : models()) defineModel(fit);
  fit.examples("ebb fit speed --samples speeds.csv\nebb fit loss --samples losses.csv");
}

const Subcommand fit{60, define};

}  // namespace

FitSubcommand::FitSubcommand(int position, void (*define)(Command&)) { models().emplace(position, define); }

}  // namespace ebb::cli
