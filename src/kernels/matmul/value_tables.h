// ggml's tables of the values that codes stand for, such as kvalues_iq4nl and iq3s_grid. They are
// part of the file format.
#pragma once

#define GGML_COMMON_IMPL_CPP
#include <ggml-common.h>
