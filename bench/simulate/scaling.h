#pragma once

namespace reprise::simulate {

// Prints the median time of each PrefixCache operation in a tree of 10,000 nodes and in one of
// 100,000. The rounds on the two trees alternate, so that noise affects both alike.
void print_scaling();

}  // namespace reprise::simulate
