#include "scheduler/request/adapters.h"

#include <algorithm>
#include <utility>

#include "engine/model/adapters.h"
#include "engine/model/model.h"

namespace reprise::scheduler {

Adapters::Adapters(const engine::Model& model) {
  for (const engine::Adapter& adapter : model.adapters()) {
    cards_.push_back(
        {adapter.path.string(), engine::adapter_metadata(adapter, "adapter.lora.task_name"),
         engine::adapter_metadata(adapter, "adapter.lora.prompt_prefix"), adapter.scale});
  }
}

Scales Adapters::canonical(std::vector<float> each) const {
  if (std::ranges::equal(each, cards_, {}, {}, &Card::first_scale)) return {};
  std::ranges::replace(each, -0.0F, 0.0F);
  return each;
}

Scales Adapters::defaults() const {
  const std::scoped_lock lock(mutex_);
  return defaults_;
}

void Adapters::set_defaults(Scales scales) {
  const std::scoped_lock lock(mutex_);
  defaults_ = std::move(scales);
}

}  // namespace reprise::scheduler
