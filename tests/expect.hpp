// Checks for the C++ tests.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

inline void expect(bool condition, int line = __builtin_LINE()) {
  if (condition) return;
  std::fprintf(stderr, "the expectation in line %d failed\n", line);
  std::abort();
}

template <class Exception, class Body>
Exception thrown(Body body) {
  try {
    body();
  } catch (const Exception& exception) {
    return exception;
  }
  throw std::logic_error("nothing was thrown");
}
