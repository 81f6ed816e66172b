#include "controller/act/writes/claim_writes.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "k8s/json_writer.h"

namespace ebb::controller {
namespace {

using k8s::Json;
using optimizer::Pick;

Json parsed(const std::string& json) { return Json::parse(json, nullptr, false); }

/// Null if every node can use the devices.
Json nodeSelectorOf(const Catalog& catalog, const std::string& node, std::span<const Pick> picks) {
  Json term;
  for (const Pick& pick : picks) {
    const k8s::NodeAccess& access = catalog.entries[pick.device].access();
    if (!access.node.empty()) {
      const Json name{{"key", "metadata.name"}, {"operator", "In"}, {"values", Json::array({node})}};
      term = {{"matchFields", Json::array({name})}};
      break;
    }
    if (!access.selector) continue;
    // The API server allows a slice only one term.
    Json own = parsed(access.selectorJson)["nodeSelectorTerms"][0];
    for (const char* part : {"matchExpressions", "matchFields"}) {
      for (const Json& requirement : own[part]) {
        if (std::count(term[part].begin(), term[part].end(), requirement) == 0)
          term[part].push_back(requirement);
      }
    }
  }
  return term.is_null() ? term : Json{{"nodeSelectorTerms", Json::array({term})}};
}

std::string allocationOf(const DeviceClaims& devices, const k8s::ClaimSpec& spec, const std::string& node,
                         std::span<const Pick> picks) {
  Json results = Json::array();
  std::vector<const k8s::ExactRequest*> chosen;
  for (const Pick& pick : picks) {
    const k8s::ExactRequest& request = spec.requests[pick.request][pick.option];
    if (chosen.empty() || chosen.back() != &request) chosen.push_back(&request);
    const Catalog::Entry& entry = devices.catalog().entries[pick.device];
    Json result{{"request", request.name},
                {"driver", entry.slice->driver},
                {"pool", entry.slice->pool},
                {"device", entry.device->name}};
    if (request.adminAccess) result["adminAccess"] = true;
    // Whoever evicts pods for a device's taint reads them here.
    if (!request.tolerations.empty()) result["tolerations"] = parsed(request.tolerationsJson);
    results.push_back(std::move(result));
  }
  Json configs = Json::array();
  for (const k8s::ExactRequest* request : chosen) {
    const auto deviceClass = devices.state().deviceClasses.find(request->className);
    for (const std::string& json : deviceClass ? deviceClass->config : std::vector<std::string>{}) {
      configs.push_back(parsed(json));
      configs.back().update({{"source", "FromClass"}, {"requests", Json::array({request->name})}});
    }
  }
  for (const k8s::ClaimSpec::Config& config : spec.config) {
    const auto applies = [&](const k8s::ExactRequest* request) { return request->isAmong(config.requests); };
    if (!config.requests.empty() && std::ranges::none_of(chosen, applies)) continue;
    configs.push_back(parsed(config.json));
    configs.back()["source"] = "FromClaim";
  }
  return k8s::dump({{"devices", {{"results", results}, {"config", configs}}},
                    {"nodeSelector", nodeSelectorOf(devices.catalog(), node, picks)}});
}

std::vector<Pick> picksFor(int claim, std::span<const Pick> picks) {
  std::vector<Pick> own;
  std::ranges::copy_if(picks, std::back_inserter(own), [&](const Pick& pick) { return pick.claim == claim; });
  return own;
}

}  // namespace

bool ClaimWrites::isReady(const k8s::ResourceClaim* claim, bool allocates) const {
  return claim != nullptr && !devices_.state().resourceClaims.isAssumed(claim->meta.key()) &&
         claim->allocation.has_value() != allocates &&
         std::ranges::none_of(devices_.abandoned(),
                              [&](const Abandoned& each) { return each.claim.get() == claim; });
}

ResourceClaimPointer ClaimWrites::extendedClaim(const PodPointer& pod, std::vector<Pick>& picks,
                                                std::string& status) {
  const k8s::ObjectMeta& meta = pod->meta;
  const std::vector<k8s::ExtendedRequest> backed = devices_.backedRequests(*pod->spec);
  Json requests = Json::array();
  Json mappings = Json::array();
  // The name stands for the requests, which depend on the node, so that a later try finds the claim again.
  std::uint32_t hash = 0;
  for (int last = -1; Pick & pick : picks) {
    if (std::exchange(last, pick.request) != pick.request) {
      const k8s::ExtendedRequest& request = backed[pick.request];
      const std::string name = fmt::format("request-{}", pick.request);
      const std::string& className = devices_.classBacking(request.resource).meta.name;
      for (const char c : meta.uid + name + className) hash = hash * 31 + static_cast<unsigned char>(c);
      requests.push_back(
          {{"name", name}, {"exactly", {{"deviceClassName", className}, {"count", request.count}}}});
      mappings.push_back(
          {{"containerName", request.container}, {"resourceName", request.resource}, {"requestName", name}});
    }
    pick.request = static_cast<int>(requests.size()) - 1;
  }
  const std::string stem = meta.name.substr(0, meta.name.find_last_not_of('.', 200) + 1);
  const std::string name = fmt::format("{}-extended-resources-{:08x}", stem, hash);
  status = k8s::dump({{"resourceClaimName", name}, {"requestMappings", mappings}});
  const ResourceClaimPointer claim = devices_.state().resourceClaims.find(meta.ns + '/' + name);
  // Anyone in the namespace may have taken the name.
  const auto asksTheSame = [](const std::vector<k8s::ExactRequest>& options, const Json& request) {
    return options.size() == 1 && request["name"] == options.front().name;
  };
  if (claim && claim->meta.controller && claim->meta.controller->uid == meta.uid &&
      !claim->meta.deletionTime &&
      std::equal(claim->spec->requests.begin(), claim->spec->requests.end(), requests.begin(), requests.end(),
                 asksTheSame))
    return claim;
  const Json owner{
      {"apiVersion", "v1"}, {"kind", "Pod"}, {"name", meta.name}, {"uid", meta.uid}, {"controller", true}};
  const Json metadata{{"name", name},
                      {"annotations", {{std::string{k8s::extendedClaimAnnotation}, "true"}}},
                      {"finalizers", Json::array({std::string{k8s::claimFinalizer}})},
                      {"ownerReferences", Json::array({owner})}};
  missing_.emplace_back(
      pod, k8s::dump({{"metadata", metadata}, {"spec", {{"devices", {{"requests", requests}}}}}}));
  return nullptr;
}

bool ClaimWrites::add(const PodPointer& pod, const std::string& node, std::span<const Pick> picks) {
  if (picks.empty() && pod->spec->resourceClaims.empty()) return true;
  const auto claims = devices_.claimsOf(*pod);
  if (!claims) return false;
  std::vector<Reservation> own;
  int position = 0;
  for (const auto& [use, claim] : *claims) {
    if (!isReady(claim, use.spec != nullptr)) return false;
    own.push_back({devices_.state().resourceClaims.find(claim->meta.key())});
    if (use.spec != nullptr)
      own.back().allocation = allocationOf(devices_, *use.spec, node, picksFor(position++, picks));
    const auto earlier = reservations_.find(claim->meta.key());
    const std::size_t joining = earlier == reservations_.end() ? 0 : earlier->second.pods.size();
    if (claim->reservedFor.size() + joining >= k8s::mostClaimUsers) return false;
  }
  if (std::vector<Pick> extended = picksFor(position, picks); !extended.empty()) {
    std::string status;
    const ResourceClaimPointer claim = extendedClaim(pod, extended, status);
    if (!isReady(claim.get(), true)) return false;
    own.push_back({claim, allocationOf(devices_, *claim->spec, node, extended)});
    statuses_.emplace_back(pod, std::move(status));
  }
  for (const Reservation& each : own)
    reservations_.try_emplace(each.claim->meta.key(), each).first->second.pods.push_back(pod);
  return true;
}

void ClaimWrites::create(std::vector<Write>& stage) {
  for (auto& [pod, json] : missing_) stage.push_back(writes_.createClaim(pod, std::move(json)));
}

void ClaimWrites::allocate(std::vector<Write>& first, std::vector<Write>& second) {
  for (const auto& [key, each] : reservations_) {
    const bool protects = !each.allocation.empty() && !each.claim->hasFinalizer;
    if (protects) first.push_back(writes_.protectClaim(*each.claim, *each.pods.front()));
    second.push_back(writes_.reserveClaim(*each.claim, each.allocation, each.pods, protects));
  }
  for (const auto& [pod, status] : statuses_) second.push_back(writes_.nameExtendedClaim(*pod, status));
}

void giveBackClaims(const DeviceClaims& devices, Time now, Writes& writes, Sender& sender) {
  for (const auto& [claim, pods, deallocates] : devices.abandoned()) {
    const auto assumed = [&](const PodPointer& pod) { return writes.isAssumed(*pod); };
    if (!writes.mayAct(*claim, now) || std::ranges::any_of(pods, assumed)) continue;
    Stages stages(2);
    // The pods come by another watch, which may have yet to show a binding.
    for (const PodPointer& pod : pods) stages[0].push_back(writes.confirmUnchanged(*pod, *claim));
    stages[1].push_back(writes.giveBackClaim(*claim, pods, deallocates));
    sender.send(std::move(stages), Sender::Lane::actions);
  }
}

}  // namespace ebb::controller
