#include "test/support/shell.h"

#include <cstdlib>
#include <fstream>
#include <iterator>

#include <sys/wait.h>

#include "test/support/paths.h"

namespace ebb::test {
namespace {

std::string shellWord(const std::string& word) {
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string{"'\\''"} : std::string{c};
  return quoted + "' ";
}

std::string bytesOf(const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  return {std::istreambuf_iterator<char>{file}, {}};
}

}  // namespace

Outcome run(const std::vector<std::string>& command, std::string_view input) {
  const ScratchFolder folder;
  std::string line;
  for (const auto& word : command) line += shellWord(word);
  line += "<" + shellWord(folder.write("in", input)) + ">" + shellWord(folder.path("out")) + "2>" +
          shellWord(folder.path("err"));
  const int status = std::system(line.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, bytesOf(folder.path("out")),
          bytesOf(folder.path("err"))};
}

Outcome runEbb(std::vector<std::string> arguments, std::string_view input) {
  arguments.insert(arguments.begin(), programPath("ebb"));
  return run(arguments, input);
}

}  // namespace ebb::test
