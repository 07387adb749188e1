#pragma once

#include <cstddef>
#include <string_view>

#include "core/error.h"

namespace tercet {

/// What joins the parties. It decides between sub-protocols that send less and ones that take fewer rounds,
/// so all three must have the same.
enum class LinkKind { lan, metro, wan };

inline std::string_view link_name(LinkKind link) {
  return link == LinkKind::wan ? "wan" : link == LinkKind::metro ? "metro" : "lan";
}

/// Throws bad_input.
inline LinkKind parse_link_kind(std::string_view name) {
  for (const LinkKind link : {LinkKind::lan, LinkKind::metro, LinkKind::wan}) {
    if (name == link_name(link)) return link;
  }
  fail(ErrorKind::bad_input, "unknown link \"", name, "\". Choose lan, metro or wan.");
}

/// How many more bits one record may send to save a round. The bits that buy rounds are nearly all the
/// helper's, which travel ahead of the evaluators or were prepared.
inline std::size_t round_worth(LinkKind link) {
  return std::size_t{8} * (link == LinkKind::wan     ? 32'000'000
                           : link == LinkKind::metro ? 3'000'000
                                                     : 1'000'000);
}

}  // namespace tercet
