#include "resolver.hpp"

#include <array>
#include <mutex>
#include <thread>

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>

namespace relight::bus {

bool needs_resolving(const Address& address) {
  in6_addr unused{};
  return !address.is_unix() && inet_pton(AF_INET, address.host.c_str(), &unused) != 1 &&
         inet_pton(AF_INET6, address.host.c_str(), &unused) != 1;
}

Resolution resolve(const Address& address) {
  if (!needs_resolving(address)) return {{address}, {}};
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(address.host.c_str(), nullptr, &hints, &first); error != 0) {
    return {{}, fmt::format("cannot look up {}: {}", address.host, gai_strerror(error))};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{first, freeaddrinfo};
  Resolution resolution;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
      if (entry->ai_family != family) continue;
      std::array<char, NI_MAXHOST> host{};
      getnameinfo(entry->ai_addr, entry->ai_addrlen, host.data(), host.size(), nullptr, 0,
                  NI_NUMERICHOST);
      resolution.addresses.push_back({host.data(), address.port});
    }
  }
  return resolution;
}

Handle resolve_later(Loop& loop, const Address& address,
                     std::function<void(const Resolution&)> callback) {
  struct Lookup {
    std::function<void(const Resolution&)> callback;
    std::mutex mutex;
    /// Until the handle ends, which proves that the loop still exists.
    bool wanted = true;
  };
  const auto lookup = std::make_shared<Lookup>();
  lookup->callback = std::move(callback);
  // A lookup cannot be interrupted, and nothing should wait for one that is no longer wanted.
  std::thread{[&loop, lookup, address] {
    Resolution resolution = resolve(address);
    const std::lock_guard lock{lookup->mutex};
    if (!lookup->wanted) return;
    loop.post([lookup, resolution = std::move(resolution)] {
      if (lookup->wanted) lookup->callback(resolution);
    });
  }}.detach();
  return Handle{[lookup] {
    const std::lock_guard lock{lookup->mutex};
    lookup->wanted = false;
  }};
}

}  // namespace relight::bus
