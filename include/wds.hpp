// libwds for C++17: move-only owners over wds.h, whose rules on threads and text hold here too.
//
//   wds::Loader loader("train-{000000..000999}.tar", {{"batch_size", 64}, {"shuffle", true}});
//   loader.on_warning([](const wds::Error& warning) { std::cerr << warning.what() << '\n'; });
//   for (const wds::Batch& batch : loader)
//     for (wds::Sample sample : batch) use(sample.key(), sample["jpg"]);
//
// Nothing copies a payload. A sample or a tensor keeps its batch alive, and a string view or a pointer does not.
#ifndef WDS_HPP
#define WDS_HPP

#include "wds/loader.hpp"
#include "wds/writer.hpp"

#endif  // WDS_HPP
