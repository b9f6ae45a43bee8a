#include "pages.hpp"

namespace relight::parquet {

std::shared_ptr<pq::Page> Pages::NextPage() {
  std::shared_ptr<pq::Page> page = stored_->NextPage();
  if (page && page->type() != pq::PageType::DICTIONARY_PAGE) {
    encoding_ = static_cast<const pq::DataPage&>(*page).encoding();
    size_ = page->size();
  }
  return page;
}

}  // namespace relight::parquet
