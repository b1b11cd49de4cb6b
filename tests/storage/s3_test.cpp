// The tests that need no S3 store. test_bucket.py and test_s3.py in tests/e2e/cache have the rest.
#include "storage/s3/s3.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace reprise::storage {
namespace {

BucketOptions options(const std::string& url, const std::string& endpoint = "") {
  return {.url = url, .endpoint = endpoint};
}

std::string refused(const BucketOptions& options) {
  try {
    address_of(options);
  } catch (const Error& error) {
    return error.field();
  }
  return "";
}

TEST(BucketAddress, IsAHostAtAwsAndAPathElsewhere) {
  EXPECT_EQ(address_of(options("s3://team")).base, "https://team.s3.us-east-1.amazonaws.com");
  EXPECT_EQ(address_of(options("s3://a.b")).base, "https://s3.us-east-1.amazonaws.com/a.b");
  EXPECT_EQ(address_of(options("s3://team/x", "http://store:9000/")).base,
            "http://store:9000/team");
}

TEST(BucketAddress, SlashesDoNotMatter) {
  EXPECT_EQ(address_of(options("s3://team/")).prefix, "");
  for (const char* url : {"s3://team/a/b", "s3://team/a/b/", "s3://team//a//b"}) {
    EXPECT_EQ(address_of(options(url)).prefix, "a/b/");
  }
}

TEST(BucketAddress, NamesWhatIsWrong) {
  for (const char* url : {"team", "s3://", "https://team", "s3://a@b/c", "s3://team/../x"}) {
    EXPECT_EQ(refused(options(url)), "--cache-url");
  }
  EXPECT_EQ(refused(options("s3://team", "store:9000")), "AWS_ENDPOINT_URL");
}

TEST(S3, ReadsAListingAndNothingElse) {
  const S3::Page page = parse_page(
      "<ListBucketResult xmlns=\"x\"><KeyCount>2</KeyCount>"
      "<Contents><Key>a&amp;b/one</Key><ETag>e</ETag><Size>5000000000</Size></Contents>"
      "<Contents><Size>0</Size><Key>two</Key></Contents>"
      "<IsTruncated>true</IsTruncated></ListBucketResult>");
  ASSERT_EQ(page.objects.size(), 2);
  EXPECT_EQ(page.objects[0].name, "one");
  EXPECT_EQ(page.objects[0].bytes, 5'000'000'000);
  EXPECT_EQ(page.objects[1].name, "two");
  EXPECT_TRUE(page.is_cut);
  EXPECT_THROW(parse_page("<ListBucketResult><Contents>"), Error);
}

TEST(S3, EncodesAsSignatureVersion4Does) {
  EXPECT_EQ(percent_encoded("aZ9-._~ +/=*é"), "aZ9-._~%20%2B%2F%3D%2A%C3%A9");
}

}  // namespace
}  // namespace reprise::storage
