#include "k8s/dra/objects.h"

#include <algorithm>

#include "k8s/pod_spec.h"

namespace ebb::k8s {
namespace {

Resource optionalKind(std::string kind, std::string plural, bool namespaced,
                      const std::string& version = "v1") {
  return {"resource.k8s.io/" + version, std::move(kind), std::move(plural), namespaced, true};
}

NodeAccess readAccess(JsonView owner) {
  const JsonView selector = owner["nodeSelector"];
  return {owner["nodeName"].string(), NodeSelector::read(selector), selector ? selector.dump() : ""};
}

std::string readAttribute(JsonView value) {
  using Type = SliceDevice::Type;
  const auto tagged = [](Type type, const std::string& text) { return static_cast<char>(type) + text; };
  if (value["string"]) return tagged(Type::string, value["string"].string());
  if (value["version"]) return tagged(Type::version, value["version"].string());
  if (value["int"]) return tagged(Type::integer, std::to_string(value["int"].integer().value_or(0)));
  if (value["bool"]) return tagged(Type::boolean, value["bool"].boolean() ? "1" : "0");
  return tagged(Type::other, "");
}

std::string readCapacity(JsonView capacity) {
  const JsonView value = capacity["value"];
  Quantity::read(value);
  return value.type() == JsonView::Type::number ? value.dump() : value.string();
}

StringMap readValues(JsonView map, std::string (*read)(JsonView)) {
  const auto members = map.members();
  std::vector<std::string> texts;
  texts.reserve(members.size());
  std::vector<StringMap::Entry> entries;
  for (const auto& [name, value] : members) entries.emplace_back(name, texts.emplace_back(read(value)));
  return StringMap{std::move(entries)};
}

std::vector<CounterAmount> readCounters(JsonView sets, std::string_view nameField) {
  std::vector<CounterAmount> amounts;
  for (const JsonView set : sets.items()) {
    for (const auto& [name, counter] : set["counters"].members())
      amounts.push_back(
          {set[nameField].string(), std::string{name}, Quantity::read(counter["value"]).milli()});
  }
  return amounts;
}

Taint readTaint(JsonView taint) {
  return {taint["key"].string(), taint["value"].string(), taint["effect"].string()};
}

SliceDevice readDevice(JsonView device, bool ownAccess) {
  SliceDevice result{.name = device["name"].string(),
                     .attributes = readValues(device["attributes"], readAttribute),
                     .capacity = readValues(device["capacity"], readCapacity),
                     .taints = device["taints"].each(readTaint),
                     .consumes = readCounters(device["consumesCounters"], "counterSet")};
  if (ownAccess) result.access = std::make_shared<const NodeAccess>(readAccess(device));
  if (!device["bindingConditions"].items().empty()) result.unsupported = "bindingConditions";
  if (device["bindsToNode"].boolean()) result.unsupported = "bindsToNode";
  if (device["allowMultipleAllocations"].boolean()) result.unsupported = "allowMultipleAllocations";
  if (device["nodeAllocatableResourceMappings"]) result.unsupported = "nodeAllocatableResourceMappings";
  return result;
}

/// A selector of another language than CEL is an empty expression, which does not compile.
std::vector<std::string> readSelectors(JsonView selectors) {
  return selectors.each([](JsonView selector) { return selector["cel"]["expression"].string(); });
}

/// Notes the first member that is not `known`, since a later Kubernetes may give it any meaning.
void noteUnknown(JsonView object, std::initializer_list<std::string_view> known, std::string& unsupported) {
  for (const auto& [name, value] : object.members()) {
    if (value && unsupported.empty() && std::ranges::count(known, name) == 0) unsupported = name;
  }
}

ExactRequest readExactRequest(JsonView request, std::string name, std::string& unsupported) {
  noteUnknown(
      request,
      {"name", "deviceClassName", "selectors", "allocationMode", "count", "adminAccess", "tolerations"},
      unsupported);
  const std::string_view mode = request["allocationMode"].text("ExactCount");
  if (mode != "ExactCount" && mode != "All") unsupported = "allocationMode: " + std::string{mode};
  const std::int64_t count = request["count"].integer().value_or(1);
  if (count < 1) request["count"].reject("a whole number from 1");
  const JsonView tolerations = request["tolerations"];
  return {.name = std::move(name),
          .className = request["deviceClassName"].string(),
          .selectors = readSelectors(request["selectors"]),
          .tolerations = tolerations.each(readToleration),
          .tolerationsJson = tolerations ? tolerations.dump() : "",
          .count = std::clamp<std::int64_t>(count, 1, mostDevicesInClaim + 1),
          .all = mode == "All",
          .adminAccess = request["adminAccess"].boolean()};
}

}  // namespace

namespace resources {
const Resource deviceClasses = optionalKind("DeviceClass", "deviceclasses", false);
const Resource deviceTaintRules = optionalKind("DeviceTaintRule", "devicetaintrules", false, "v1alpha3");
const Resource resourceClaims = optionalKind("ResourceClaim", "resourceclaims", true);
const Resource resourceClaimTemplates = optionalKind("ResourceClaimTemplate", "resourceclaimtemplates", true);
const Resource resourceSlices = optionalKind("ResourceSlice", "resourceslices", false);
}  // namespace resources

std::optional<std::string_view> findQualified(const StringMap& values, std::string_view driver,
                                              std::string_view domain, std::string_view name) {
  for (const auto [key, value] : values) {
    const std::size_t slash = key.find('/');
    if (key.substr(slash + 1) == name && domain == (slash == key.npos ? driver : key.substr(0, slash)))
      return value;
  }
  return std::nullopt;
}

std::string deviceKey(std::string_view driver, std::string_view pool, std::string_view device) {
  return fmt::format("{}/{}/{}", driver, pool, device);
}

ResourceSlice ResourceSlice::read(JsonView slice) {
  const JsonView spec = slice["spec"];
  const bool perDevice = spec["perDeviceNodeSelection"].boolean();
  if (spec["nodeName"].text().empty() && !spec["nodeSelector"] && !spec["allNodes"].boolean() && !perDevice)
    spec.reject("one with nodeName, nodeSelector, allNodes or perDeviceNodeSelection");
  return {.meta = ObjectMeta::read(slice["metadata"]),
          .driver = spec["driver"].string(),
          .pool = spec["pool"]["name"].string(),
          .generation = spec["pool"]["generation"].integer().value_or(0),
          .slicesInPool = spec["pool"]["resourceSliceCount"].integer().value_or(1),
          .access = readAccess(spec),
          .devices = spec["devices"].each([&](JsonView device) { return readDevice(device, perDevice); }),
          .counters = readCounters(spec["sharedCounters"], "name")};
}

DeviceTaintRule DeviceTaintRule::read(JsonView rule) {
  const JsonView selector = rule["spec"]["deviceSelector"];
  const bool byClass = selector["deviceClassName"] || !selector["selectors"].items().empty();
  return {.meta = ObjectMeta::read(rule["metadata"]),
          .selects = static_cast<bool>(selector),
          .driver = selector["driver"].string(),
          .pool = selector["pool"].string(),
          .device = selector["device"].string(),
          .taint = readTaint(rule["spec"]["taint"]),
          .unsupported = byClass ? "a DeviceTaintRule that selects by class or expression" : ""};
}

DeviceClass DeviceClass::read(JsonView deviceClass) {
  const JsonView spec = deviceClass["spec"];
  return {.meta = ObjectMeta::read(deviceClass["metadata"]),
          .selectors = readSelectors(spec["selectors"]),
          .config = spec["config"].each([](JsonView config) { return config.dump(); }),
          .extendedResource = spec["extendedResourceName"].string()};
}

bool ExactRequest::isAmong(const std::vector<std::string>& requests) const {
  return requests.empty() || std::ranges::any_of(requests, [&](const std::string& request) {
           return request == name || request == std::string_view{name}.substr(0, name.find('/'));
         });
}

Shared<ClaimSpec> ClaimSpec::read(JsonView spec) {
  const JsonView devices = spec["devices"];
  ClaimSpec result;
  noteUnknown(devices, {"requests", "constraints", "config"}, result.unsupported);
  for (const JsonView request : devices["requests"].items()) {
    noteUnknown(request, {"name", "exactly", "firstAvailable"}, result.unsupported);
    const std::string name = request["name"].string();
    std::vector<ExactRequest>& options = result.requests.emplace_back();
    if (request["exactly"]) options.push_back(readExactRequest(request["exactly"], name, result.unsupported));
    for (const JsonView option : request["firstAvailable"].items())
      options.push_back(readExactRequest(option, name + '/' + option["name"].string(), result.unsupported));
    if (options.empty() && result.unsupported.empty())
      result.unsupported = "a request with neither exactly nor firstAvailable";
  }
  for (const JsonView constraint : devices["constraints"].items()) {
    noteUnknown(constraint, {"requests", "matchAttribute"}, result.unsupported);
    result.constraints.push_back({constraint["requests"].strings(), constraint["matchAttribute"].string()});
  }
  for (const JsonView config : devices["config"].items())
    result.config.push_back({config["requests"].strings(), config.dump()});
  return {std::move(result), std::hash<std::string>{}(devices ? devices.dump() : "")};
}

ResourceClaimTemplate ResourceClaimTemplate::read(JsonView claimTemplate) {
  return {ObjectMeta::read(claimTemplate["metadata"]), ClaimSpec::read(claimTemplate["spec"]["spec"])};
}

Allocation Allocation::read(JsonView allocation) {
  Allocation result{.nodes = NodeSelector::read(allocation["nodeSelector"])};
  for (const JsonView each : allocation["devices"]["results"].items()) {
    if (!each["adminAccess"].boolean())
      result.devices.push_back(deviceKey(each["driver"].text(), each["pool"].text(), each["device"].text()));
  }
  return result;
}

ResourceClaim ResourceClaim::read(JsonView claim) {
  const JsonView status = claim["status"];
  const auto readUser = [](JsonView user) {
    return User{user["name"].string(), user["uid"].string(),
                user["resource"].text() == "pods" && user["apiGroup"].text().empty()};
  };
  ResourceClaim result{
      .meta = ObjectMeta::read(claim["metadata"]),
      .spec = ClaimSpec::read(claim["spec"]),
      .reservedFor = status["reservedFor"].each(readUser),
      .hasFinalizer = std::ranges::count(claim["metadata"]["finalizers"].strings(), claimFinalizer) > 0};
  if (status["allocation"]) result.allocation = Allocation::read(status["allocation"]);
  return result;
}

}  // namespace ebb::k8s
