#pragma once

#include <cstddef>
#include <memory>
#include <string>

struct RepriseTemplate;
struct RepriseVariables;

namespace reprise::chat {

// A compiled template that renders as Jinja2 does under Hugging Face's settings. Immutable, so any
// thread may call it.
class Jinja {
 public:
  // Values in the renderer's own form, for any number of renders. Copies share them.
  using Variables = std::shared_ptr<const RepriseVariables>;

  // `json` is an object. Throws kInvalid if the renderer cannot hold it.
  static Variables variables(const std::string& json);

  // Throws an Error that names the line at fault.
  explicit Jinja(const std::string& source);

  // Renders the first `kept` of the messages in `common`, and then those in `own`, whose other
  // variables hide those of `common`. Throws kInvalid if the template raises or passes a limit.
  std::string render(const Variables& common, std::size_t kept, const Variables& own) const;

 private:
  std::unique_ptr<RepriseTemplate, void (*)(RepriseTemplate*)> compiled_;
};

}  // namespace reprise::chat
