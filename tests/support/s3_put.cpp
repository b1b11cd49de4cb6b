// s3_put URL ENDPOINT REGION ACCESS_KEY SECRET_KEY PART_BYTES MILLISECONDS FILE...
//
// Uploads files to a bucket under their names, with Reprise's S3 client. The end-to-end tests use
// it to try multipart uploads with parts that are much smaller than a server's.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "storage/s3/s3.h"

int main(int count, char** arguments) try {
  using reprise::storage::Credentials;
  using reprise::storage::S3;
  using reprise::storage::Timeout;
  const std::vector<std::string> given(arguments + 1, arguments + count);
  S3 s3({.url = given.at(0),
         .endpoint = given.at(1),
         .region = given.at(2),
         .credentials = [&] { return Credentials{given.at(3), given.at(4)}; },
         .part_bytes = std::stoull(given.at(5))});
  const std::chrono::milliseconds time(std::stoi(given.at(6)));
  std::vector<S3::Upload> uploads;
  for (const std::filesystem::path file : std::span(given).subspan(7)) {
    uploads.push_back({file.filename().string(),
                       std::make_unique<std::ifstream>(file, std::ios::binary), file_size(file)});
  }
  s3.put(uploads, {.deadline = Timeout::Clock::now() + time, .silence = std::chrono::minutes(1)});
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
