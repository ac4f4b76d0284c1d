// A C++ trainer on loader nodes.   served MANIFEST SERVERS STALLED_SERVER

#include <atomic>
#include <cstring>
#include <thread>
#include <wds.hpp>

#include "expect.hpp"

int main(int, char** arguments) {
  const auto open = [&](const char* servers) {
    return wds::Loader(arguments[1], {{"decode", "ppm(size=16, crop=random), cls"}, {"batch_size", 8},
                                      {"shuffle", true}, {"prefetch_batches", 2}, {"servers", servers}});
  };
  std::atomic<int> held{0}, most{0};
  wds::Loader local = open(""), served = open(arguments[2]);
  thrown<wds::UsageError>([&] { served.add_filter([](wds::Sample) { return true; }); });
  served.set_allocator({[&](std::size_t size) { return most = std::max(most.load(), ++held), std::malloc(size); },
                        [&](void* memory, std::size_t) { --held, std::free(memory); }});
  int steps = 0;
  for (const wds::Batch& own : local) {
    const wds::Batch batch = served.next_batch().value();
    expect(batch.step() == own.step() && served.state() == local.state());
    expect(std::memcmp(batch.tensor("ppm").data<std::uint8_t>(), own.tensor("ppm").data<std::uint8_t>(),
                       own.size() * 16 * 16 * 3) == 0);
    if (++steps == 3) {
      served.cancel();
      thrown<wds::CancelledError>([&] { served.next_batch(); });
      // Buffers of abandoned answers go back on other threads.
      while (held > 2) std::this_thread::yield();
      served.resume(served.state());
    }
  }
  expect(steps > 3 && !served.next_batch() && most > 0);
  expect(most <= static_cast<int>(2 * served.buffer_needs().at(0).count));
  thrown<wds::UsageError>([&] { served.fetch({0}); });

  wds::Loader stalled = open(arguments[3]);
  expect(stalled.next_batch_within(std::chrono::milliseconds(50)).status == WDS_PENDING);
  std::thread other([&] { stalled.cancel(); });
  thrown<wds::CancelledError>([&] { stalled.next_batch(); });
  other.join();
}
