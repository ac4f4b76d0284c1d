// The epoch loop of a trainer on two ranks, each a process of its own.
//
//   two_ranks train.manifest.json [EPOCHS [LOG_PREFIX]]
//
// With a prefix, each rank logs a hash of every field that it gets, to LOG_PREFIX.RANK.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <string_view>

#include <wds.hpp>

namespace {

constexpr int kWorldSize = 2;

// Stands in for the model: Adler-32.
std::uint32_t digest(std::string_view bytes) {
  std::uint32_t low = 1, high = 0;
  for (const unsigned char byte : bytes) {
    low = (low + byte) % 65521;
    high = (high + low) % 65521;
  }
  return high << 16 | low;
}

void train(const std::string& source, int rank, int epochs, std::ostream& log) {
  wds::Loader loader(source, {{"rank", rank}, {"world_size", kWorldSize}, {"batch_size", 64}, {"shuffle", true}});
  loader.on_warning([rank](const wds::Error& warning) {
    // These ranks never wait for each other. Those that do should read a manifest.
    if (warning.kind() == "uneven_ranks") return;
    std::cerr << "rank " + std::to_string(rank) + ": warning: " + warning.what() + '\n';
  });

  for (int epoch = 0; epoch < epochs; ++epoch) {
    loader.start_epoch(epoch);
    std::uint64_t steps = 0, samples = 0, bytes = 0;
    for (const wds::Batch& batch : loader) {
      ++steps;
      samples += batch.size();
      for (const wds::Sample sample : batch) {
        for (const auto [name, data] : sample) {
          bytes += data.size();
          log << epoch << ' ' << sample.key() << ' ' << name << ' ' << digest(data) << '\n';
        }
      }
    }
    std::ostringstream line;
    line << "rank " << rank << ", epoch " << epoch << ": " << samples << " samples, " << bytes << " bytes, " << steps
         << " steps\n";
    std::cout << line.str() << std::flush;
  }
}

int run_rank(int rank, int argc, char** argv) {
  std::ofstream log;
  if (argc > 3) log.open(argv[3] + ('.' + std::to_string(rank)));
  try {
    train(argv[1], rank, argc > 2 ? std::atoi(argv[2]) : 2, log);
    return 0;
  } catch (const wds::Error& error) {
    std::cerr << "rank " + std::to_string(rank) + ": error: " + error.what() + '\n';
    return 1;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: two_ranks SOURCE [EPOCHS [LOG_PREFIX]]\n";
    return 2;
  }
  // In a real job a launcher such as mpirun or srun starts the ranks.
  const pid_t child = fork();
  if (child < 0) {
    std::cerr << "cannot start the second rank\n";
    return 1;
  }
  if (child == 0) return run_rank(1, argc, argv);
  const int own_status = run_rank(0, argc, argv);
  int status = 0;
  if (waitpid(child, &status, 0) < 0 || !WIFEXITED(status)) return 1;
  return own_status != 0 ? own_status : WEXITSTATUS(status);
}
