#include "memory/search/vectors.hpp"

#include <cmath>
#include <cstring>

#include "base/digest.hpp"
#include "memory/search/note.hpp"
#include "memory/search/text.hpp"

namespace roost::memory {
namespace {

// A vector blurs what it covers, so a passage is a line, or a few short ones.
constexpr std::size_t shortest_piece = 60;
constexpr std::size_t longest_piece = 700;
constexpr std::size_t most_pieces = 2000;
constexpr std::size_t pieces_at_once = 256;

double cosine(std::string_view one, std::string_view other) {
  const auto size = one.size() - sizeof(float);
  int sum = 0;
  for (std::size_t at = 0; at < size; ++at)
    sum += static_cast<std::int8_t>(one[at]) * static_cast<std::int8_t>(other[at]);
  std::array<float, 2> scales{};
  std::memcpy(scales.data(), &one[size], sizeof(float));
  std::memcpy(&scales[1], &other[size], sizeof(float));
  return sum * static_cast<double>(scales[0]) * scales[1];
}

std::vector<Draft::Piece> pieces_of(std::string_view text) {
  std::vector<Draft::Piece> pieces;
  const auto lines = lines_of(text);
  for (int at = read_front_matter(text).lines; at < std::ssize(lines); ++at) {
    for (auto rest = trim(lines[at]); !rest.empty() && pieces.size() < most_pieces;) {
      auto part = head_of(rest, longest_piece);
      if (part.size() < rest.size()) part = part.substr(0, std::min(part.rfind(' '), part.size() - 1) + 1);
      rest.remove_prefix(part.size());
      const bool joins = !pieces.empty() && pieces.back().text.size() < shortest_piece;
      (joins ? pieces.back().text.append("\n") : pieces.emplace_back(at + 1).text).append(part);
    }
  }
  return pieces;
}

std::string hash_of(const Draft::Piece& piece) {
  return sha256(piece.text).substr(0, 24);
}

}  // namespace

std::string pack_vector(const std::vector<double>& numbers) {
  double largest = 1e-30;
  for (const auto number : numbers) largest = std::max(largest, std::abs(number));
  std::string bytes;
  double squares = 0;
  for (const auto number : numbers) {
    const auto rounded = std::round(number / largest * 127);
    bytes.push_back(static_cast<char>(static_cast<int>(rounded)));
    squares += rounded * rounded;
  }
  const auto scale = static_cast<float>(1 / std::sqrt(std::max(squares, 1.0)));
  return bytes.append(reinterpret_cast<const char*>(&scale), sizeof(scale));
}

std::pair<double, int> closest(const Vectors& note, std::string_view vector) {
  if (note.lines.empty() || note.bytes.size() != note.lines.size() * vector.size()) return {};
  std::pair<double, int> best{-2, 0};
  for (std::size_t at = 0; at < note.lines.size(); ++at) {
    const auto closeness = cosine(std::string_view(note.bytes).substr(at * vector.size(), vector.size()), vector);
    if (closeness > best.first) best = {closeness, note.lines[at]};
  }
  return best;
}

void use_vectors_of(Index& index, const std::string& model) {
  if (index.loaded_model == model) return;
  if (index.setting("model") != model) {
    index.transact([&] {
      index.query("DELETE FROM vectors");
      index.set("model", model);
    });
  }
  for (Slot slot = 0; slot < index.cards().size(); ++slot) {
    std::optional<Vectors> vectors;
    for (const auto& row : index.query("SELECT line, vector FROM vectors WHERE slot = ? AND blob = ?", slot,
                                       index.cards()[slot].blob.str())) {
      if (!vectors) vectors.emplace();
      vectors->lines.push_back(row.get<int>(0));
      vectors->bytes += row.get<std::string>(1);
    }
    index.set_vectors(slot, std::move(vectors));
  }
  index.loaded_model = model;
}

std::vector<Draft> draft_vectors(Index& index, const Repository& repository) {
  std::vector<Draft> drafts;
  std::size_t count = 0;
  for (Slot slot = 0; slot < index.cards().size() && count < pieces_at_once; ++slot) {
    const auto& card = index.cards()[slot];
    if (!card.is_note || card.vectors) continue;
    std::map<std::string, std::string> known;
    for (const auto& row : index.query("SELECT hash, vector FROM vectors WHERE slot = ?", slot))
      known[row.get<std::string>(0)] = row.get<std::string>(1);
    drafts.push_back({card.path, card.blob, pieces_of(decode_note(repository.blob(card.blob)))});
    for (auto& piece : drafts.back().pieces) piece.vector = known[hash_of(piece)];
    count += drafts.back().pieces.size() + 1;
  }
  return drafts;
}

void store_vectors(Index& index, const std::vector<Draft>& drafts) {
  index.transact([&] {
    for (const auto& draft : drafts) {
      const auto slot = index.find(draft.path);
      if (!slot || index.cards()[*slot].blob != draft.blob) continue;
      index.query("DELETE FROM vectors WHERE slot = ?", *slot);
      Vectors vectors;
      for (const auto& piece : draft.pieces) {
        if (piece.vector.empty()) continue;
        index.query("INSERT INTO vectors VALUES (?, ?, ?, ?, CAST(? AS BLOB))", *slot, piece.line, draft.blob.str(),
                    hash_of(piece), piece.vector);
        vectors.lines.push_back(piece.line);
        vectors.bytes += piece.vector;
      }
      index.set_vectors(*slot, std::move(vectors));
    }
  });
}

}  // namespace roost::memory
