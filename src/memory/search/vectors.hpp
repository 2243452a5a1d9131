#pragma once

// The vectors of notes' passages, in the index. A vector is a signed byte for each dimension, and then its scale.

#include "memory/search/index.hpp"

namespace roost::memory {

std::string pack_vector(const std::vector<double>& numbers);

/// How close a note comes to a vector, from -1 to 1, and in which line. The line is 0 if they cannot be compared.
std::pair<double, int> closest(const Vectors& note, std::string_view vector);

/// A note whose vectors are to be made.
struct Draft {
  struct Piece {
    int line = 1;
    std::string text;
    std::string vector;  ///< Set already, if an earlier version of the note had that text.
  };

  std::string path;
  Oid blob;
  std::vector<Piece> pieces;
};

/// Brings the vectors that `model` made into RAM, and drops any other's. It costs nothing the second time.
void use_vectors_of(Index& index, const std::string& model);

/// Some of the notes that have none.
std::vector<Draft> draft_vectors(Index& index, const Repository& repository);

/// It passes over a note that has changed meanwhile.
void store_vectors(Index& index, const std::vector<Draft>& drafts);

}  // namespace roost::memory
