#include "relight/core/named_resources.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "relight/core/error.hpp"

namespace relight {

NamedResources parse_named_resources(std::string_view text) {
  const auto refuse = [text](const std::string& cause) {
    throw Error(fmt::format("the resources cannot be '{}': {}", text, cause));
  };
  const auto take_until = [](std::string_view& rest, const char* separators) {
    const std::string_view taken = rest.substr(0, rest.find_first_of(separators));
    rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
    return taken;
  };
  NamedResources resources;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view entry = take_until(rest, "; \t\r\n");
    if (entry.empty()) continue;
    const std::string name{take_until(entry, "=")};
    if (name.empty() || entry.empty() || entry.ends_with(',') || entry.find('=') != entry.npos) {
      refuse("list each one's addresses, as in 'gpu=0,1 fpga=a'");
    }
    std::vector<std::string>& addresses = resources[name];
    while (!entry.empty()) {
      const std::string address{take_until(entry, ",")};
      if (address.empty()) refuse(name + " has an empty address");
      if (std::ranges::count(addresses, address) > 0) {
        refuse(fmt::format("{} has the address {} twice", name, address));
      }
      addresses.push_back(address);
    }
  }
  return resources;
}

std::string format_named_resources(const NamedResources& resources) {
  std::string text;
  for (const auto& [name, addresses] : resources) {
    if (addresses.empty()) continue;
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, fmt::join(addresses, ","));
  }
  return text;
}

}  // namespace relight
