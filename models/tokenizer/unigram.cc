// SentencePiece's unigram model: of all the ways to cut a word, the one whose scores have the largest sum.

#include <algorithm>
#include <queue>
#include <span>

#include "models/tokenizer/word_model.h"

namespace tercet {
namespace {

/// Bounds the search at each position of a word. XLM-RoBERTa's longest token has 48 bytes.
constexpr std::size_t max_token_bytes = 256;

/// How far an unknown character scores below the worst token.
constexpr double unknown_penalty = 10;

/// The tokens of a vocabulary by their bytes. Nodes are numbered level by level, so a node's children lie
/// together, and end where those of the next node start.
class Trie {
 public:
  static constexpr std::size_t root = 0;
  static constexpr std::size_t none = std::string_view::npos;

  explicit Trie(const Vocabulary& vocabulary) {
    using Entry = std::pair<std::string_view, std::int32_t>;
    std::vector<Entry> entries(vocabulary.begin(), vocabulary.end());
    std::ranges::sort(entries, {}, &Entry::first);
    struct Branch {
      std::span<const Entry> tokens;
      std::size_t depth;  ///< The bytes that they have in common.
    };
    std::queue<Branch> pending;
    for (pending.push({entries, 0}); !pending.empty(); pending.pop()) {
      Branch& branch = pending.front();
      nodes_.push_back({static_cast<std::uint32_t>(labels_.size())});
      if (!branch.tokens.empty() && branch.tokens.front().first.size() == branch.depth) {
        nodes_.back().id = branch.tokens.front().second;
        branch.tokens = branch.tokens.subspan(1);
      }
      while (!branch.tokens.empty()) {
        labels_.push_back(branch.tokens.front().first[branch.depth]);
        const auto end = std::ranges::partition_point(
            branch.tokens, [&](const Entry& entry) { return entry.first[branch.depth] == labels_.back(); });
        pending.push({{branch.tokens.begin(), end}, branch.depth + 1});
        branch.tokens = {end, branch.tokens.end()};
      }
    }
    nodes_.push_back({static_cast<std::uint32_t>(labels_.size())});
  }

  /// The node that `bytes` lead to from `node`, or `none`.
  [[nodiscard]] std::size_t follow(std::size_t node, std::string_view bytes) const {
    for (const char byte : bytes) {
      node = std::string_view(labels_.data(), nodes_[node + 1].children).find(byte, nodes_[node].children);
      if (node == none) break;
    }
    return node;
  }

  /// The id of the token that ends at `node`, or -1.
  [[nodiscard]] std::int32_t id(std::size_t node) const { return node == none ? -1 : nodes_[node].id; }

 private:
  struct Node {
    std::uint32_t children = 0;  ///< The number of the first.
    std::int32_t id = -1;
  };

  std::vector<Node> nodes_;
  std::string labels_ = " ";  ///< The byte that leads to each node. The root's is never read.
};

class Unigram final : public WordModel {
 public:
  Unigram(const UnigramSpec& spec, const Vocabulary& vocabulary)
      : trie_(vocabulary),
        scores_(spec.scores),
        unknown_(spec.unknown),
        unknown_score_(std::ranges::min(spec.scores) - unknown_penalty) {}

  [[nodiscard]] std::vector<Piece> split(TextView word) const override {
    const Utf8Word spelling(word);
    const std::vector<Path> paths = best_paths(spelling, word.size());
    std::vector<Piece> pieces;
    for (std::size_t end = word.size(); end > 0; end = pieces.back().begin) {
      Piece piece{paths[end].id, paths[end].begin, end};
      if (piece.id == unknown_) {
        while (piece.begin > 0 && paths[piece.begin].id == unknown_) piece.begin = paths[piece.begin].begin;
        // As in `tokenizers`, a run of unknown characters that spells a token is that token.
        const std::int32_t spelled = trie_.id(trie_.follow(Trie::root, spelling.slice(piece.begin, end)));
        if (spelled >= 0) piece.id = spelled;
      }
      pieces.push_back(piece);
    }
    std::ranges::reverse(pieces);
    return pieces;
  }

 private:
  /// The best way to cut a word up to some character, by its last token.
  struct Path {
    double score = 0;
    std::size_t begin = 0;
    std::int32_t id = -1;
  };

  /// Of two paths with the same score, that with the longer last token stays.
  [[nodiscard]] std::vector<Path> best_paths(const Utf8Word& word, std::size_t length) const {
    std::vector<Path> paths(length + 1);
    for (std::size_t begin = 0; begin < length; ++begin) {
      const auto offer = [&](std::size_t end, std::int32_t id, double score) {
        const Path path{paths[begin].score + score, begin, id};
        if (paths[end].id < 0 || path.score > paths[end].score) paths[end] = path;
      };
      std::size_t node = Trie::root;
      for (std::size_t end = begin + 1; end <= length && node != Trie::none; ++end) {
        node = trie_.follow(node, word.slice(end - 1, end));
        if (const std::int32_t id = trie_.id(node); id >= 0) {
          offer(end, id, scores_[id]);
        } else if (end == begin + 1) {
          offer(end, unknown_, unknown_score_);
        }
      }
    }
    return paths;
  }

  Trie trie_;
  std::vector<double> scores_;
  std::int32_t unknown_;
  double unknown_score_;
};

}  // namespace

std::unique_ptr<WordModel> make_word_model(const UnigramSpec& spec, const Vocabulary& vocabulary) {
  for (const auto& [token, id] : vocabulary) {
    if (token.size() > max_token_bytes) {
      fail(ErrorKind::bad_input, "the tokenizer's token ", id, " has ", token.size(), " bytes; the limit is ",
           max_token_bytes, ".");
    }
  }
  return std::make_unique<Unigram>(spec, vocabulary);
}

}  // namespace tercet
