#include "chat/schema/schema.h"

#include <reprise_rust.h>

#include "base/error.h"
#include "chat/schema/normal_schema.h"

namespace reprise::chat {
namespace {

[[noreturn]] void fail(const std::string& reason) {
  rust::throw_if_out_of_memory(reason);
  throw Error::failed("cannot use a JSON Schema: " + reason);
}

}  // namespace

Schema::Schema(const std::string& text) {
  if (!reprise_schema_normalize(rust::borrow(text), rust::sink_to(normal_text_)))
    fail(normal_text_);
  NormalSchema normal(normal_text_);
  fault_ = normal.fault();
  forms_ = derive_forms(normal);
  objects_ = objects_of(shape());
}

std::string Schema::violation(const std::string& value) const {
  std::string answer;
  if (!reprise_schema_violation(rust::borrow(normal_text_), rust::borrow(value),
                                rust::sink_to(answer))) {
    fail(answer);
  }
  return answer;
}

std::size_t Schema::bytes() const {
  std::size_t bytes = sizeof(Schema) + normal_text_.size();
  for (const Form& form : forms_.forms) {
    bytes += sizeof(Form) + form.string_schema.size() + form.number_schema.size();
    for (const Constant& one : form.constants) bytes += sizeof(Constant) + one.text.size();
    for (const Property& one : form.properties) bytes += sizeof(Property) + one.name.size();
  }
  return bytes;
}

}  // namespace reprise::chat
