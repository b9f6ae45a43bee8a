#include "table_change.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "parallel.hpp"
#include "paths.hpp"
#include "relight/core/error.hpp"
#include "relight/core/log.hpp"

namespace relight::io {
namespace {

/// The list is this, and then each path. A null byte ends each of them.
constexpr std::string_view exclusions_title = "Relight: not part of this table";

}  // namespace

std::vector<std::string> read_exclusions(const FileInfo& marker) {
  const std::string content = read_bytes(marker);
  std::string_view rest = content;
  if (take_field(rest) != exclusions_title) throw_incomplete(parent_of(marker.path));
  std::vector<std::string> names;
  while (!rest.empty()) names.emplace_back(take_field(rest));
  if (!content.ends_with('\0') || !std::ranges::all_of(names, is_inner_path)) {
    throw Error(fmt::format("{} is damaged", marker.path));
  }
  return names;
}

std::set<std::string> folders_of(std::span<const std::string> names) {
  std::set<std::string> folders;
  for (std::string_view name : names) {
    do {
      name = parent_of(name);
    } while (folders.emplace(name).second && !name.empty());
  }
  return folders;
}

void TableChange::apply(std::span<const Staging::Move> moves, SaveMode mode) {
  if (!clear_leftovers()) throw_incomplete(directory_);
  const std::vector<std::string> replaced = find_replaced(moves, mode);
  std::vector<std::string> added;
  for (const Staging::Move& move : moves) added.push_back(move.final_name);

  try {
    exclude(added);
    for (const std::string& folder : folders_of(added)) {
      files_.make_directory(join_path(directory_, folder));
    }
    in_parallel(added.size(),
                [&](std::size_t index) { place(index, join_path(directory_, added[index])); });
    sync_folders_of(added);
  } catch (const Error&) {
    try {
      remove_excluded(added);
    } catch (const Error& error) {
      log::warn("new files stay in {}, where Relight skips them: {}", directory_, error.what());
    }
    throw;
  }
  // Its new version tells a reader that is listing the table to start again.
  put(join_path(directory_, success_marker), {});
  if (!replaced.empty()) exclude(replaced);
  remove_excluded(replaced);
}

bool TableChange::clear_leftovers() {
  const std::optional<FileInfo> marker = files_.stat(join_path(directory_, incomplete_marker));
  if (marker && marker->size == 0) return false;
  if (marker) remove_excluded(read_exclusions(*marker));
  return true;
}

/// Throws if a new file has the name of an old one.
std::vector<std::string> TableChange::find_replaced(std::span<const Staging::Move> moves,
                                                    SaveMode mode) const {
  std::map<std::string_view, std::set<std::string_view>> added;
  for (const Staging::Move& move : moves) {
    added[parent_of(move.final_name)].insert(name_of(move.final_name));
  }
  const std::vector<std::pair<std::string_view, std::set<std::string_view>>> folders(added.begin(),
                                                                                     added.end());
  std::vector<std::vector<FileInfo>> found(folders.size());
  in_parallel(folders.size(), [&](std::size_t index) {
    const std::string_view folder = folders[index].first;
    const std::string path = folder.empty() ? directory_ : join_path(directory_, folder);
    found[index] = files_.list(path, "", [&](std::string_view name) {
      if (folders[index].second.contains(name)) {
        throw Error(fmt::format("cannot add {}: it exists already", join_path(path, name)));
      }
      return mode == SaveMode::overwrite_partitions && !folder.empty();
    });
  });
  std::vector<std::string> replaced;
  for (const std::vector<FileInfo>& entries : found) {
    for (const FileInfo& entry : entries)
      replaced.push_back(entry.path.substr(directory_.size() + 1));
  }
  return replaced;
}

void TableChange::exclude(std::span<const std::string> names) {
  std::string content = std::string(exclusions_title) + '\0';
  for (const std::string& name : names) (content += name) += '\0';
  put(join_path(directory_, incomplete_marker), content);
}

void TableChange::remove_excluded(std::span<const std::string> names) {
  in_parallel(names.size(),
              [&](std::size_t index) { remove(join_path(directory_, names[index])); });
  sync_folders_of(names);
  remove(join_path(directory_, incomplete_marker));
  sync(directory_);
}

void TableChange::sync_folders_of(std::span<const std::string> names) {
  const std::set<std::string> unique = folders_of(names);
  const std::vector<std::string> folders(unique.begin(), unique.end());
  in_parallel(folders.size(),
              [&](std::size_t index) { sync(join_path(directory_, folders[index])); });
}

}  // namespace relight::io
