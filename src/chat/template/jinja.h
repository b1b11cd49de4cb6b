#pragma once

#include <cstddef>
#include <memory>
#include <string>

struct RepriseTemplate;
struct RepriseVariables;

namespace reprise::chat {

// A compiled Jinja template, which renders as Python's Jinja2 does under Hugging Face's settings.
// The renderer itself is in rust/. ChatTemplate owns it. It is immutable, so any thread may call
// it.
class Jinja {
 public:
  // Variables that have been parsed into the renderer's own form, for any number of renders. Copies
  // share them.
  using Variables = std::shared_ptr<const RepriseVariables>;

  // Parses `json`, an object with one member for each variable. Throws a kInvalid Error if the
  // renderer cannot represent it.
  static Variables variables(const std::string& json);

  // Throws an Error, which names the line at fault, if `source` does not compile.
  explicit Jinja(const std::string& source);

  // Renders with the variables of both `common` and `own`, and `own` wins where both have one. The
  // exception is `messages`, which is the first `kept` messages of `common` and then those of
  // `own`. Throws a kInvalid Error if the template raises an error or exceeds a limit.
  std::string render(const Variables& common, std::size_t kept, const Variables& own) const;

 private:
  std::unique_ptr<RepriseTemplate, void (*)(RepriseTemplate*)> compiled_;
};

}  // namespace reprise::chat
