#pragma once

#include <cstdint>

#include "rust/cxx.h"

std::uint64_t total_size(rust::Str source, rust::Str field);
