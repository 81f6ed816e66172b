#include <memory>

#include <nlohmann/json.hpp>

#include "cli/output.h"

namespace ebb::cli {
namespace {

void define(Command& ebb) {
  const auto format = std::make_shared<Format>(Format::table);
  Command command = ebb.subcommand("version", "Print the version");
  addOutputOption(command, *format);
  command.examples("ebb version\nebb version -o json").action([format] {
    if (*format == Format::table) {
      fmt::print("ebb {}\n", EBB_VERSION);
    } else {
      printDocument({{"version", EBB_VERSION}}, *format);
    }
    return Exit::done;
  });
}

const Subcommand version{100, define};

}  // namespace
}  // namespace ebb::cli
