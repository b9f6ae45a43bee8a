#include "relight/api/dictionary.hpp"

#include <functional>

#include "relight/core/units.hpp"

namespace relight::detail {
namespace {

thread_local std::vector<const Dictionary*> open_dictionaries;
thread_local std::uint64_t last_dictionary_serial = 0;

}  // namespace

const Dictionary* Dictionary::around(const char* address) {
  for (const Dictionary* each : open_dictionaries) {
    const std::less<> before;
    if (!before(address, each->bytes.data()) &&
        before(address, each->bytes.data() + each->bytes.size())) {
      return each;
    }
  }
  return nullptr;
}

Dictionary::Dictionary(std::string_view bytes) : bytes(bytes), serial(++last_dictionary_serial) {
  open_dictionaries.push_back(this);
}

Dictionary::~Dictionary() { std::erase(open_dictionaries, this); }

DictionaryIds::Known* DictionaryIds::of(const Dictionary& dictionary) {
  if (dictionary.bytes.size() > 128 * KiB) return nullptr;
  if (serial_ != dictionary.serial) known_.assign(dictionary.bytes.size(), {});
  serial_ = dictionary.serial;
  return known_.data();
}

}  // namespace relight::detail
