// The C interface of the Rust crate, which wraps minijinja, llguidance, a JSON Schema validator and
// image decoders. src/lib.rs implements it. Any thread may call it, and a panic becomes an ordinary
// failure. Each object that a function returns must be passed to its `_free` function.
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

// Receives a call's text result, or the reason why the call failed. The text is valid only until
// `write` returns. sink_to() makes one that fills a string.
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

// Each of these four passes its result to the sink and returns true, or passes the reason and
// returns false. normalize.rs, loosen.rs and validate.rs describe them.
bool reprise_schema_normalize(RepriseText schema, RepriseSink sink);
bool reprise_schema_loosen(RepriseText schema, RepriseSink sink);
bool reprise_schema_violation(RepriseText schema, RepriseText value, RepriseSink sink);
bool reprise_grammar_violation(RepriseText definition, bool is_lark, RepriseText text,
                               RepriseSink sink);

// One token of a vocabulary.
struct ReprisePiece {
  RepriseText text;
  bool ends_reply;
};

// Builds the trie of a vocabulary. Returns null on failure.
RepriseCompiler* reprise_compiler_new(const ReprisePiece* pieces, std::size_t count,
                                      RepriseSink sink);
void reprise_compiler_free(RepriseCompiler* compiler);

// Compiles a grammar in Lark, and returns a matcher that tracks one reply through it, or null on
// failure. One thread at a time may use the matcher. Recent grammars are cached. Set `by_character`
// if each terminal is one character or token: such a grammar gets other limits, and is not cached.
RepriseMatcher* reprise_matcher_new(const RepriseCompiler* compiler, RepriseText lark,
                                    bool by_character, RepriseSink sink);
// Two tests that are cheaper than a mask: whether the reply may end here, and whether a token that
// does not end it may come next.
bool reprise_matcher_may_end(RepriseMatcher* matcher, RepriseSink sink);
bool reprise_matcher_allows(RepriseMatcher* matcher, std::uint32_t token, RepriseSink sink);
// Sets one bit for each token that may come next. This and the next return false on failure.
bool reprise_matcher_mask(RepriseMatcher* matcher, std::uint32_t* words, std::size_t count,
                          RepriseSink sink);
bool reprise_matcher_accept(RepriseMatcher* matcher, std::uint32_t token, RepriseSink sink);
// Returns a copy that advances independently. Use it on the same thread as the original.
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

// Throws std::bad_alloc if a call failed for lack of memory, so that the request's schema or
// grammar is not blamed.
inline void throw_if_out_of_memory(const std::string& reason) {
  if (reason == "out of memory") throw std::bad_alloc();
}

inline RepriseText borrow(std::string_view text) {
  return {.data = text.data(), .size = text.size()};
}

}  // namespace reprise::rust
