#include "chat/template/jinja.h"

#include <reprise_rust.h>

#include "base/error.h"

namespace reprise::chat {

using rust::borrow;
using rust::sink_to;

Jinja::Jinja(const std::string& source) : compiled_(nullptr, reprise_template_free) {
  std::string reason;
  compiled_.reset(reprise_template_compile(borrow(source), sink_to(reason)));
  if (!compiled_) throw Error::failed("the chat template does not compile: " + reason);
}

Jinja::Variables Jinja::variables(const std::string& json) {
  std::string reason;
  Variables parsed(reprise_variables_new(borrow(json), sink_to(reason)), reprise_variables_free);
  if (!parsed) throw Error::invalid("messages", "the chat template cannot take them: " + reason);
  return parsed;
}

std::string Jinja::render(const Variables& common, std::size_t kept, const Variables& own) const {
  std::string out;
  if (!reprise_template_render(compiled_.get(), common.get(), kept, own.get(), sink_to(out))) {
    throw Error::invalid("messages", "the chat template refused them: " + out);
  }
  return out;
}

}  // namespace reprise::chat
