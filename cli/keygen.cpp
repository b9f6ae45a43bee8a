#include <fmt/core.h>

#include "commands.hpp"
#include "relight/bus/key.hpp"

namespace relight::cli {

void add_keygen(Flags& root) {
  root.command("keygen", "Print a new cluster key",
               [] { fmt::print("{}\n", bus::ClusterKey::generate().text()); });
}

}  // namespace relight::cli
