#include "simulator/policies/baselines.h"

#include <algorithm>

#include "simulator/policies/placing.h"

namespace ebb::simulator {
namespace {

using Jobs = std::span<const JobView>;
using Sizes = std::vector<int>;

/// Positions in `jobs`, by ascending key, and then in order of submission.
template <typename Key>
std::vector<std::size_t> orderBy(Jobs jobs, Key key) {
  std::vector<std::pair<double, std::size_t>> keyed;
  for (std::size_t i = 0; i < jobs.size(); ++i) keyed.emplace_back(key(i), i);
  std::ranges::sort(keyed);
  std::vector<std::size_t> order;
  for (const auto& [value, i] : keyed) order.push_back(i);
  return order;
}

class Baseline : public Policy {
 public:
  Baseline(const Settings& settings, const Oracle& oracle)
      : cluster_{settings.cluster.withoutPool()},
        instant_{settings.execution == Execution::instant},
        oracle_{oracle} {}

  std::vector<Assignment> decide(Seconds /*now*/, Jobs jobs) final {
    const Sizes sizes = size(jobs);
    return (instant_ ? placeAsPublished : placeBySteps)(cluster_, jobs, sizes);
  }

 protected:
  /// Together, no more than the cluster has.
  virtual Sizes size(Jobs jobs) const = 0;

  int gpus() const { return cluster_.gpus(); }
  const Training& truth(const JobView& job) const { return oracle_[job.id]; }

  /// On nodes of the first type that are filled one after another.
  Seconds stepTime(const JobView& job, int replicas) const {
    const auto counts = packed(replicas, cluster_.gpusPerNodeOf({}));
    const Batch batch = truth(job).profile().split(job.spec->batch, counts);
    return truth(job).profile().step(counts, batch) /
           truth(job).speedError(replicas, static_cast<int>(counts.size()));
  }

  /// Gives each job in turn the size that it asked for, if that still fits.
  Sizes admit(Jobs jobs, const std::vector<std::size_t>& order) const {
    Sizes sizes(jobs.size());
    int free = gpus();
    for (const std::size_t i : order) {
      if (jobs[i].spec->replicas <= free) free -= sizes[i] = jobs[i].spec->replicas;
    }
    return sizes;
  }

  /// Gives each job in turn the least that it can run on, and each next GPU to the largest positive
  /// `gain(job, size)`.
  template <typename Gain>
  Sizes grow(Jobs jobs, Gain gain) const {
    Sizes sizes(jobs.size());
    std::vector<double> gains(jobs.size());
    int free = gpus();
    const auto give = [&](std::size_t i, int more) {
      free -= more;
      gains[i] = (sizes[i] += more) < jobs[i].spec->mostGpus() ? gain(jobs[i], sizes[i]) : 0;
    };
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      if (const int fewest = jobs[i].spec->fewestGpus(); fewest <= free) give(i, fewest);
    }
    while (free > 0) {
      const auto best = std::ranges::max_element(gains);
      if (best == gains.end() || *best <= 0) break;
      give(static_cast<std::size_t>(best - gains.begin()), 1);
    }
    return sizes;
  }

 private:
  Cluster cluster_;
  bool instant_;
  const Oracle& oracle_;
};

/// Every job gets a GPU; each next one goes where it saves most time (Peng et al., EuroSys 2018). It is told
/// true step times and remaining iterations.
class Optimus : public Baseline {
  using Baseline::Baseline;

  Sizes size(Jobs jobs) const override {
    return grow(jobs, [&](const JobView& job, int replicas) {
      return (stepTime(job, replicas) - stepTime(job, replicas + 1)).count() * iterationsLeft(job);
    });
  }

  /// From the start of the epoch that the job is in.
  double iterationsLeft(const JobView& job) const {
    const auto upTo = [&](int epochs) {
      return epochs == 0 ? 0 : truth(job).profile().epoch(epochs - 1, job.spec->batch).iterations;
    };
    return std::max(1.0, upTo(job.spec->limits.epochs) - upTo(static_cast<int>(truth(job).epochsDone())));
  }
};

/// Dominant resource fairness (Ghodsi et al., NSDI 2011): with GPUs alone, equal shares up to each job's
/// limit.
class Drf : public Baseline {
  using Baseline::Baseline;

  Sizes size(Jobs jobs) const override {
    return grow(jobs, [](const JobView& /*job*/, int replicas) { return 1.0 / replicas; });
  }
};

class Rigid : public Baseline {
 public:
  using Baseline::Baseline;
  bool rigid() const final { return true; }
};

/// Jobs that have had 16 GPU-hours drop to a second queue (Gu et al., NSDI 2019).
class Tiresias : public Rigid {
  using Rigid::Rigid;

  Sizes size(Jobs jobs) const override {
    constexpr Seconds threshold = std::chrono::hours{16};
    return admit(jobs, orderBy(jobs, [&](std::size_t i) { return jobs[i].service >= threshold ? 1 : 0; }));
  }
};

/// No job passes another, and none is preempted.
class Fifo : public Rigid {
  using Rigid::Rigid;

  Sizes size(Jobs jobs) const override {
    Sizes sizes(jobs.size());
    int free = gpus();
    for (std::size_t i = 0; i < jobs.size() && jobs[i].spec->replicas <= free; ++i) {
      free -= sizes[i] = jobs[i].spec->replicas;
    }
    return sizes;
  }
};

/// The shortest true remaining time goes first, with preemption.
class Srtf : public Rigid {
  using Rigid::Rigid;

  Sizes size(Jobs jobs) const override {
    return admit(jobs, orderBy(jobs, [&](std::size_t i) {
                   const JobView& job = jobs[i];
                   const double steps =
                       truth(job).profile().stepsLeft(truth(job).epochsDone(), job.spec->batch);
                   return stepTime(job, job.spec->replicas).count() * steps;
                 }));
  }
};

template <typename Kind>
std::unique_ptr<Policy> make(const Settings& settings, const Oracle& oracle) {
  return std::make_unique<Kind>(settings, oracle);
}

constexpr PolicyKind kinds[] = {{"optimus", make<Optimus>},
                                {"tiresias", make<Tiresias>},
                                {"fifo", make<Fifo>},
                                {"drf", make<Drf>},
                                {"srtf", make<Srtf>}};

}  // namespace

std::span<const PolicyKind> baselines() { return kinds; }

}  // namespace ebb::simulator
