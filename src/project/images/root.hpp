#pragma once

// The changes that make a tree of files fit to be an image.

#include "image/tree.hpp"
#include "wire/messages.hpp"

namespace roost::project {

/// Gives a foreign root what machines expect: the account `user`, its folders, and places to mount on.
void furnish(image::Tree& root);

/// Takes out of a machine's root what belongs to that machine or to this home.
void depersonalize(image::Tree& root, const wire::Provision& provision);

/// The URLs that its apt fetches from.
std::vector<std::string> apt_mirrors(const image::Tree& root);

}  // namespace roost::project
