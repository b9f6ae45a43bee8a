#pragma once

#include <map>
#include <string>
#include <string_view>

#include "aws.hpp"

namespace relight::io::aws {

/// One profile of ~/.aws/config and ~/.aws/credentials, as they are now.
class Profile {
 public:
  /// The one that AWS_PROFILE names, or else "default". A process that has redirected its
  /// executor's requests has none, since the files are the executor's.
  static Profile own();
  static Profile named(const std::string& name);

  const std::string& name() const { return name_; }
  bool exists() const { return exists_; }

  /// Empty if it is not set.
  std::string get(const std::string& setting) const;
  /// Its endpoint_url for a service, such as "s3", or else for all.
  std::string endpoint(const std::string& service) const;
  /// Throws if it has only half of a pair.
  Credentials keys() const;

 private:
  /// From the texts of the two files.
  static Profile parse(const std::string& name, const std::string& config, const std::string& keys);
  /// Adds the settings of one section of a file, and says whether that exists.
  bool read_section(const std::string& text, const std::string& section);

  std::string name_;
  bool exists_ = false;
  /// A setting that is indented below `s3 =` is "s3.NAME".
  std::map<std::string, std::string> settings_;
};

}  // namespace relight::io::aws
