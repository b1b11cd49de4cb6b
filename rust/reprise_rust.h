// The C side of src/lib.rs. No call panics, and any thread may make one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <string>
#include <string_view>

extern "C" {

struct RepriseCompiler;
struct RepriseMatcher;
struct RepriseTemplate;
struct RepriseVariables;
struct RepriseWatch;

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
// Renders the first `kept` of the messages in `common`, and then those in `own`. Any other variable
// of `own` hides the one in `common`. Returns false on failure.
bool reprise_template_render(const RepriseTemplate* compiled, const RepriseVariables* common,
                             std::size_t kept, const RepriseVariables* own, RepriseSink sink);
void reprise_template_free(RepriseTemplate* compiled);

// `json` is an object. Returns null on failure.
RepriseVariables* reprise_variables_new(RepriseText json, RepriseSink sink);
void reprise_variables_free(RepriseVariables* variables);

// These four give the sink their result, or return false and give it the reason. Each is described
// where it is defined: in normalize.rs, loosen.rs and validate.rs.
bool reprise_schema_normalize(RepriseText schema, RepriseSink sink);
bool reprise_schema_loosen(RepriseText schema, RepriseSink sink);
bool reprise_schema_violation(RepriseText schema, RepriseText value, RepriseSink sink);
bool reprise_grammar_violation(RepriseText definition, bool is_lark, RepriseText text,
                               RepriseSink sink);

struct ReprisePiece {
  RepriseText text;
  bool ends_reply;
};

// Builds the trie of a vocabulary. Returns null on failure.
RepriseCompiler* reprise_compiler_new(const ReprisePiece* pieces, std::size_t count,
                                      RepriseSink sink);
void reprise_compiler_free(RepriseCompiler* compiler);

// Follows one reply through a grammar, on one thread at a time. A text that came lately is not
// compiled again, unless each of its terminals is one character or token. Returns null on failure.
RepriseMatcher* reprise_matcher_new(const RepriseCompiler* compiler, RepriseText lark,
                                    bool by_character, RepriseSink sink);
// Quick tests: whether the reply may end here, and whether any other token may come next.
bool reprise_matcher_may_end(RepriseMatcher* matcher, RepriseSink sink);
bool reprise_matcher_allows(RepriseMatcher* matcher, std::uint32_t token, RepriseSink sink);
// Sets one bit for each token that may come next. This and the next return false on failure.
bool reprise_matcher_mask(RepriseMatcher* matcher, std::uint32_t* words, std::size_t count,
                          RepriseSink sink);
bool reprise_matcher_accept(RepriseMatcher* matcher, std::uint32_t token, RepriseSink sink);
// A copy that goes on by itself, on the same thread.
RepriseMatcher* reprise_matcher_clone(const RepriseMatcher* matcher);
void reprise_matcher_free(RepriseMatcher* matcher);

// If a watch is not freed within 3 s, the matcher's running call and all its later ones fail.
RepriseWatch* reprise_watch_new(const RepriseMatcher* matcher);
void reprise_watch_free(RepriseWatch* watch);

// Finds a PNG's size from its header. Returns false on failure.
bool reprise_png_size(RepriseText file, std::uint32_t* width, std::uint32_t* height,
                      RepriseSink sink);
// Fills `rgba`, whose `size` must be four bytes for each pixel. Returns false on failure.
bool reprise_png_decode(RepriseText file, std::uint8_t* rgba, std::size_t size, RepriseSink sink);
// Returns a JPEG's EXIF orientation, from 1 to 8. It is 1, for upright, if none can be found.
std::uint8_t reprise_jpeg_orientation(RepriseText file, RepriseSink sink);

// What these functions have allocated on this thread, less what they have freed on it.
std::ptrdiff_t reprise_allocated_bytes();
}

namespace reprise::rust {

inline RepriseSink sink_to(std::string& out) {
  const auto write = [](void* target, RepriseText text) noexcept {
    static_cast<std::string*>(target)->assign(text.data, text.size);
  };
  return {.write = write, .target = &out};
}

// For the reason that a schema or a grammar gave. A lack of memory is not their fault.
inline void throw_if_out_of_memory(const std::string& reason) {
  if (reason == "out of memory") throw std::bad_alloc();
}

inline RepriseText borrow(std::string_view text) {
  return {.data = text.data(), .size = text.size()};
}

}  // namespace reprise::rust
