#include "base/image.h"

#include <webp/encode.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "engine/engine.h"
#include "engine/vision/decode_image.h"
#include "engine/vision/image_checks.h"
#include "engine/vision/projector.h"
#include "support/llama_faults.h"
#include "support/models.h"
#include "support/noise.h"

namespace reprise::engine {
namespace {

using namespace reprise::testing;  // NOLINT(google-build-using-namespace)
using namespace std::string_literals;

std::string four_bytes(int number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string bmp_header(int width, int height) {
  return "BM" + std::string(8, '\0') + four_bytes(54) + four_bytes(40) + four_bytes(width) +
         four_bytes(height) + "\1\0\30\0"s + std::string(24, '\0');
}

std::string bmp(int width, int height) {
  std::string file = bmp_header(width, height);
  for (const Token token : noise(3 * width * height, 1)) file += static_cast<char>(token);
  return file;
}

std::string big_endian(int number) {
  const std::string bytes = four_bytes(number);
  return {bytes.rbegin(), bytes.rend()};
}

// PNG's colour types.
constexpr char kGrey = 0;
constexpr char kRgb = 2;
constexpr char kPalette = 3;
constexpr char kGreyAndAlpha = 4;

// The checksum is wrong, which the decoder must tolerate.
std::string png_chunk(const char* name, const std::string& data) {
  return big_endian(static_cast<int>(data.size())) + name + data + "CRC?";
}

// Each of the `rows` starts with its filter's byte. They are stored without compression.
std::string png(int width, int height, char bits, char colour_type, const std::string& rows,
                const std::string& other_chunks = "") {
  const int size = static_cast<int>(rows.size());
  const std::string header =
      big_endian(width) + big_endian(height) + bits + colour_type + "\0\0\0"s;
  const std::string zlib =
      "\x78\1\1" + four_bytes(size).substr(0, 2) + four_bytes(~size).substr(0, 2) + rows + "SUM?";
  return "\x89PNG\r\n\x1A\n" + png_chunk("IHDR", header) + other_chunks + png_chunk("IDAT", zlib) +
         png_chunk("IEND", "");
}

std::string problem(const std::string& file) {
  try {
    check_image(file);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(ImageSize, IsReadFromEachKindOfHeader) {
  const std::string thumbnail = "\xFF\xE1\0\x0B\xFF\xC0\0\x11\x08\0\1\0\1"s;
  const std::string frame = "\xFF\xC2\0\x0B\x08\0\3\x4E\x20\1\1\x11\0"s;
  for (const std::string& file :
       {png(20000, 3, 8, kGrey, ""), "GIF89a\x20\x4E\3\0\0\0\0"s,
        "\xFF\xD8" + thumbnail + "\0\xFF"s + frame, bmp_header(20000, -3)}) {
    EXPECT_TRUE(problem(file).starts_with("the image is 20000 by 3 pixels")) << problem(file);
    EXPECT_EQ(problem(file.substr(0, 5)), "the image is damaged");
  }
  const std::string data(1 << 20, '\0');
  EXPECT_EQ(problem(bmp_header(8192, 8192) + data), "");
  EXPECT_NE(problem(bmp_header(8192, 8193) + data), "");
  EXPECT_EQ(problem(bmp_header(4096, 4096)), "");
  EXPECT_NE(problem(bmp_header(4096, 4097)), "");
  EXPECT_NE(problem(bmp_header(0, 1)), "");
}

// Stored entries are named by these pixels, so no other decoder may round or blend differently.
TEST(Png, GivesThePixelsThatStoredEntriesAreNamedBy) {
  using Bytes = std::vector<unsigned char>;
  EXPECT_EQ(decode_image(png(2, 1, 2, kGrey, "\0\x60"s)).pixels,
            (Bytes{85, 85, 85, 170, 170, 170}));
  EXPECT_EQ(decode_image(png(2, 1, 8, kGreyAndAlpha, "\0\0\x33\x0A\xFF"s)).pixels,
            (Bytes{204, 204, 204, 10, 10, 10}));
  EXPECT_EQ(decode_image(png(1, 1, 16, kRgb, "\0\1\xFF\2\xFF\3\xFF"s)).pixels, (Bytes{1, 2, 3}));
  const std::string palette = png_chunk("PLTE", "\1\2\3\4\5\6") + png_chunk("tRNS", "\0"s);
  EXPECT_EQ(decode_image(png(2, 1, 8, kPalette, "\0\0\1"s, palette)).pixels,
            (Bytes{255, 255, 255, 4, 5, 6}));
}

TEST(Png, NeedsAllOfItsRowsAndIgnoresFurtherData) {
  EXPECT_THROW(decode_image(png(1, 2, 8, kGrey, "\0\7"s)), Error);
  const RgbImage padded = decode_image(png(1, 1, 8, kGrey, "\0\7"s + std::string(60'000, 'x')));
  EXPECT_EQ(padded.pixels, std::vector<unsigned char>(3, 7));
}

// Lossless, with the pixels of bmp(), whose rows go upwards.
std::string webp(int width, int height) {
  const std::string rows = bmp(width, height).substr(bmp_header(width, height).size());
  std::string pixels;
  for (std::size_t row = height, size = std::size_t{3} * width; row-- > 0;) {
    pixels += rows.substr(row * size, size);
  }
  std::uint8_t* bytes = nullptr;
  const std::size_t size = WebPEncodeLosslessBGR(
      reinterpret_cast<const std::uint8_t*>(pixels.data()), width, height, 3 * width, &bytes);
  const std::string file(reinterpret_cast<const char*>(bytes), size);
  WebPFree(bytes);
  return file;
}

// Two frames of `still`, on a canvas of this size.
std::string animation(const std::string& still, int width, int height) {
  const auto chunk = [](const char* name, const std::string& data) {
    return name + four_bytes(static_cast<int>(data.size())) + data;
  };
  const std::string size = four_bytes(width - 1).substr(0, 3) + four_bytes(height - 1).substr(0, 3);
  const std::string frame =
      chunk("ANMF", std::string(6, '\0') + size + four_bytes(0) + still.substr(12));
  return chunk("RIFF", "WEBP" + chunk("VP8X", four_bytes(2) + size) +
                           chunk("ANIM", std::string(6, '\0')) + frame + frame);
}

// 24 by 16 pixels, black but for a white square at the top left.
std::string jpeg(const std::string& exif) {
  using std::string_literals::operator""s;
  const std::string metadata =
      "\xFF\xE1\0"s + static_cast<char>(exif.size() + 8) + "Exif\0\0"s + exif;
  return "\xFF\xD8" + metadata + "\xFF\xDB\0\x43\0"s + std::string(64, 1) +
         "\xFF\xC0\x00\x0B\x08\x00\x10\x00\x18\x01\x01\x11\x00\xFF\xC4\x00\x16\x00\x01\x01\x01\x00"
         "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x0A\x0B\xFF\xC4\x00\x14\x10\x01\x00"
         "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xFF\xDA\x00\x08\x01\x01\x00"
         "\x00\x3F\x00\xBF\x86\x00\xE0\x0F\xFF\xD9"s;
}

TEST(Jpeg, IsTurnedUprightByItsExifData) {
  using std::string_literals::operator""s;
  for (char tag = 1; tag <= 8; ++tag) {
    for (const std::string& exif :
         {"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"s + tag + "\0\0\0"s,
          "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + tag + "\0\0"s}) {
      const RgbImage image = decode_image(jpeg(exif));
      EXPECT_EQ(image.width, tag <= 4 ? 24U : 16U);
      const std::size_t all = image.pixels.size() / 3;
      const std::array<std::size_t, 4> clockwise{0, image.width - 1, all - 1, all - image.width};
      for (int corner = 0; corner < 4; ++corner) {
        EXPECT_EQ(image.pixels[3 * clockwise.at(corner)] > 128, corner == (tag - 1) % 4) << +tag;
      }
    }
  }
  EXPECT_EQ(decode_image(jpeg("MM\0*\x7F\0\0\0"s)).width, 24U);
}

TEST(Jpeg, MayNotHaveEndlessScans) {
  std::string file = jpeg("");
  EXPECT_EQ(problem(file), "");
  for (int scan = 0; scan < 500; ++scan) file += "\xFF\xDA";
  EXPECT_EQ(problem(file), "the image has over 500 scans");
}

TEST(Webp, ShowsWhiteThroughTransparentPixels) {
  const std::array<std::uint8_t, 12> rgba{0, 0, 0, 0, 0, 0, 0, 51, 10, 20, 30, 255};
  std::uint8_t* bytes = nullptr;
  const std::size_t size = WebPEncodeLosslessRGBA(rgba.data(), 3, 1, rgba.size(), &bytes);
  const std::string file(bytes, bytes + size);
  WebPFree(bytes);
  const std::vector<unsigned char> seen{255, 255, 255, 204, 204, 204, 10, 20, 30};
  EXPECT_EQ(decode_image(file).pixels, seen);
}

TEST(Webp, IsHeldToTheSizeOfItsCanvas) {
  const std::string still = webp(8, 4);
  EXPECT_EQ(check_image(still), 32);
  EXPECT_TRUE(problem(animation(still, 20000, 4)).starts_with("the image is 20000 by 4 pixels"));
  EXPECT_THROW(decode_image(animation(still, 4, 4)), Error);
  EXPECT_THROW(decode_image(still.substr(0, still.size() - 10)), Error);
  EXPECT_EQ(decode_image(animation(still, 8, 4)).pixels, decode_image(still).pixels);
}

// A prompt of fifty tokens and an image. The hybrid model's image is longer than a micro-batch, and
// takes 16 of libllama's positions.
class Seeing : public ::testing::TestWithParam<const char*> {
 protected:
  using Run = reprise::engine::Run;  // the base class has a Run too

  Seeing() { llama_faults() = {}; }

  BatchResult prefill_image(SequenceId sequence) {
    EXPECT_EQ(engine.run_batch(std::array{Run{sequence, 0, text}}), BatchResult::kDone);
    return engine.run_batch(
        std::array{Run{.sequence = sequence, .from = 50, .tokens = image, .pixels = &pixels}});
  }

  std::vector<float> next_logits(SequenceId sequence) {
    EXPECT_EQ(engine.run_batch(std::array{Run{sequence, end, text, true}}), BatchResult::kDone);
    return {engine.logits(0).begin(), engine.logits(0).end()};
  }

  Blob checkpoint(SequenceId sequence) {
    Blob blob(engine.prepare_checkpoint(sequence));
    engine.save_checkpoint(sequence, blob);
    return blob;
  }

  std::string kind = GetParam();
  Model model{{.path = "models/" + kind + ".gguf",
               .projector = {kind == "hybrid" ? "models/qwen.gguf" : "models/gemma.gguf"}},
              exact_options()};
  Engine engine{model, exact_options(2, 1024)};
  Pixels pixels = model.projector()->prepare(bmp(256, 160));
  Position start = next_image(pixels.tokens, 0);
  Tokens image{pixels.tokens.begin() + start,
               pixels.tokens.begin() + cut_after(pixels.tokens, start + 1)};
  Tokens text = noise(50, 2);
  Tokens path = text + image;
  Position end = length(path);
};

float widest_gap(const std::vector<float>& a, const std::vector<float>& b) {
  float widest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) widest = std::max(widest, std::abs(a[i] - b[i]));
  return widest;
}

TEST_P(Seeing, AWebpIsKnownByItsPixels) {
  EXPECT_EQ(model.projector()->prepare(webp(256, 160)).tokens, pixels.tokens);
}

TEST_P(Seeing, ResumesRightAfterAnImage) {
  EXPECT_EQ(count_positions(image), kind == "hybrid" ? 16 : 64);
  ASSERT_EQ(prefill_image(0), BatchResult::kDone);
  EXPECT_EQ(llama_faults().split_decodes, 0);
  const Blob saved = checkpoint(0);
  Blob span(engine.shape().span_bytes(end));
  engine.save_span(0, 0, end, span);
  const std::vector<float> expected = next_logits(0);

  for (const SequenceId sequence : {1, 0}) {  // a fork, then a rewind
    engine.begin_restore(sequence, 0, end, path);
    engine.finish_restore(sequence, end, saved);
    EXPECT_LT(widest_gap(next_logits(sequence), expected), 1e-4);
  }
  engine.clear(0);
  engine.begin_restore(1, 1, 0, path);
  engine.load_span(1, span, 0, end, end);
  engine.finish_restore(1, end, saved);
  EXPECT_LT(widest_gap(next_logits(1), expected), 1e-4);
}

TEST_P(Seeing, RefusesToCutAnImageOrToForgetIt) {
  ASSERT_EQ(prefill_image(0), BatchResult::kDone);
  Blob span(engine.shape().span_bytes(60));
  EXPECT_THROW(engine.save_span(0, 0, 60, span), Error);
  EXPECT_THROW(engine.begin_restore(1, 0, 60, path), Error);

  ASSERT_EQ(engine.run_batch(std::array{Run{1, 0, text}}), BatchResult::kDone);
  const Blob before = checkpoint(1);
  engine.begin_restore(1, 0, end, path);
  EXPECT_THROW(engine.finish_restore(1, end, before), Error);
}

TEST_P(Seeing, AFailureInAnImageLeavesNothingOfIt) {
  llama_faults().decode = kind == "hybrid" ? 2 : 1;  // its last micro-batch
  EXPECT_EQ(prefill_image(0), BatchResult::kFailed);
  EXPECT_EQ(engine.cells().used(), 0);
  ASSERT_EQ(prefill_image(0), BatchResult::kDone);
  ASSERT_EQ(prefill_image(1), BatchResult::kDone);
  EXPECT_LT(widest_gap(next_logits(0), next_logits(1)), 1e-4);
}

INSTANTIATE_TEST_SUITE_P(Kinds, Seeing, ::testing::Values("hybrid", "window"), kind_name);

}  // namespace
}  // namespace reprise::engine
