#pragma once

#include <optional>
#include <string>
#include <vector>

#include "k8s/object.h"
#include "k8s/quantity.h"
#include "k8s/resource.h"
#include "k8s/selector.h"

// The kinds of Dynamic Resource Allocation. A member called `unsupported` names a field that binds a
// scheduler and that ebb does not implement, or is empty.
namespace ebb::k8s {

/// Without it, the claim controller never takes an allocation back.
constexpr std::string_view claimFinalizer = "resource.kubernetes.io/delete-protection";
/// Marks the claim that a scheduler has made for a pod's extended resources.
constexpr std::string_view extendedClaimAnnotation = "resource.kubernetes.io/extended-resource-claim";
constexpr int mostDevicesInClaim = 32;
constexpr std::size_t mostClaimUsers = 256;

namespace resources {
extern const Resource deviceClasses, deviceTaintRules, resourceClaims, resourceClaimTemplates, resourceSlices;
}

/// The nodes from which a device can be used: one, those of a selector, or with neither all.
struct NodeAccess {
  std::string node;
  std::optional<NodeSelector> selector;
  std::string selectorJson;
};

/// An amount of one counter in one set.
struct CounterAmount {
  std::string set;
  std::string name;
  std::int64_t milli = 0;
};

struct SliceDevice {
  /// What an attribute's text begins with.
  enum Type : char { boolean = 'b', integer = 'i', string = 's', version = 'v', other = '?' };

  std::string name;
  /// A name without a domain is in the driver's.
  StringMap attributes;
  StringMap capacity;
  std::vector<Taint> taints;
  std::vector<CounterAmount> consumes;
  /// Only in a slice with `perDeviceNodeSelection`.
  std::shared_ptr<const NodeAccess> access;
  std::string_view unsupported;
};

/// Finds DOMAIN/NAME among the attributes or the capacities of a device of `driver`.
std::optional<std::string_view> findQualified(const StringMap& values, std::string_view driver,
                                              std::string_view domain, std::string_view name);

struct ResourceSlice {
  ObjectMeta meta;
  std::string driver;
  std::string pool;
  std::int64_t generation = 0;
  std::int64_t slicesInPool = 1;
  NodeAccess access;
  std::vector<SliceDevice> devices;
  std::vector<CounterAmount> counters;

  static ResourceSlice read(JsonView slice);
};

struct DeviceTaintRule {
  ObjectMeta meta;
  /// Without a selector, it taints no device. A part of it that is empty matches all.
  bool selects = false;
  std::string driver;
  std::string pool;
  std::string device;
  Taint taint;
  std::string_view unsupported;

  static DeviceTaintRule read(JsonView rule);
};

struct DeviceClass {
  ObjectMeta meta;
  /// CEL expressions.
  std::vector<std::string> selectors;
  /// As JSON.
  std::vector<std::string> config;
  std::string extendedResource;

  static DeviceClass read(JsonView deviceClass);
};

/// A request's `exactly`, or one of its `firstAvailable`.
struct ExactRequest {
  /// REQUEST or REQUEST/SUBREQUEST, as results name it.
  std::string name;
  std::string className;
  std::vector<std::string> selectors;
  std::vector<Toleration> tolerations;
  std::string tolerationsJson;
  std::int64_t count = 1;
  bool all = false;
  bool adminAccess = false;

  /// Whether a constraint or a configuration for these requests applies to it.
  bool isAmong(const std::vector<std::string>& requests) const;
  bool operator==(const ExactRequest&) const = default;
};

struct ClaimSpec {
  struct Constraint {
    std::vector<std::string> requests;
    std::string attribute;
    bool operator==(const Constraint&) const = default;
  };
  struct Config {
    std::vector<std::string> requests;
    std::string json;
    bool operator==(const Config&) const = default;
  };

  /// The alternatives of each request, the best first.
  std::vector<std::vector<ExactRequest>> requests;
  std::vector<Constraint> constraints;
  std::vector<Config> config;
  std::string unsupported;

  bool operator==(const ClaimSpec&) const = default;

  /// Never none. The claims of one template share one value.
  static Shared<ClaimSpec> read(JsonView spec);
};

struct ResourceClaimTemplate {
  ObjectMeta meta;
  Shared<ClaimSpec> spec;

  static ResourceClaimTemplate read(JsonView claimTemplate);
};

struct Allocation {
  /// The `deviceKey` of each, but for those with admin access, which stay free.
  std::vector<std::string> devices;
  std::optional<NodeSelector> nodes;

  static Allocation read(JsonView allocation);
};

/// DRIVER/POOL/DEVICE.
std::string deviceKey(std::string_view driver, std::string_view pool, std::string_view device);

struct ResourceClaim {
  struct User {
    std::string name;
    std::string uid;
    bool isPod = true;
  };

  ObjectMeta meta;
  Shared<ClaimSpec> spec;
  std::optional<Allocation> allocation;
  std::vector<User> reservedFor;
  bool hasFinalizer = false;

  static ResourceClaim read(JsonView claim);
};

}  // namespace ebb::k8s
