#include <csignal>

#include <unistd.h>

#include "sandbox/programs.h"
#include "test/fixture/scenario.h"
#include "test/support/paths.h"
#include "text/file.h"
#include "text/strings.h"

using namespace ebb;
using namespace ebb::test;
using sandbox::Process;

namespace {

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

/// Whether any process has `word` among its arguments. The brackets keep grep from finding itself.
bool anyProcessMentions(const std::string& word) {
  const auto pattern = fmt::format("[{}]{}", word.front(), word.substr(1));
  return !run({"sh", "-c", "grep -las \"$0\" /proc/[0-9]*/cmdline", pattern}).out.empty();
}

}  // namespace

TEST_CASE("a child's exit code and words are passed on") {
  const auto workspace = must(sandbox::Workspace::create());
  CHECK(must(workspace->run({"cat"}, "echoed")) == "echoed");
  CHECK(workspace->run({"sh", "-c", "echo why >&2; exit 3"}).error().message == "sh failed: why");
  CHECK(must(Process::start({.command = {"sh", "-c", "exit $CODE"}, .environment = {"CODE=3"}}))->wait() ==
        3);
  CHECK(must(Process::start({.command = {"sleep", "1000"}}))->stop() == 128 + SIGTERM);
  CHECK_THAT(Process::start({.command = {"no-such-program"}}).error().message,
             Catch::Contains("no-such-program"));
}

TEST_CASE("a child's own children end with it") {
  const ScratchFolder folder;
  const std::string marker = folder.write("followed", "");
  auto shell = must(Process::start(
      {.command = {"sh", "-c", "tail -f \"$FILE\" & wait"}, .environment = {"FILE=" + marker}}));
  EVENTUALLY(anyProcessMentions(marker));
  shell.reset();
  EVENTUALLY(!anyProcessMentions(marker));
}

TEST_CASE("the sandbox leaves no process and no file, whether it is interrupted or killed") {
  if (!Scenario::available()) return;
  const int signal = GENERATE(SIGINT, SIGKILL);
  const ScratchFolder folder;
  const std::string out = folder.write("out", "");
  const auto up = must(Process::start({.command = {programPath("ebb-sandbox"), "up", "--nodes=1"},
                                       .logFile = out,
                                       .errorFile = folder.path("err")}));
  EVENTUALLY((up->exitCode() || must(text::readFile(out)).ends_with('\n')));
  INFO(sandbox::tailOf(folder.path("err")));
  REQUIRE_FALSE(up->exitCode());

  const std::string line = must(text::readFile(out));
  const std::string kubeconfig{text::split(line, '=').at(1)};
  const std::string workspace = kubeconfig.substr(0, kubeconfig.rfind('/'));
  CHECK(run({must(sandbox::findProgram("kubectl")), "--kubeconfig", kubeconfig, "--cache-dir", folder.path(),
             "get", "nodes", "-oname"})
            .out == "node/gpu-1\nnode/pool-1\n");
  REQUIRE(anyProcessMentions(workspace));

  up->signal(signal);
  CHECK(up->wait() == (signal == SIGINT ? 0 : 128 + SIGKILL));
  EVENTUALLY(!anyProcessMentions(workspace));
  EVENTUALLY(!exists(workspace));
}

TEST_CASE("a bad flag of the sandbox gets one line and exit code 2") {
  const auto outcome = run({programPath("ebb-sandbox"), "up", "--nodes", "many"});
  CHECK(outcome.exitCode == 2);
  CHECK(
      outcome.err ==
      "ebb-sandbox: --nodes is \"many\"; expected a whole number from 0 to 5000; see 'ebb-sandbox --help'\n");
}
