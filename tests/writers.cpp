// wds::Writer and wds::Encoder, and the rules of their C functions. It writes to the working folder.
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include <wds.hpp>

#include "expect.hpp"

namespace {

bool exists(const char* path) { return access(path, F_OK) == 0; }

void rolls_over_and_goes_on_after_a_refusal() {
  std::vector<std::string> finished;
  wds::Writer first("s-%02d.tar", {{"max_count", 2}});
  first.on_shard([&](const wds::Writer::Shard& shard) {
    expect(exists(std::string(shard.url).c_str()) && shard.bytes == shard.samples * 2048 + 1024);
    finished.emplace_back(shard.url);
  });
  wds::Writer writer = std::move(first);
  writer.set_classes({"even", "odd"});
  for (int number = 0; number < 5; number++) {
    const std::string key = std::to_string(number);
    expect(thrown<wds::DataError>([&] { writer.write(key + ".5", {{"txt", "x"}}); }).kind() == "bad_name");
    thrown<std::invalid_argument>([&] { writer.write(key + '\0', {{"txt", "x"}}); });
    writer.write(key, std::map<std::string, std::string>{{"cls", std::to_string(number % 2)}, {"txt", key}});
  }
  expect(finished.size() == 2 && !exists("s-02.tar"));
  writer.finish();
  expect(finished.back() == "s-02.tar" && !writer.next_warning());
  thrown<wds::UsageError>([&] { writer.write("late", {{"txt", "x"}}); });
  expect(thrown<wds::IoError>([] { wds::Writer again("s-%02d.tar"); }).kind() == "exists");
}

void the_encoder_gives_the_writers_bytes() {
  std::string bytes;
  wds::Encoder encoder([&](std::string_view piece) { bytes += piece; });
  for (const wds::Batch& batch : wds::Loader("s-00.tar")) encoder.write(batch[0].key(), batch[0]);
  encoder.finish();
  std::ifstream file("s-00.tar", std::ios::binary);
  expect(bytes == std::string(std::istreambuf_iterator<char>(file), {}));
}

void a_handler_that_throws_stops_the_writing() {
  wds::Writer writer("t-%d.tar", {{"max_count", 1}});
  writer.on_shard([](const wds::Writer::Shard&) { throw std::domain_error("no upload"); });
  writer.write("a", {{"txt", ""}});
  thrown<std::domain_error>([&] { writer.write("b", {{"txt", ""}}); });
  thrown<wds::IoError>([&] { writer.finish(); });

  wds::Encoder encoder([](std::string_view) { throw std::domain_error("no room"); });
  thrown<std::domain_error>([&] { encoder.write("a", {{"txt", ""}}); });
  thrown<wds::IoError>([&] { encoder.finish(); });
}

void an_unfinished_writer_leaves_nothing() {
  wds::Writer("u.tar.zst").write("a", {{"bin", std::string(3 << 20, 'x')}});
  wds::Writer("pipe:cat >/dev/null && touch u.done").write("a", {{"txt", "x"}});
  expect(!exists("u.tar.zst") && !exists("u.manifest.json") && !exists("u.done"));
}

// This program keeps SIGPIPE's default action, which would kill it.
void a_command_that_dies_raises_no_signal() {
  wds::Writer writer("pipe:exit 3");
  const auto error = thrown<wds::IoError>([&] { writer.write("a", {{"bin", std::string(4 << 20, 'x')}}); });
  expect(error.kind() == "command_failed");
}

void an_inherited_writer_fails_and_the_parents_goes_on() {
  wds::Writer writer("f.tar");
  writer.write("a", {{"txt", "x"}});
  if (const pid_t child = fork()) {
    int status = 1;
    expect(waitpid(child, &status, 0) == child && status == 0);
  } else {
    thrown<wds::UsageError>([&] { writer.finish(); });
    execlp("true", "true", nullptr);
  }
  writer.finish();
  expect(exists("f.tar"));
}

void null_is_refused() {
  wds_writer* writer = nullptr;
  wds_encoder* encoder = nullptr;
  expect(wds_writer_open(nullptr, nullptr, &writer, nullptr) == WDS_ERROR_USAGE);
  expect(wds_encoder_open(nullptr, nullptr, nullptr, &encoder, nullptr) == WDS_ERROR_USAGE);
  expect(wds_writer_finish(nullptr, nullptr) == WDS_ERROR_USAGE && !wds_writer_next_warning(nullptr));
  expect(wds_writer_open("n.tar", nullptr, &writer, nullptr) == WDS_OK);
  const char* name = "txt";
  const void* data = nullptr;
  const size_t one = 1, none = 0;
  expect(wds_writer_write(writer, "a", 1, &name, &data, &one, nullptr) == WDS_ERROR_USAGE);
  expect(wds_writer_write(writer, nullptr, 1, &name, &data, &none, nullptr) == WDS_ERROR_USAGE);
  expect(wds_writer_write(writer, "a", 0, nullptr, nullptr, nullptr, nullptr) == WDS_ERROR_DATA);
  expect(wds_writer_write(writer, "a", 1, &name, &data, &none, nullptr) == WDS_OK);
  wds_writer_free(writer);
  wds_encoder_free(encoder);
}

}  // namespace

int main() {
  rolls_over_and_goes_on_after_a_refusal();
  the_encoder_gives_the_writers_bytes();
  a_handler_that_throws_stops_the_writing();
  an_unfinished_writer_leaves_nothing();
  a_command_that_dies_raises_no_signal();
  an_inherited_writer_fails_and_the_parents_goes_on();
  null_is_refused();
}
