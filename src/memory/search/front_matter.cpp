#include <yaml-cpp/yaml.h>

#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "memory/search/note.hpp"
#include "memory/search/text.hpp"

namespace roost::memory {
namespace {

constexpr std::size_t largest_front_matter = 256 << 10;
constexpr std::size_t most_aliases = 200;
constexpr std::size_t longest_name = 300;

class Reader {
 public:
  explicit Reader(FrontMatter& matter) : matter_(matter) {}

  void report(int line, const std::string& message) { matter_.flaws.push_back({line, "front_matter", message}); }

  /// `first` is the number of its first line. If it is not YAML, each field that is still counts.
  void read(std::string_view yaml, int first) {
    try {
      return read_fields(YAML::Load(std::string(yaml)), first);
    } catch (const YAML::Exception& error) {
      report(std::min(first + std::max(error.mark.line, 0), matter_.lines),
             "the front matter is not YAML: " + printable(error.msg, 200));
    }
    std::vector<std::string> fields(1);
    for (const auto line : lines_of(yaml)) {
      if (!line.empty() && std::isalpha(static_cast<unsigned char>(line[0])) != 0) fields.emplace_back();
      fields.back() += replace_all(std::string(line), "\t", "  ") + "\n";
    }
    for (const auto& field : fields) salvage(field);
    matter_.flaws.resize(1);
  }

 private:
  void salvage(const std::string& field) {
    try {
      read_fields(YAML::Load(field), 1);
    } catch (const YAML::Exception&) {  // NOLINT(bugprone-empty-catch): the whole has been reported
    }
  }

  void read_fields(const YAML::Node& fields, int first) {
    if (fields.IsNull()) return;
    if (!fields.IsMap()) return report(first, "the front matter is not a list of `name: value`");
    std::set<std::string> seen;
    for (const auto& field : fields) {
      if (!field.first.IsScalar()) continue;
      const int line = first + field.first.Mark().line;
      const auto& name = field.first.Scalar();
      if (!seen.insert(name).second) report(line, fmt::format("the front matter has {} twice", printable(name, 50)));
      if (!field.second.IsNull()) read_field(to_lower(name), field.second, line);
    }
  }

  void read_field(const std::string& name, const YAML::Node& value, int line) {
    if (name == "id" && !value.IsScalar()) report(line, "id must be one name");
    if (name == "id") matter_.id = text_of(value);
    if (name == "title") matter_.title = text_of(value);
    if (name == "type") matter_.type = text_of(value.IsSequence() && value.size() > 0 ? value[0] : value);
    if (name == "aliases" || name == "alias") read_aliases(value, line);
    if (name == "date" || (name == "created" && !matter_.period)) {
      if (const auto period = find_period(text_of(value))) matter_.period = period;
    }
  }

  void read_aliases(const YAML::Node& value, int line) {
    bool is_odd = value.IsMap();
    // With YAML's anchors, a few bytes can repeat a long list.
    if (matter_.aliases.size() >= most_aliases) return;
    for (const auto& alias : split(text_of(value), ',')) matter_.aliases.emplace_back(trim(alias));
    for (std::size_t at = 0; value.IsSequence() && at < std::min(value.size(), most_aliases); ++at) {
      if (value[at].IsScalar()) matter_.aliases.push_back(text_of(value[at]));
      is_odd = is_odd || value[at].IsMap() || value[at].IsSequence();
    }
    if (is_odd) report(line, "aliases must be a list of names");
  }

  static std::string text_of(const YAML::Node& value) {
    return value.IsScalar() ? std::string(trim(head_of(value.Scalar(), longest_name))) : "";
  }

  FrontMatter& matter_;
};

}  // namespace

FrontMatter read_front_matter(std::string_view text) {
  FrontMatter matter;
  const auto lines = lines_of(text.substr(0, largest_front_matter));
  const auto opening = std::ranges::find_if(lines, [](auto line) { return !trim(line).empty(); });
  if (opening == lines.end() || trim(*opening) != "---") return matter;
  const auto closing = std::find_if(opening + 1, lines.end(), [](std::string_view line) {
    return (line.starts_with("---") || line.starts_with("...")) && trim(line).size() == 3;
  });
  const int first = static_cast<int>(opening - lines.begin()) + 1;
  Reader reader(matter);
  if (closing == lines.end()) {
    reader.report(first, "the front matter has no closing ---");
    return matter;
  }
  matter.lines = static_cast<int>(closing - lines.begin()) + 1;
  reader.read({opening[1].begin(), closing->begin()}, first + 1);
  return matter;
}

}  // namespace roost::memory
