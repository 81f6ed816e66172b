#include <cstdio>
#include <exception>

#include "cli/command.h"

int main(int argc, char** argv) {
  using namespace ebb::cli;
  try {
    const Exit code = runCommandLine(argc, argv);
    if (std::fflush(stdout) != 0)
      return static_cast<int>(complain(Exit::failed, {"cannot write the output"}));
    return static_cast<int>(code);
  } catch (const std::exception& error) {
    return static_cast<int>(complain(Exit::failed, {error.what()}));
  }
}
