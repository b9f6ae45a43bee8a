#include "xml.hpp"

#include <algorithm>
#include <memory>

#include <expat.h>

#include "relight/core/shared_library.hpp"

namespace relight::io::xml {
namespace {

/// Destroying a tree recurses, so its depth needs a bound. AWS's documents have about five levels.
constexpr std::size_t max_depth = 32;

struct Expat {
  SharedLibrary library{"libexpat.so.1", "S3 paths"};
  RELIGHT_IMPORT(XML_ParserCreate);
  RELIGHT_IMPORT(XML_ParserFree);
  RELIGHT_IMPORT(XML_SetUserData);
  RELIGHT_IMPORT(XML_SetElementHandler);
  RELIGHT_IMPORT(XML_SetCharacterDataHandler);
  RELIGHT_IMPORT(XML_Parse);
};

struct TreeBuilder {
  static void on_start(void* data, const char* name, const char** /*attributes*/) {
    TreeBuilder& self = *static_cast<TreeBuilder*>(data);
    self.too_deep |= self.open.size() > max_depth;
    if (!self.too_deep) self.open.push_back({.name = name});
  }

  static void on_text(void* data, const char* text, int size) {
    static_cast<TreeBuilder*>(data)->open.back().text.append(text, size);
  }

  static void on_end(void* data, const char* /*name*/) {
    TreeBuilder& self = *static_cast<TreeBuilder*>(data);
    if (self.too_deep) return;
    Element closed = std::move(self.open.back());
    self.open.pop_back();
    self.open.back().children.push_back(std::move(closed));
  }

  /// The elements that have started and not ended, after one that stands for the document.
  std::vector<Element> open{1};
  bool too_deep = false;
};

}  // namespace

const Element& Element::operator[](std::string_view child) const {
  static const Element missing;
  const auto found = std::ranges::find(children, child, &Element::name);
  return found == children.end() ? missing : *found;
}

Element parse(std::string_view document) {
  // During a long copy a server sends blanks, to keep the connection open.
  document.remove_prefix(std::min(document.find_first_not_of(" \r\n"), document.size()));
  if (document.empty()) return {};

  static const Expat expat;
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(
      expat.XML_ParserCreate(nullptr), expat.XML_ParserFree);
  if (!parser) throw std::bad_alloc();
  TreeBuilder tree;
  expat.XML_SetUserData(parser.get(), &tree);
  expat.XML_SetElementHandler(parser.get(), TreeBuilder::on_start, TreeBuilder::on_end);
  expat.XML_SetCharacterDataHandler(parser.get(), TreeBuilder::on_text);
  const XML_Status status =
      expat.XML_Parse(parser.get(), document.data(), static_cast<int>(document.size()), XML_TRUE);
  if (status != XML_STATUS_OK || tree.too_deep) return {};
  return std::move(tree.open.front().children.front());
}

}  // namespace relight::io::xml
