// The C side of src/lib.rs. No call panics, and any thread may make one.
#pragma once

#include <cstddef>

extern "C" {

struct RepriseTemplate;

// Borrowed bytes.
struct RepriseText {
  const char* data;
  std::size_t size;
};

// Takes a call's result, or why it failed. The text is valid only until `write` returns.
struct RepriseSink {
  void (*write)(void* target, RepriseText text);
  void* target;
};

// Returns null on failure.
RepriseTemplate* reprise_template_compile(RepriseText source, RepriseSink sink);
// `variables` is a JSON object. Returns false on failure.
bool reprise_template_render(const RepriseTemplate* compiled, RepriseText variables,
                             RepriseSink sink);
void reprise_template_free(RepriseTemplate* compiled);
}
