#pragma once

namespace reprise::simulate {

// Prints what each of the tree's operations takes at 10,000 nodes and at 100,000: the medians
// of interleaved rounds.
void print_scaling();

}  // namespace reprise::simulate
