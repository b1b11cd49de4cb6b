#pragma once

#include <deque>

#include "chat/schema/form.h"

namespace reprise::chat {

class NormalSchema;

// Holds forms and shapes that point to each other. Moving it keeps those pointers valid.
struct FormGraph {
  std::deque<Form> forms;
  std::deque<ValueShape> shapes;
  const ValueShape* root = &any_value();
};

// The work is bounded. Parts of a schema that it does not reach within the bound allow any value.
FormGraph derive_forms(NormalSchema& schema);

}  // namespace reprise::chat
