#include "optimizer/forecast/speed/training_spec.h"

namespace ebb::optimizer {

TrainingSpec TrainingSpec::on(const std::string& type) const {
  TrainingSpec spec = *this;
  if (auto own = spec.stepSecondsByType.extract(type)) spec.stepSeconds = std::move(own.mapped());
  if (auto own = spec.maxLocalBatchSizeByType.extract(type)) spec.maxLocalBatchSize = own.mapped();
  spec.stepSecondsByType.clear();
  spec.maxLocalBatchSizeByType.clear();
  return spec;
}

}  // namespace ebb::optimizer
