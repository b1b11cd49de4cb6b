// peer.h for Linux, which answers through a netlink socket. macOS gets stubs.
#include "base/os/peer.h"

#include <unistd.h>
#ifdef __linux__
#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>
#endif

#include <cstdint>

#include "base/os/sockets.h"

namespace reprise {

std::string own_user() {
  return std::to_string(geteuid());
}

#ifdef __linux__

bool can_tell_users() {
  // Linux also names the owner of a socket that only listens, so this probe needs no connection.
  const NativeSocket probe = open_socket(SOCK_STREAM | SOCK_CLOEXEC);
  const std::optional<sockaddr_in> address = bind_to_any_port(probe, INADDR_LOOPBACK);
  const bool is_told =
      address && listen(probe, 1) == 0 &&
      peer_at({"127.0.0.1", ntohs(address->sin_port)}, {"0.0.0.0", 0}).user == own_user();
  close_socket(probe);
  return is_told;
}

// Uses sock_diag(7), which looks up one socket. /proc/net/tcp would list them all, and it skips
// some while others are closing.
Peer peer_at(const Endpoint& remote, const Endpoint& local) {
  const std::uint8_t family = remote.address.find(':') == std::string::npos ? AF_INET : AF_INET6;
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{.header = {.nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
             .body = {.sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = ~0U}};
  question.header.nlmsg_len = sizeof question;
  inet_diag_sockid& wanted = question.body.id;
  wanted = {.idiag_sport = htons(remote.port),
            .idiag_dport = htons(local.port),
            .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  if (inet_pton(family, remote.address.c_str(), wanted.idiag_src) != 1 ||
      inet_pton(family, local.address.c_str(), wanted.idiag_dst) != 1) {
    return {};
  }

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  if (kernel < 0) return {};
  // The kernel has answered by the time that send() returns.
  const bool is_answered = send(kernel, &question, sizeof question, 0) > 0 &&
                           recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
                           answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
  close(kernel);
  // If there is no such connection, the kernel describes a socket that listens on that port
  // instead.
  if (!is_answered || answer.body.id.idiag_dport != wanted.idiag_dport) return {};
  // A closed socket has no inode. Its uid means nothing, and may appear to be root's.
  if (answer.body.idiag_inode == 0) return {.is_closed = true};
  return {.user = std::to_string(answer.body.idiag_uid)};
}

#else

bool can_tell_users() {
  return false;
}

Peer peer_at(const Endpoint& /*remote*/, const Endpoint& /*local*/) {
  return {};
}

#endif

}  // namespace reprise
