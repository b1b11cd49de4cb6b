// Multiplies a slab (see slab.h). A Format unpacks the weights (see unpacking.h), and a Product
// does the arithmetic (see integer_product.h).
//
// Weights stay in the file's layout, so that they can stay mapped and a GPU can still take large
// batches. They are unpacked as they are used: into registers for one or two tokens, and otherwise
// into a buffer in the L1 cache, which then serves all tokens.
//
// "Vector v" of a matrix means its kLanes rows from v * kLanes on, with one row in each lane.
#include "kernels/matmul/slab.h"

#include <algorithm>

#include "kernels/matmul/float_product.h"
#include "kernels/matmul/integer_product.h"
#include "kernels/matmul/iq_formats.h"
#include "kernels/matmul/k_formats.h"
#include "kernels/matmul/paired_product.h"
#include "kernels/matmul/simple_formats.h"
#include "kernels/simd/row_dots.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {
namespace {

// Fetches the weights that come next a little at each step, so that memory and arithmetic overlap.
// The hardware does not foresee them, since a panel is read across many rows at once.
class WeightPrefetcher {
 public:
  WeightPrefetcher(const std::byte* from, Index bytes, Index steps)
      : next_(from), each_(divide_up(bytes, steps)) {}

  HWY_INLINE void step() {
    prefetch(next_, each_);
    next_ += each_;
  }

 private:
  const std::byte* next_;
  Index each_;
};

// The rows of one vector. The last vector is moved back to end with the matrix, so it may overlap
// the one before.
HWY_INLINE LaneRows rows_of(const Slab& slab, Index vector) {
  const Index first = std::min(vector * kLanes, slab.matrix_rows - kLanes);
  return {slab.matrix + (first * slab.row_stride), slab.row_stride};
}

// Writes one vector's results, without the rows in which it overlaps the vector before.
HWY_INLINE void write_rows(const Slab& slab, Index vector, Floats sums, float* output) {
  const Index first = vector * kLanes;
  const Index count = slab.matrix_rows - first;
  if (count >= kLanes) {
    StoreU(sums, kFloats, output + first);
  } else if (count > 0) {
    StoreN(SlideDownLanes(kFloats, sums, kLanes - count), kFloats, output + first, count);
  }
}

template <typename Input, int kCount>
HWY_INLINE std::array<const Input*, kCount> inputs_of(const TokenRows* tokens) {
  std::array<const Input*, kCount> inputs;
  HWY_UNROLL(16)
  for (int i = 0; i < kCount; ++i) inputs[i] = reinterpret_cast<const Input*>(tokens[i].input);
  return inputs;
}

// Multiplies each group as soon as it is unpacked.
template <typename Format, typename Product, int kCount>
HWY_NOINLINE HWY_FLATTEN void multiply_in_registers(const Slab& slab) {
  constexpr Index kStepBytes = divide_up(Format::kBlockBytes * kLanes, Format::kGroups);
  const Index blocks = slab.depth / (kGroup * Format::kGroups);
  const auto inputs = inputs_of<typename Product::Input, kCount>(slab.tokens.data());
  const Index end = std::min(slab.panels.end * kPanelVectors, divide_up(slab.matrix_rows, kLanes));
  for (Index vector = slab.panels.begin * kPanelVectors; vector < end; ++vector) {
    const LaneRows rows = rows_of(slab, vector);
    WeightPrefetcher prefetcher(rows.first + (kLanes * rows.stride), kStepBytes, 1);
    auto sums = zero_vectors<kCount, 1>();
    Index at = 0;
    for (Index block = 0; block < blocks; ++block) {
      Format::unpack(rows.after(block * Format::kBlockBytes), [&](const auto& group) HWY_ATTR {
        typename Product::Weights weights;
        Product::convert(group, weights);
        Product::accumulate(&weights, inputs, at++, sums);
        prefetcher.step();
      });
    }
    HWY_UNROLL(4)
    for (int token = 0; token < kCount; ++token) {
      write_rows(slab, vector, sums[token][0], slab.tokens[token].output);
    }
  }
}

// For float weights and few tokens. Floats need no unpacking, so plain dot products along each row
// are quicker than transposing rows into lanes.
template <typename Rows>
void multiply_row_by_row(const Slab& slab) {
  const Index end = std::min(slab.panels.end * kPanelRows, slab.matrix_rows);
  for (Index row = slab.panels.begin * kPanelRows; row < end; row += 2) {
    const std::byte* first = slab.matrix + (row * slab.row_stride);
    const bool has_second = row + 1 < end;
    const std::array rows{first, has_second ? first + slab.row_stride : first};
    for_each_tile<kRegisters / 4>(std::ssize(slab.tokens), [&]<int kCount>(Index token) HWY_ATTR {
      const auto dots =
          dot_two_rows<Rows>(rows.data(), slab.depth, inputs_of<float, kCount>(&slab.tokens[token]),
                             {first + (2 * slab.row_stride), slab.row_stride});
      for (int i = 0; i < kCount; ++i) {
        slab.tokens[token + i].output[row] = dots[i][0];
        if (has_second) slab.tokens[token + i].output[row + 1] = dots[i][1];
      }
    });
  }
}

// Unpacks the groups `chunk` of one vector. It writes every kPanelVectors-th element of `unpacked`,
// so that a panel's vectors are interleaved.
template <typename Format, typename Product>
HWY_NOINLINE HWY_FLATTEN void unpack_chunk(LaneRows rows, Range chunk,
                                           typename Product::Weights* HWY_RESTRICT unpacked) {
  for (Index block = chunk.begin / Format::kGroups; block < chunk.end / Format::kGroups; ++block) {
    Format::unpack(rows.after(block * Format::kBlockBytes), [&](const auto& group) HWY_ATTR {
      Product::convert(group, *unpacked);
      unpacked += kPanelVectors;
    });
  }
}

// Multiplies one unpacked chunk of a panel by kCount tokens, and adds the results to `totals`. The
// first chunk overwrites them.
template <typename Product, int kCount>
HWY_NOINLINE void multiply_tile(const typename Product::Weights* unpacked, Range chunk,
                                const TokenRows* tokens, float* totals,
                                WeightPrefetcher& prefetcher) {
  const auto inputs = inputs_of<typename Product::Input, kCount>(tokens);
  auto sums = zero_vectors<kCount, kPanelVectors>();
  for (Index at = chunk.begin; at < chunk.end; ++at, unpacked += kPanelVectors) {
    prefetcher.step();
    Product::accumulate(unpacked, inputs, at, sums);
  }
  HWY_UNROLL(16)
  for (int i = 0; i < kCount * kPanelVectors; ++i) {
    Floats sum = sums[i / kPanelVectors][i % kPanelVectors];
    if (chunk.begin > 0) sum = Add(sum, Load(kFloats, totals + (i * kLanes)));
    Store(sum, kFloats, totals + (i * kLanes));
  }
}

// For many tokens. It goes along the rows a chunk of groups at a time, so that the matching chunk
// of all tokens' inputs stays in the L2 cache while each panel is multiplied by it.
template <typename Format, typename Product>
void multiply_from_buffer(const Slab& slab) {
  const Index groups = slab.depth / kGroup;
  const auto tokens = std::ssize(slab.tokens);
  const auto totals = [&](Index panel, Index token) {
    return slab.sums + ((((panel - slab.panels.begin) * tokens) + token) * kPanelRows);
  };
  WeightPrefetcher prefetcher(slab.matrix + (slab.panels.end * kPanelRows * slab.row_stride),
                              kPanelRows * slab.row_stride,
                              groups * divide_up(tokens, Product::kTokens));
  std::array<typename Product::Weights, Product::kChunk * kPanelVectors> unpacked;
  for (Index first = 0; first < groups; first += Product::kChunk) {
    const Range chunk{first, std::min(first + Product::kChunk, groups)};
    for (Index panel = slab.panels.begin; panel < slab.panels.end; ++panel) {
      for (int v = 0; v < kPanelVectors; ++v) {
        unpack_chunk<Format, Product>(rows_of(slab, (panel * kPanelVectors) + v), chunk,
                                      &unpacked[v]);
      }
      for_each_tile<Product::kTokens>(tokens, [&]<int kCount>(Index token) HWY_ATTR {
        multiply_tile<Product, kCount>(unpacked.data(), chunk, &slab.tokens[token],
                                       totals(panel, token), prefetcher);
      });
    }
  }
  for (Index token = 0; token < tokens; ++token) {
    for (Index v = slab.panels.begin * kPanelVectors; v < slab.panels.end * kPanelVectors; ++v) {
      const float* sums = totals(v / kPanelVectors, token) + (v % kPanelVectors * kLanes);
      write_rows(slab, v, Load(kFloats, sums), slab.tokens[token].output);
    }
  }
}

template <typename Element>
void multiply_floats(const Slab& slab) {
  constexpr std::size_t kFewTokens = 12;
  if (slab.tokens.size() <= kFewTokens) return multiply_row_by_row<PlainRows<Element>>(slab);
  multiply_from_buffer<FloatFormat<Element>, FloatProduct>(slab);
}

template <typename Format, typename Product>
void multiply_codes(const Slab& slab) {
  if (slab.tokens.size() == 1) return multiply_in_registers<Format, Product, 1>(slab);
  if (slab.tokens.size() == 2) return multiply_in_registers<Format, Product, 2>(slab);
  multiply_from_buffer<Format, Product>(slab);
}

template <typename Product>
void prepare_row(const float* input, Index depth, std::byte* prepared) {
  auto* groups = reinterpret_cast<typename Product::Input*>(prepared);
  for (Index at = 0; at < depth / kGroup; ++at) Product::prepare(input + (at * kGroup), groups[at]);
}

template <typename Element>
SlabRoutines float_routines(Index depth) {
  return {depth * static_cast<Index>(sizeof(float)), nullptr, multiply_floats<Element>};
}

template <typename Product>
SlabRoutines preparing_for(Index depth, void (*multiply)(const Slab&)) {
  return {depth / kGroup * static_cast<Index>(sizeof(typename Product::Input)),
          prepare_row<Product>, multiply};
}

template <typename Format>
std::optional<SlabRoutines> routines_for(Index depth, Index tokens) {
  constexpr Coding kCoding = Format::Group::kCoding;
  constexpr Index kFewestPairedTokens = 16;
  if (depth % (kGroup * Format::kGroups) != 0) return std::nullopt;
  // These formats are slow to unpack into lanes. One token does not repay that, so ggml's
  // row-by-row kernel is faster.
  constexpr bool kIsSlowToUnpack =
      std::is_base_of_v<GridFormat, Format> ||
      (!kHasByteDot && (kCoding.scales > 1 || std::is_same_v<Format, Iq4Xs>));
  if (kIsSlowToUnpack && tokens == 1) return std::nullopt;
  if constexpr (kCoding.is_signed && !kHasByteDot) {
    if (tokens >= kFewestPairedTokens) {
      return preparing_for<PairedProduct>(depth, multiply_from_buffer<Format, PairedProduct>);
    }
  }
  using Product = IntegerProduct<kCoding>;
  return preparing_for<Product>(depth, multiply_codes<Format, Product>);
}

}  // namespace

std::optional<SlabRoutines> slab_routines(Type type, Index depth, Index tokens) {
  constexpr Index kMostTokensForGgml = 32;
  if (depth == 0 || depth % kGroup != 0) return std::nullopt;
  switch (type) {
    case Type::kF32:  // ggml multiplies these as fast, until there are many tokens
      if (tokens <= kMostTokensForGgml) return std::nullopt;
      return float_routines<float>(depth);
    case Type::kF16:
      return float_routines<hwy::float16_t>(depth);
    case Type::kBf16:
      return float_routines<hwy::bfloat16_t>(depth);
    case Type::kQ8_0:
      return routines_for<Q8_0>(depth, tokens);
    case Type::kQ5_0:
      return routines_for<Q5_0>(depth, tokens);
    case Type::kQ4_0:
      return routines_for<Q4_0>(depth, tokens);
    case Type::kQ2K:
      return routines_for<Q2K>(depth, tokens);
    case Type::kQ3K:
      return routines_for<Q3K>(depth, tokens);
    case Type::kQ4K:
      return routines_for<Q4K>(depth, tokens);
    case Type::kQ5K:
      return routines_for<Q5K>(depth, tokens);
    case Type::kQ6K:
      return routines_for<Q6K>(depth, tokens);
    case Type::kIq2S:
      return routines_for<Iq2S>(depth, tokens);
    case Type::kIq3Xxs:
      return routines_for<Iq3Xxs>(depth, tokens);
    case Type::kIq3S:
      return routines_for<Iq3S>(depth, tokens);
    case Type::kIq4Nl:
      return routines_for<Iq4Nl>(depth, tokens);
    case Type::kIq4Xs:
      return routines_for<Iq4Xs>(depth, tokens);
    case Type::kMxfp4:
      return routines_for<Mxfp4>(depth, tokens);
    default:
      return std::nullopt;
  }
}

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
