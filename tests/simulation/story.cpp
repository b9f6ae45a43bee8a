#include "story.hpp"

#include <typeinfo>

#include <boost/core/demangle.hpp>
#include <fmt/core.h>

namespace relight::simulation {
namespace {

std::uint64_t shorten(std::uint64_t id) { return id % 10000; }

struct Words {
  /// The fields that say something, by name: most messages share some.
  template <class T>
  std::string operator()(const T& item) const {
    std::string text;
    const auto add = [&](std::string_view label, const auto& value) {
      const std::string words = (*this)(value);
      if (!words.empty()) text += fmt::format("{}{}{}", text.empty() ? "" : " ", label, words);
    };
#define RELIGHT_TELL(field) \
  if constexpr (requires { item.field; }) add(#field "=", item.field)
#define RELIGHT_TELL_SHORT(field) \
  if constexpr (requires { item.field; }) add(#field "=", shorten(item.field))
    // clang-format off
    RELIGHT_TELL(id); RELIGHT_TELL(app); RELIGHT_TELL(apps); RELIGHT_TELL(executor);
    RELIGHT_TELL(executors); RELIGHT_TELL(epoch); RELIGHT_TELL(stage); RELIGHT_TELL(node);
    RELIGHT_TELL_SHORT(set); RELIGHT_TELL_SHORT(task); RELIGHT_TELL(partition);
    RELIGHT_TELL(status); RELIGHT_TELL(end); RELIGHT_TELL(state); RELIGHT_TELL(nodes);
    RELIGHT_TELL(partitions); RELIGHT_TELL(edges); RELIGHT_TELL(name); RELIGHT_TELL(cached);
    RELIGHT_TELL(cut); RELIGHT_TELL(draining); RELIGHT_TELL(kill); RELIGHT_TELL(held);
    RELIGHT_TELL(tasks); RELIGHT_TELL(running); RELIGHT_TELL(outcomes); RELIGHT_TELL(blocks);
    RELIGHT_TELL(failed); RELIGHT_TELL_SHORT(digest); RELIGHT_TELL(stored); RELIGHT_TELL(reads);
    RELIGHT_TELL(result); RELIGHT_TELL(results); RELIGHT_TELL(fetch_failure); RELIGHT_TELL(block);
    RELIGHT_TELL(holder); RELIGHT_TELL(pinned); RELIGHT_TELL(barrier); RELIGHT_TELL(grant);
    RELIGHT_TELL(slots); RELIGHT_TELL_SHORT(gang); RELIGHT_TELL(round); RELIGHT_TELL(last);
    RELIGHT_TELL(error); RELIGHT_TELL(reason); RELIGHT_TELL(notice);
    // clang-format on
#undef RELIGHT_TELL
#undef RELIGHT_TELL_SHORT
    return "{" + text + "}";
  }

  template <class T>
  std::string operator()(const std::vector<T>& items) const {
    std::string text;
    for (const T& item : items) text += (text.empty() ? "[" : " ") + (*this)(item);
    return items.empty() ? text : text + "]";
  }

  std::string operator()(const std::string& text) const { return text; }
  std::string operator()(bool set) const { return set ? "yes" : ""; }
  std::string operator()(std::uint32_t number) const { return std::to_string(number); }
  std::string operator()(std::uint64_t id) const { return std::to_string(shorten(id)); }
  std::string operator()(wire::TaskStatus status) const { return EnumNameTaskStatus(status); }
  std::string operator()(wire::SetEnd end) const { return EnumNameSetEnd(end); }
  std::string operator()(wire::JobState state) const { return EnumNameJobState(state); }
  std::string operator()(const NodeKey& key) const {
    return fmt::format("{}:{}", key.app, key.node);
  }
  std::string operator()(const BlockId& id) const {
    return fmt::format("{}:{}.{}", id.app, id.node, id.partition);
  }
  std::string operator()(const Read& read) const {
    const bool whole = read.partition == Read::whole_shuffle;
    return fmt::format("{}.{}#{}", read.node, whole ? "*" : std::to_string(read.partition),
                       shorten(read.digest));
  }
  std::string operator()(const Edge& edge) const {
    constexpr std::array mappings{"same", "shifted", "grouped", "quotient", "remainder", "shuffle"};
    return fmt::format("{}({})", mappings.at(static_cast<std::size_t>(edge.mapping)), edge.parent);
  }
  std::string operator()(const wire::Task& task) const {
    return fmt::format("{}(p{})", shorten(task.id()), task.partition());
  }
};

template <class Message>
std::string message_in_words(const Message& message) {
  return std::visit(
      []<class T>(const T& body) {
        const std::string type = boost::core::demangle(typeid(typename T::TableType).name());
        return type.substr(type.rfind(':') + 1) + Words{}(body);
      },
      message);
}

}  // namespace

std::string in_words(const wire::FromDriver& message) { return message_in_words(message); }
std::string in_words(const wire::ToDriver& message) { return message_in_words(message); }
std::string in_words(const wire::ToDispatcher& message) { return message_in_words(message); }
std::string in_words(const wire::FromDispatcher& message) { return message_in_words(message); }
std::string in_words(const wire::ToExecutor& message) { return message_in_words(message); }
std::string in_words(const wire::FromExecutor& message) { return message_in_words(message); }

}  // namespace relight::simulation
