#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "relight/metrics/service.hpp"

namespace httplib {
class Server;
}

namespace relight::metrics {

/// Answers GET requests on a few threads of its own.
class HttpServer {
 public:
  /// Throws an Error that names the address if it cannot be bound.
  HttpServer(const std::string& address, std::function<Response(const Request&)> handler);
  /// Waits for requests in progress.
  ~HttpServer();

  /// With the port that was picked, and this machine's own address in place of a wildcard.
  const std::string& address() const { return address_; }

 private:
  std::unique_ptr<httplib::Server> server_;
  std::string address_;
  std::thread thread_;
};

}  // namespace relight::metrics
