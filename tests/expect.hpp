// Checks for the C++ tests.
#pragma once

#undef NDEBUG
#include <cassert>
#include <stdexcept>

inline void expect(bool condition) { assert(condition); }

template <class Exception, class Body>
Exception thrown(Body body) {
  try {
    body();
  } catch (const Exception& exception) {
    return exception;
  }
  throw std::logic_error("nothing was thrown");
}
