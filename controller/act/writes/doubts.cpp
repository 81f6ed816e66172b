#include "controller/act/writes/doubts.h"

#include <algorithm>
#include <utility>

#include "controller/cluster/state/watches.h"

namespace ebb::controller {

void Doubts::credentialsRefused() {
  if (credentials_ == Credentials::accepted) credentials_ = Credentials::refused;
}

std::optional<Doubts::Clock::time_point> Doubts::review(Watches& watches) {
  if (credentials_ == Credentials::refused) {
    credentials_ = Credentials::beingTried;
    watches.catchUp([this] { credentials_ = Credentials::accepted; });
  }
  std::erase_if(waiting_, [](const auto& entry) { return !entry.second.assumed(); });
  // One catching up at a time serves all that are due, so a run of failures does not become a run of lists.
  if (!due_.empty()) return std::nullopt;
  while (!waiting_.empty() && waiting_.begin()->first <= Clock::now())
    due_.push_back(std::move(waiting_.extract(waiting_.begin()).mapped()));
  if (due_.empty()) return waiting_.empty() ? std::nullopt : std::optional{waiting_.begin()->first};
  watches.catchUpOnPodsAndClaims([this] {
    for (const Doubt& doubt : std::exchange(due_, {})) doubt.forget();
  });
  return std::nullopt;
}

bool Doubts::aboutWrites() const {
  return std::ranges::any_of(due_, &Doubt::mayBeMade) ||
         std::ranges::any_of(waiting_, [](const auto& entry) { return entry.second.mayBeMade; });
}

}  // namespace ebb::controller
