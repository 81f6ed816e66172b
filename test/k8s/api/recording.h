#pragma once

#include <algorithm>
#include <mutex>

#include "k8s/informer.h"
#include "sandbox/wait.h"

namespace ebb::test {

/// Keeps what an informer delivers as lines: "= a b", "+ a", "- a", and "synced" or another state with its
/// message.
template <typename T>
class Recording {
 public:
  k8s::InformerHandler<T> handler() {
    const auto replace = [this](std::vector<std::shared_ptr<const T>> objects) {
      std::string line = "=";
      for (const auto& object : objects) line += ' ' + object->meta.name;
      {
        const std::scoped_lock lock{mutex_};
        lists_.push_back(std::move(objects));
      }
      add(line);
    };
    const auto healthChanged = [this](const k8s::InformerHealth& health) {
      constexpr const char* names[] = {"listing: ", "synced", "absent: ", "failing: "};
      add(names[static_cast<int>(health.state)] + health.message);
    };
    return {replace, [this](auto object) { add("+ " + object->meta.name); },
            [this](auto object) { add("- " + object->meta.name); }, healthChanged};
  }

  /// Waits for a line that holds `text`, after the one that the last call found.
  bool sees(std::string_view text) {
    return sandbox::waitUntil([&] {
      const std::scoped_lock lock{mutex_};
      while (read_ < lines_.size()) {
        if (lines_[read_++].find(text) != std::string::npos) return true;
      }
      return false;
    });
  }

  std::vector<std::vector<std::shared_ptr<const T>>> lists() const {
    const std::scoped_lock lock{mutex_};
    return lists_;
  }

 private:
  void add(std::string line) {
    const std::scoped_lock lock{mutex_};
    lines_.push_back(std::move(line));
  }

  mutable std::mutex mutex_;
  std::vector<std::string> lines_;
  std::size_t read_ = 0;
  std::vector<std::vector<std::shared_ptr<const T>>> lists_;
};

}  // namespace ebb::test
