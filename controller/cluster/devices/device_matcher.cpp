#include "controller/cluster/devices/device_matcher.h"

#include <algorithm>
#include <set>

#include "text/strings.h"

namespace ebb::controller {
namespace {

using namespace optimizer;

void forgetUnasked(auto& answers) {
  std::erase_if(answers, [](const auto& entry) { return !entry.second.asked; });
  for (auto& entry : answers) entry.second.asked = false;
}

}  // namespace

void DeviceMatcher::update(Catalog::Sources sources, const std::string& gpuDriver) {
  forgetUnasked(selectors_);
  forgetUnasked(selections_);
  forgetUnasked(values_);
  if (sources.areLike(catalog_.sources)) return;
  catalog_ = Catalog{std::move(sources), gpuDriver};
  selections_.clear();
  values_.clear();
  const std::set<SlicePointer> current{catalog_.sources.slices.begin(), catalog_.sources.slices.end()};
  for (auto& [source, selector] : selectors_)
    std::erase_if(selector.value.verdicts, [&](const auto& entry) { return !current.contains(entry.first); });
}

Result<bool> DeviceMatcher::takes(const Selectors& selectors, const Catalog::Entry& entry) {
  for (const auto& [source, selector] : selectors) {
    auto& verdicts = selector->verdicts[entry.slice];
    verdicts.resize(entry.slice->devices.size());
    std::optional<bool>& verdict = verdicts[entry.device - entry.slice->devices.data()];
    if (!verdict) {
      const auto answer = k8s::cel::selects(*selector->expression, entry.slice->driver, *entry.device);
      if (!answer) {
        return fail("for the device {}/{}, the selector {} {}", entry.slice->pool, entry.device->name,
                    text::quote(*source), answer.error().message);
      }
      verdict = *answer;
    }
    if (!*verdict) return false;
  }
  return true;
}

Selection DeviceMatcher::compute(const Selectors& selectors,
                                 const std::vector<k8s::Toleration>& tolerations) const {
  Selection selection;
  Table<DeviceId, Match> matches{catalog_.entries.size()};
  std::map<DeviceId, std::string> errors;
  const auto tolerated = [&](const k8s::Taint& taint) { return k8s::tolerates(tolerations, taint); };
  for (const DeviceId id : catalog_.entries.ids()) {
    const Catalog::Entry& entry = catalog_.entries[id];
    // One error is enough for a node.
    if (entry.node && selection.errors.contains(*entry.node)) continue;
    const Result<bool> taken = takes(selectors, entry);
    if (!taken) (entry.node ? selection.errors[*entry.node] : errors[id]) = taken.error().message;
    if (!taken.value_or(false)) continue;
    const bool usable = entry.unsupported.empty() && std::ranges::all_of(entry.taints, tolerated);
    matches[id] = usable ? Match::yes : Match::barred;
    (entry.kind == DeviceKind::gpu    ? selection.gpus
     : entry.kind == DeviceKind::part ? selection.parts
                                      : selection.others) = true;
  }
  for (const NodeId node : catalog_.nodes.ids()) {
    Selection::OnNode there;
    for (const DeviceId id : catalog_.hardware->reach[node]) {
      if (const auto error = errors.find(id); error != errors.end())
        selection.errors.try_emplace(node, error->second);
      if (matches[id] == Match::no) continue;
      const Catalog::Entry& entry = catalog_.entries[id];
      ++there.selected;
      if (!entry.unsupported.empty()) there.unsupported = entry.unsupported;
      if (matches[id] == Match::barred) continue;
      ++there.usable;
      there.gpus += entry.kind == DeviceKind::gpu ? 1 : 0;
    }
    selection.nodes.add(there);
  }
  selection.matches = std::make_shared<const Table<DeviceId, Match>>(std::move(matches));
  return selection;
}

Result<const Selection*> DeviceMatcher::select(const std::vector<std::string>& selectors,
                                               const std::vector<k8s::Toleration>& tolerations) {
  Selectors compiled;
  for (const std::string& source : selectors) {
    const auto [entry, isNew] = selectors_.try_emplace(source);
    Selector& selector = entry->second.value;
    if (isNew) selector.expression = k8s::cel::parse(source);
    entry->second.asked = true;
    if (!selector.expression)
      return fail("the selector {} {}", text::quote(source), selector.expression.error().message);
    compiled.emplace_back(&entry->first, &selector);
  }
  const auto [entry, isNew] = selections_.try_emplace({selectors, tolerations});
  if (isNew) entry->second.value = compute(compiled, tolerations);
  entry->second.asked = true;
  return &entry->second.value;
}

DeviceMatcher::Values DeviceMatcher::valuesOf(const std::string& attribute) {
  Remembered<Values>& known = values_[attribute];
  known.asked = true;
  if (known.value) return known.value;
  const std::string_view whole = attribute;
  const std::size_t slash = whole.find('/');
  std::unordered_map<std::string_view, int> numbers;
  Table<DeviceId, int> values;
  for (const Catalog::Entry& entry : catalog_.entries) {
    const auto value = k8s::findQualified(entry.device->attributes, entry.slice->driver,
                                          whole.substr(0, slash), whole.substr(slash + 1));
    values.add(value && value->front() != k8s::SliceDevice::other
                   ? numbers.try_emplace(*value, static_cast<int>(numbers.size())).first->second
                   : DeviceClaim::missing);
  }
  return known.value = std::make_shared<const Table<DeviceId, int>>(std::move(values));
}

}  // namespace ebb::controller
