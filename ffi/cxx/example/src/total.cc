#include "wds-cxx-example/src/total.h"

#include <iostream>
#include <string>

#include "wds-cxx/src/lib.rs.h"

std::uint64_t total_size(rust::Str source, rust::Str field) {
  const rust::String sources[] = {std::string(source)};
  const wds::bridge::Setting options[] = {{"batch_size", "32"}, {"fields", std::string(field)}};
  auto loader = wds::bridge::open({sources, 1}, {options, 2});

  std::uint64_t total = 0;
  while (loader->advance()) {
    for (std::size_t position = 0; position < loader->size(); ++position) {
      total += loader->field(position, field).size();
    }
  }
  for (const rust::String& warning : loader->take_warnings()) std::cerr << warning << '\n';
  return total;
}
