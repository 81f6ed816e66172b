// ebb against the real kube-scheduler, on a real API server: 3,000 pods on 500 nodes.
//
// The two take turns, each on a fresh control plane. A scheduler's CPU time is all that its process has used
// by the time that it has written its last Event.

#include "bench/binding/flood.h"
#include "bench/binding/track.h"
#include "bench/live/parts.h"

namespace ebb::bench {
namespace {

constexpr int pods = 3'000;

/// Whether the pods are there before the scheduler starts, or are made while it runs.
enum class Arrival { backlog, stream };

struct Lap {
  double podsASecond = 0;
  double cpuAPod = 0;
  double peakMemory = 0;
  double wait = 0;
};

Lap race(Contender contender, Arrival arrival) {
  Track track{contender};
  if (arrival == Arrival::backlog) track.addPods(pods);
  track.startScheduler();
  if (arrival == Arrival::stream) track.addPods(pods);
  const std::vector<Track::Times> times = track.awaitBindings();
  const int events = track.awaitEvents();
  const Usage usage = Usage::of(track.schedulerProcess());
  const auto [first, last] = std::ranges::minmax(times, {}, &Track::Times::bound);
  const Lap lap{
      pods / Seconds{last.bound - first.bound}.count(), 1e3 * usage.cpu.count() / pods, usage.peakMemory,
      median(times, [](const Track::Times& pod) { return 1e3 * Seconds{pod.bound - pod.created}.count(); })};
  fmt::print("{:14}  {:.0f} pods a second, {:.2f} ms of CPU a pod, {:.0f} MB, {} Events\n",
             contender == Contender::ebb ? "ebb" : "kube-scheduler", lap.podsASecond, lap.cpuAPod,
             lap.peakMemory, events);
  return lap;
}

Part comparison(const std::string& name, Arrival arrival) {
  const auto run = [=](Scoreboard& board) -> Result<> {
    std::vector<Lap> ours;
    std::vector<Lap> theirs;
    for (int i = 0; i < board.runs; ++i) {
      ours.push_back(race(Contender::ebb, arrival));
      theirs.push_back(race(Contender::kubeScheduler, arrival));
    }
    const auto compare = [&](const char* measure, double Lap::* field, const char* unit) {
      board.note(fmt::format("{}: {}, kube-scheduler", name, measure), median(theirs, field), unit);
      board.note(fmt::format("{}: {}, ebb", name, measure), median(ours, field), unit);
      return std::pair{fmt::format("{}: {}, ratio", name, measure),
                       median(ours, field) / median(theirs, field)};
    };
    const auto [rate, faster] = compare("pods bound", &Lap::podsASecond, "a second");
    // A stream comes no faster than the API server can make pods, whoever binds them.
    if (arrival == Arrival::backlog) board.atLeast(rate, 1.5, faster, "times");
    if (arrival == Arrival::stream) compare("from creation to binding", &Lap::wait, "ms");
    const auto [cpu, cheaper] = compare("CPU a pod", &Lap::cpuAPod, "ms");
    board.atMost(cpu, 1.0 / 5, cheaper, "times");
    const auto [memory, smaller] = compare("peak memory", &Lap::peakMemory, "MB");
    board.atMost(memory, 1.0 / 3, smaller, "times");
    return {};
  };
  return {name, run};
}

/// From the moment that the scheduler is ready, since claims are written before the first pod is bound.
double rateWithClaims(Contender contender) {
  constexpr int claimingPods = 1'000;
  Track track{contender, true};
  track.addPods(claimingPods);
  track.startScheduler();
  const auto ready = Track::Instant::clock::now();
  const auto last = std::ranges::max(track.awaitBindings(), {}, &Track::Times::bound).bound;
  return claimingPods / Seconds{last - ready}.count();
}

Result<> compareWithClaims(Scoreboard& board) {
  std::vector<double> ours;
  std::vector<double> theirs;
  for (int i = 0; i < board.runs; ++i) {
    ours.push_back(rateWithClaims(Contender::ebb));
    theirs.push_back(rateWithClaims(Contender::kubeScheduler));
  }
  board.note("claims: pods bound, kube-scheduler", median(theirs), "a second");
  board.note("claims: pods bound, ebb", median(ours), "a second");
  board.atLeast("claims: pods bound, ratio", 2, median(ours) / median(theirs), "times");
  return {};
}

/// Over long enough for a periodic cycle, and for every watch to be renewed.
Result<> measureIdle(Scoreboard& board) {
  Track track{Contender::ebb};
  track.addPods(pods);
  track.startScheduler();
  track.awaitBindings();
  track.awaitEvents();
  board.atMost("idle: CPU", 0.5, 100 * cpuShareOver(track.schedulerProcess(), Seconds{65}), "% of a core");
  return {};
}

}  // namespace
}  // namespace ebb::bench

int main(int count, char** arguments) {
  using namespace ebb::bench;
  return runLiveParts({arguments, arguments + count}, 3,
                      {comparison("backlog", Arrival::backlog),
                       comparison("stream", Arrival::stream),
                       {"claims", compareWithClaims},
                       {"flood", measureFloods},
                       {"idle", measureIdle}});
}
