#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "relight/core/error.hpp"

/// Messages to bytes and back. Each direction of a link has a std::variant of the native types of
/// its messages, in the order of its schema's union; a frame carries any number of them.
namespace relight::wire {

class Malformed : public Error {
 public:
  using Error::Error;
};

template <class Message>
std::string encode(const std::vector<Message>& messages);

/// Verifies the frame first, and throws Malformed if it fails or holds an unknown message.
template <class Message>
std::vector<Message> decode(std::string_view frame);

/// The same for one table on its own, such as a StagePlanT or a stored record.
template <class Table>
std::string encode_table(const Table& table);
template <class Table>
Table decode_table(std::string_view bytes);

}  // namespace relight::wire
