#pragma once

#include <string>
#include <vector>

#include "controller/learning/stored_profile.h"
#include "optimizer/history/run.h"

// The `history` of a WorkloadProfile. A workload's runs are all in the profile that names no type of GPU.
namespace ebb::controller {

struct FinishedJob {
  /// A hash of the job's key.
  std::string id;
  k8s::Time finished;
  std::vector<optimizer::Run> tasks;

  static std::string idOf(std::string_view jobKey);
};

class StoredRuns {
 public:
  static constexpr int currentFormat = 1;
  static constexpr std::size_t maxJobs = 1000;
  /// A third of what etcd takes for one object.
  static constexpr std::size_t maxBytes = std::size_t{512} << 10;

  k8s::ObjectMeta meta;
  WorkloadKey key;
  /// Of a later format nothing is read, and nothing must be written.
  bool laterFormat = false;
  /// How many jobs were ever added.
  std::int64_t recorded = 0;

  static StoredRuns read(k8s::JsonView profile);

  /// Whether this is the object that its workload's runs belong in, and has some.
  bool hasRuns() const { return !entries_.empty(); }
  /// Whether the job is here, or is older than jobs that were dropped for room.
  bool covers(const FinishedJob& job) const;
  /// Drops the oldest jobs beyond `limit` or `maxBytes`.
  void add(const FinishedJob& job, int limit);
  /// Leaves out whatever is out of range: anyone in the namespace may have written it.
  std::vector<optimizer::Run> runs() const;
  bool sameRuns(const StoredRuns& other) const { return entries_ == other.entries_; }

  /// A whole object if `meta` has no resource version, and otherwise a merge patch with that precondition.
  std::string json(k8s::Time now) const;

 private:
  /// As text a job takes a tenth of the memory, and it is read only for training.
  struct Entry {
    std::string id;
    k8s::Time finished;
    std::string tasksJson;
    bool operator==(const Entry&) const = default;
  };

  /// The oldest first.
  std::vector<Entry> entries_;
};

}  // namespace ebb::controller
