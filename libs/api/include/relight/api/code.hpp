#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "relight/client/node.hpp"
#include "relight/engine/lifetime.hpp"

/// Functions and values as they travel from the driver to a worker, which runs the same program.
namespace relight::detail {

using engine::facts;

/// A function's module and its offset there, which is the same in every process.
using FunctionName = std::pair<std::string_view, std::uint64_t>;
using AnyFunction = void (*)();

/// Throws if workers will not have the function's module.
FunctionName name_function(AnyFunction function);
AnyFunction find_function(FunctionName name);

/// A function and the values to call it with.
struct Code {
  // Here and in other types that every operation handles, special members are defined out of line,
  // so that users' programs need not compile them.
  Code();
  Code(Code&&) noexcept;
  ~Code();

  std::string bytes;
  /// The blobs of the broadcasts among the values. Holding them keeps them available to tasks.
  std::vector<client::BlobPtr> blobs;
};

/// A Code as one of the values of another. A task gets it without a copy, however long it is.
struct CodeView {
  std::string_view bytes;
  std::span<const client::BlobPtr> blobs;
};

/// Fills a Code. While it exists, each broadcast that this thread encodes has its blob added there.
class CodeWriter {
 public:
  CodeWriter(Code& code, AnyFunction function);
  CodeWriter(const CodeWriter&) = delete;
  CodeWriter& operator=(const CodeWriter&) = delete;
  ~CodeWriter();

  template <class T>
  void append(const T& value) {
    engine::Cursor out{extend(engine::encoded_size(value))};
    engine::encode(out, value);
  }

  static void note(const client::BlobPtr& blob);

 private:
  char* extend(std::size_t size);

  Code& code_;
  Code* outer_;
};

/// Encodes `function` and then `args`. A worker decodes the function and calls it with a Reader
/// that is positioned at the arguments.
template <class Function, class... Args>
Code make_code(Function* function, const Args&... args) {
  Code code;
  CodeWriter writer(code, reinterpret_cast<AnyFunction>(function));
  (writer.append(args), ...);
  return code;
}

/// Wraps `table` so that a task can index it without decoding all of it.
template <class V>
Values<V> as_values(const std::vector<V>& table) {
  static_assert(facts<V>.is_raw);
  return {table.size(), {reinterpret_cast<const char*>(table.data()), table.size() * sizeof(V)}};
}

}  // namespace relight::detail

namespace relight {

template <class Function>
  requires std::is_function_v<Function>
struct Codec<Function*> {
  static detail::FunctionName encode(Function* function) {
    return detail::name_function(reinterpret_cast<detail::AnyFunction>(function));
  }
  static Function* decode(detail::FunctionName name) {
    return reinterpret_cast<Function*>(detail::find_function(name));
  }
};

template <class Member>
  requires std::is_member_object_pointer_v<Member>
struct Codec<Member> {
  static std::ptrdiff_t encode(Member member) { return std::bit_cast<std::ptrdiff_t>(member); }
  static Member decode(std::ptrdiff_t offset) { return std::bit_cast<Member>(offset); }
};

template <class Count, class Period>
struct Codec<std::chrono::duration<Count, Period>> {
  static Count encode(std::chrono::duration<Count, Period> duration) { return duration.count(); }
  static auto decode(Count count) { return std::chrono::duration<Count, Period>(count); }
};

template <>
struct Codec<detail::CodeView> {
  static std::string_view encode(const detail::CodeView& code) {
    for (const client::BlobPtr& blob : code.blobs) detail::CodeWriter::note(blob);
    return code.bytes;
  }
  static detail::CodeView decode(std::string_view bytes) { return {bytes, {}}; }
};

}  // namespace relight
