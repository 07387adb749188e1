#include <functional>
#include <limits>
#include <queue>

#include "models/tokenizer/word_model.h"

namespace tercet {
namespace {

/// Byte-pair encoding. Pieces form a linked list and candidate merges a heap, so a word of n
/// characters takes n log n steps.
class Bpe final : public WordModel {
 public:
  Bpe(const BpeSpec& spec, Vocabulary vocabulary)
      : vocabulary_(std::move(vocabulary)),
        fuse_unknown_(spec.fuse_unknown),
        ignore_merges_(spec.ignore_merges) {
    if (spec.unknown) unknown_ = required_id(vocabulary_, *spec.unknown, "its token for unknown characters");
    const auto id = [&](const std::string& token) {
      return required_id(vocabulary_, token, "which a merge needs");
    };
    merges_.reserve(spec.merges.size());
    for (std::size_t rank = 0; rank < spec.merges.size(); ++rank) {
      const auto& [left, right] = spec.merges[rank];
      merges_[pair_key(id(left), id(right))] = {rank, id(left + right)};
    }
  }

  [[nodiscard]] std::vector<Piece> split(TextView word) const override {
    const Utf8Word spelling(word);
    if (ignore_merges_) {
      const auto whole = vocabulary_.find(spelling.bytes);
      if (whole != vocabulary_.end()) return {{whole->second, 0, word.size()}};
    }
    std::vector<Piece> pieces;
    bool after_unknown = false;
    for (std::size_t at = 0; at < word.size(); ++at) {
      const auto found = vocabulary_.find(std::string(spelling.slice(at, at + 1)));
      if (found != vocabulary_.end()) {
        pieces.push_back({found->second, at, at + 1});
      } else if (unknown_ && fuse_unknown_ && after_unknown) {
        pieces.back().end = at + 1;
      } else if (unknown_) {
        pieces.push_back({*unknown_, at, at + 1});
      }
      after_unknown = found == vocabulary_.end();
    }
    merge(pieces);
    return pieces;
  }

 private:
  struct Merge {
    std::size_t rank = 0;
    std::int32_t id = 0;
  };

  static constexpr std::int32_t absorbed = -1;
  static constexpr std::size_t none = std::numeric_limits<std::size_t>::max();

  static std::uint64_t pair_key(std::int32_t left, std::int32_t right) {
    return static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
  }

  void merge(std::vector<Piece>& pieces) const {
    std::vector<std::size_t> previous(pieces.size());
    std::vector<std::size_t> next(pieces.size());
    for (std::size_t at = 0; at < pieces.size(); ++at) {
      previous[at] = at == 0 ? none : at - 1;
      next[at] = at + 1 == pieces.size() ? none : at + 1;
    }
    const auto merge_at = [&](std::size_t left) -> const Merge* {
      if (left == none || pieces[left].id == absorbed || next[left] == none) return nullptr;
      const auto found = merges_.find(pair_key(pieces[left].id, pieces[next[left]].id));
      return found == merges_.end() ? nullptr : &found->second;
    };

    using Candidate = std::pair<std::size_t, std::size_t>;  // Rank, then position.
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    const auto propose = [&](std::size_t left) {
      if (const Merge* found = merge_at(left)) candidates.emplace(found->rank, left);
    };
    for (std::size_t at = 0; at < pieces.size(); ++at) propose(at);

    while (!candidates.empty()) {
      const auto [rank, left] = candidates.top();
      candidates.pop();
      const Merge* found = merge_at(left);
      if (found == nullptr || found->rank != rank) continue;  // A better merge took one of the two.
      const std::size_t right = next[left];
      pieces[left].id = found->id;
      pieces[left].end = pieces[right].end;
      pieces[right].id = absorbed;
      next[left] = next[right];
      if (next[left] != none) previous[next[left]] = left;
      propose(previous[left]);
      propose(left);
    }
    std::erase_if(pieces, [](const Piece& piece) { return piece.id == absorbed; });
  }

  Vocabulary vocabulary_;
  std::unordered_map<std::uint64_t, Merge> merges_;
  std::optional<std::int32_t> unknown_;
  bool fuse_unknown_;
  bool ignore_merges_;
};

}  // namespace

std::unique_ptr<WordModel> make_word_model(const BpeSpec& spec, Vocabulary vocabulary) {
  return std::make_unique<Bpe>(spec, std::move(vocabulary));
}

}  // namespace tercet
