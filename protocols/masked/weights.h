#pragma once

#include <map>
#include <string>

#include "protocols/masked/inputs.h"
#include "protocols/masked/result_rings.h"
#include "protocols/plan.h"
#include "protocols/weights.h"
#include "sharing/replicated.h"

namespace tercet::masked {

/// A party's shares of a model's weights, in the forms that the masked engine multiplies. Secret ones were
/// masked once, by the owner, and are never sent again.
struct SharedWeights {
  struct Plain {
    Operand values;
    std::size_t width = 0;
    Buffer numbers;  ///< If they are public.
  };

  std::map<std::string, PackedMatrix> matrices;
  std::map<std::string, Table> tables;
  std::map<std::string, PublicMatrix> known;  ///< Public matrices and tables.
  std::map<std::string, Plain> plain;

  [[nodiscard]] std::size_t table_width(const std::string& name) const {
    return (known.contains(name) ? known.at(name).shorts : tables.at(name).components[0]).shape.rows;
  }

  void add(int party, Device& device, const NumberPlan& plan, const ResultRings& rings,
           const TensorShare& tensor, WeightUse use);

  // The layers that read weights. Their `rows` are an operand for secret weights, and for public ones a word
  // for each term. Only the lookup sends anything.

  [[nodiscard]] Terms look_up(Session& session, const Terms& ids, const std::string& layer,
                              const NumberPlan& plan) const;
  [[nodiscard]] Terms linear(Local local, const Terms& rows, const std::string& layer,
                             const NumberPlan& plan) const;
  [[nodiscard]] Terms scale(Local local, const Terms& rows, const std::string& layer) const;
};

}  // namespace tercet::masked
