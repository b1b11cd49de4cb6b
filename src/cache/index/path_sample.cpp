#include "cache/index/path_sample.h"

#include <random>

namespace reprise::cache {

Sample sample_paths(const RadixTree& trie, std::size_t nodes, std::uint32_t seed) {
  std::mt19937 random(seed);
  Sample sample{{&trie.root(), {}}};
  sample.reserve(nodes);
  while (sample.size() < nodes) {
    Node* node = trie.nodes()[random() % trie.nodes().size()];
    while (!node->children.empty()) node = node->children.rbegin()->second;
    for (bool is_new = sample.try_emplace(node).second; is_new; node = node->parent) {
      const auto parent = sample.try_emplace(node->parent);
      parent.first->second.push_back(node);
      is_new = parent.second;
    }
  }
  return sample;
}

}  // namespace reprise::cache
