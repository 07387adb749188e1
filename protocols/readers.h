#pragma once

// What a backend may know of a model's graph before it runs, so that each operation can leave its result in
// the form that the next ones need.

#include <map>
#include <string>
#include <vector>

namespace tercet {

/// An operation that reads a tensor.
struct Reader {
  enum class Kind {
    weights,     ///< Engine::linear() or scale().
    sum,         ///< Engine::add().
    activation,  ///< Engine::activate().
    product,     ///< Engine::multiply().
    other,
  };

  Kind kind = Kind::other;
  std::string name;
};

/// By the name of the tensor that they read. A backend gives the same results without them.
using Readers = std::map<std::string, std::vector<Reader>>;

}  // namespace tercet
