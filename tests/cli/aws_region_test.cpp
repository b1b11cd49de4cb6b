#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "cli/args/aws_credentials.h"
#include "support/temp_folder.h"

namespace reprise::cli {
namespace {

class AwsRegion : public ::testing::Test {
 protected:
  void SetUp() override { unset_all(); }
  void TearDown() override { unset_all(); }

  static void unset_all() {
    for (const char* name : {"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_CONFIG_FILE",
                             "AWS_SHARED_CREDENTIALS_FILE"}) {
      unsetenv(name);
    }
  }
};

TEST_F(AwsRegion, ComesFromAVariableOrElseFromTheProfile) {
  const testing::TempFolder folder;
  const std::filesystem::path config = folder.path / "config";
  const std::filesystem::path credentials = folder.path / "credentials";
  setenv("AWS_CONFIG_FILE", config.c_str(), 1);
  setenv("AWS_SHARED_CREDENTIALS_FILE", credentials.c_str(), 1);
  EXPECT_EQ(aws_region(), "");
  std::ofstream(config) << "[default]\nregion = eu-west-1 # home\n[profile  work]\r\n"
                           "region=ap-south-1\r\n[sso-session work]\nregion = us-west-1\n";
  EXPECT_EQ(aws_region(), "eu-west-1");
  setenv("AWS_PROFILE", "other", 1);
  EXPECT_EQ(aws_region(), "");
  setenv("AWS_PROFILE", "work", 1);
  EXPECT_EQ(aws_region(), "ap-south-1");
  std::ofstream(credentials) << "[work]\nregion = sa-east-1\n";
  EXPECT_EQ(aws_region(), "sa-east-1");
  setenv("AWS_DEFAULT_REGION", "us-east-2", 1);
  EXPECT_EQ(aws_region(), "us-east-2");
}

}  // namespace
}  // namespace reprise::cli
