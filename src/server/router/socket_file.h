#pragma once

#include <cstdio>
#include <string>
#include <utility>

namespace reprise::server {

// Owns the path of a Unix socket, and removes the socket's file when destroyed. Removing the folder
// around the socket is not enough, because on Windows std::filesystem cannot inspect a socket.
class SocketFile {
 public:
  explicit SocketFile(std::string path) : path_(std::move(path)) {}
  SocketFile(const SocketFile&) = delete;
  SocketFile& operator=(const SocketFile&) = delete;
  ~SocketFile() { std::remove(path_.c_str()); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace reprise::server
