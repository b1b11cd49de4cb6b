// The kernels' view of a ggml tensor: its address, type, sizes and strides. It owns nothing, and
// lets the kernels be written without ggml's headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace reprise::kernels {

using Index = std::int64_t;

// The types that some kernel reads. Their layouts are those of GGUF files.
enum class Type : std::uint8_t {
  kOther,
  kF32,
  kF16,
  kBf16,
  kI32,
  kQ8_0,
  kQ5_0,
  kQ4_0,
  kQ2K,
  kQ3K,
  kQ4K,
  kQ5K,
  kQ6K,
  kIq2S,
  kIq3Xxs,
  kIq3S,
  kIq4Nl,
  kIq4Xs,
  kMxfp4,
};

// The bytes of a block of 32 elements, in the two quantised types that serve for both weights and
// the KV cache. A block is an F16 scale, and then a byte or a nibble for each element.
constexpr int kQ8BlockBytes = 2 + 32;
constexpr int kQ4BlockBytes = 2 + 16;

// As in ggml, axis 0 runs along a row, sizes count elements and strides count bytes.
struct Tensor {
  std::byte* data = nullptr;
  Type type = Type::kOther;
  std::array<Index, 4> size{};
  std::array<Index, 4> stride{};
  bool has_dense_rows = false;  // the elements of a row are adjacent

  bool holds_rows_of(Type wanted) const { return type == wanted && has_dense_rows; }
  Index rows() const { return size[1] * size[2] * size[3]; }

  template <typename Element = float>
  Element* row(Index i1, Index i2 = 0, Index i3 = 0) const {
    return reinterpret_cast<Element*>(data + (i1 * stride[1]) + (i2 * stride[2]) +
                                      (i3 * stride[3]));
  }

  // The row with this number, where rows are counted along axis 1 first, then 2, then 3.
  template <typename Element = float>
  Element* nth_row(Index number) const {
    const Index plane = number / size[1];
    return row<Element>(number % size[1], plane % size[2], plane / size[2]);
  }
};

constexpr Index divide_up(Index count, Index each) {
  return (count + each - 1) / each;
}

constexpr Index round_up(Index count, Index multiple) {
  return divide_up(count, multiple) * multiple;
}

}  // namespace reprise::kernels
