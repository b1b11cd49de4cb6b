#pragma once

#include <deque>

#include "chat/schema/form.h"

namespace reprise::chat {

class NormalSchema;

// Owns the forms and shapes of one schema, which point to each other and may form cycles. They are
// in deques, so adding to the graph or moving it keeps those pointers valid.
struct FormGraph {
  std::deque<Form> forms;
  std::deque<ValueShape> shapes;
  const ValueShape* root = &any_value();
};

// Converts a schema to forms (see form.h). The work is bounded by NormalSchema::spend(), and the
// parts of a schema that are not reached within that bound allow any value.
FormGraph derive_forms(NormalSchema& schema);

}  // namespace reprise::chat
