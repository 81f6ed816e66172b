#include <limits>
#include <map>

#include "sandbox/container.h"
#include "text/numbers.h"

namespace ebb::sandbox {
namespace {

class ScriptedContainer final : public Container {
 public:
  ScriptedContainer(Clock::time_point started, Clock::time_point ownerStarted)
      : started_{started}, ownerStarted_{ownerStarted} {}

  State poll(const Pod& pod, Clock::time_point now) override {
    constexpr double never = std::numeric_limits<double>::infinity();
    bool readable = true;
    const auto setting = [&](const char* name, double fallback) {
      const auto value = pod.meta.annotations.find(std::string{"sandbox.ebb.dev/"} + name);
      const auto number = value ? text::parseNumber(*value) : fallback;
      readable = readable && number;
      return number.value_or(fallback);
    };
    const auto passed = [&](Clock::time_point since, double seconds) {
      return std::chrono::duration<double>{now - since}.count() >= seconds;
    };

    State state{.ready = passed(started_, setting("ready-seconds", 0))};
    if (passed(started_, setting("run-seconds", never)) ||
        passed(ownerStarted_, setting("job-seconds", never))) {
      state.exitCode = static_cast<int>(setting("exit-code", 0));
    } else if (terminated_ && passed(*terminated_, setting("stop-seconds", 0))) {
      state.exitCode = static_cast<int>(setting("stop-exit-code", 143));
    }
    if (!readable) state.exitCode = 2;
    return state;
  }

  void terminate(Clock::time_point now) override { terminated_ = now; }

 private:
  Clock::time_point started_;
  Clock::time_point ownerStarted_;
  std::optional<Clock::time_point> terminated_;
};

}  // namespace

Runtime scriptedRuntime() {
  return [firstStarts = std::map<std::string, Clock::time_point>{}](const Pod& pod,
                                                                    Clock::time_point now) mutable {
    const auto ownerStarted =
        pod.meta.controller ? firstStarts.try_emplace(pod.meta.controller->uid, now).first->second : now;
    return std::make_unique<ScriptedContainer>(now, ownerStarted);
  };
}

}  // namespace ebb::sandbox
