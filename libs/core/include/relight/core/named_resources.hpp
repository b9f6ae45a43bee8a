#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace relight {

/// The addresses of each kind of device, such as {"gpu", {"0", "1"}}.
using NamedResources = std::map<std::string, std::vector<std::string>>;

/// Reads "gpu=0,1 fpga=a"; a semicolon separates resources too. Throws an Error that says what is
/// wrong.
NamedResources parse_named_resources(std::string_view text);
/// The reverse. It leaves out a resource that has no address.
std::string format_named_resources(const NamedResources& resources);

}  // namespace relight
