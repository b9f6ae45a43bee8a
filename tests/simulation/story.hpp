#pragma once

#include <string>

#include "relight/wire/dispatch.hpp"
#include "relight/wire/driver.hpp"
#include "relight/wire/executor.hpp"

/// Messages in one line each. A node reads "app:node", and a block "app:node.partition". Ids and
/// digests are cut to four digits.
namespace relight::simulation {

std::string in_words(const wire::FromDriver& message);
std::string in_words(const wire::ToDriver& message);
std::string in_words(const wire::ToDispatcher& message);
std::string in_words(const wire::FromDispatcher& message);
std::string in_words(const wire::ToExecutor& message);
std::string in_words(const wire::FromExecutor& message);

}  // namespace relight::simulation
