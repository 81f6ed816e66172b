#pragma once

#include <string>
#include <unordered_map>

#include "controller/inference/settings.h"
#include "optimizer/inference/lifecycle.h"

namespace ebb::controller {

/// One query for every pod and service. Each series of its answer says which signal it is.
std::string activityQuery(const InferenceSettings& settings);

/// The answer to that query.
class Reading {
 public:
  /// Why there is no measurement: a `QueryError::reason`, or empty, missing or invalid.
  using Measurement = tl::expected<optimizer::Activity, std::string>;

  /// `asked` is when the query was sent. Samples are dated by their age, so the two clocks need not agree.
  Reading(const InferenceSettings& settings, const QueryResult& answer, optimizer::Time asked);

  /// By "NAMESPACE/NAME".
  Measurement ofPod(const std::string& key) const;
  Measurement ofService(const std::string& key) const;
  const std::optional<QueryError>& error() const { return error_; }

 private:
  struct Entry {
    optimizer::Activity activity;
    /// It has a signal that can show idleness.
    bool telling = false;
    bool valid = true;
  };
  using Entries = std::unordered_map<std::string, Entry>;

  Measurement find(const Entries& entries, const std::string& key) const;

  std::optional<QueryError> error_;
  Entries pods_;
  Entries services_;
};

}  // namespace ebb::controller
