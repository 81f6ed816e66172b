#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "controller/cluster/devices/catalog.h"
#include "k8s/dra/cel.h"

namespace ebb::controller {

/// The devices that some selectors take.
struct Selection {
  struct OnNode {
    int selected = 0;
    /// Those of them that may be had, and the whole GPUs among those.
    int usable = 0;
    int gpus = 0;
    /// Why one may not be had, if ebb's own limits are the cause.
    std::string_view unsupported;
  };

  std::shared_ptr<const optimizer::Table<optimizer::DeviceId, optimizer::Match>> matches;
  optimizer::Table<optimizer::NodeId, OnNode> nodes;
  /// Where a selector gives no answer for a device, and why.
  std::map<optimizer::NodeId, std::string> errors;
  /// Which kinds it takes anywhere.
  bool gpus = false;
  bool parts = false;
  bool others = false;
};

/// Matches selectors against a catalog, and remembers the answers for as long as each cycle asks again. When
/// the catalog changes, only the devices of new slices are matched anew.
class DeviceMatcher {
 public:
  using Values = std::shared_ptr<const optimizer::Table<optimizer::DeviceId, int>>;

  /// Starts a cycle.
  void update(Catalog::Sources sources, const std::string& gpuDriver);
  const Catalog& catalog() const { return catalog_; }

  /// Valid for the cycle. Fails if a selector does not compile.
  Result<const Selection*> select(const std::vector<std::string>& selectors,
                                  const std::vector<k8s::Toleration>& tolerations);
  /// Of an attribute, named DOMAIN/NAME.
  Values valuesOf(const std::string& attribute);

 private:
  struct Selector {
    Result<k8s::cel::Expression> expression;
    /// By the device's place in its slice. Errors are not kept.
    std::map<SlicePointer, std::vector<std::optional<bool>>> verdicts;
  };
  template <typename T>
  struct Remembered {
    T value;
    bool asked = true;
  };
  using Selectors = std::vector<std::pair<const std::string*, Selector*>>;

  static Result<bool> takes(const Selectors& selectors, const Catalog::Entry& entry);
  Selection compute(const Selectors& selectors, const std::vector<k8s::Toleration>& tolerations) const;

  Catalog catalog_;
  std::map<std::string, Remembered<Selector>> selectors_;
  std::map<std::pair<std::vector<std::string>, std::vector<k8s::Toleration>>, Remembered<Selection>>
      selections_;
  std::map<std::string, Remembered<Values>> values_;
};

}  // namespace ebb::controller
