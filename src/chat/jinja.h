#pragma once

#include <memory>
#include <string>

struct RepriseTemplate;

namespace reprise::chat {

// A compiled template that renders as Jinja2 does under Hugging Face's settings. Immutable, so any
// thread may call it.
class Jinja {
 public:
  // Throws an Error that names the line at fault.
  explicit Jinja(const std::string& source);

  // `variables` is a JSON object. Throws kInvalid if the template raises or runs too long.
  std::string render(const std::string& variables) const;

 private:
  std::unique_ptr<RepriseTemplate, void (*)(RepriseTemplate*)> compiled_;
};

}  // namespace reprise::chat
