/* Times writing through the C API. The samples are read into memory first, as the peer's are.
 *
 *   c_writer PATTERN MAX_COUNT SOURCE...
 */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <wds.h>

enum { MOST_FIELDS = 8 };

static void check(wds_status status, wds_error *const *error) {
  if (status >= WDS_OK) return;
  fprintf(stderr, "%s\n", wds_error_message(*error));
  exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
  wds_error *error = NULL;
  wds_loader *loader = NULL;
  wds_batch *all = NULL;
  wds_options *options = wds_options_new();
  check(wds_options_set(options, "batch_size", "10000000", &error), &error);
  check(wds_options_set(options, "max_count", argv[2], &error), &error);
  check(wds_loader_open((const char *const *)argv + 3, (size_t)argc - 3, options, &loader, &error), &error);
  check(wds_loader_next_batch(loader, &all, &error), &error);
  wds_loader_free(loader);

  const double start = now();
  wds_writer *writer = NULL;
  check(wds_writer_open(argv[1], options, &writer, &error), &error);
  for (size_t position = 0; position < wds_batch_size(all); position++) {
    const wds_sample *sample = wds_batch_sample(all, position);
    const char *names[MOST_FIELDS];
    const void *data[MOST_FIELDS];
    size_t sizes[MOST_FIELDS], count = 0;
    for (; count < wds_sample_field_count(sample) && count < MOST_FIELDS; count++) {
      names[count] = wds_sample_field_name(sample, count);
      data[count] = wds_sample_field_data(sample, count, &sizes[count]);
    }
    check(wds_writer_write(writer, wds_sample_key(sample), count, names, data, sizes, &error), &error);
  }
  check(wds_writer_finish(writer, &error), &error);
  wds_writer_free(writer);
  printf("{\"seconds\": %f}\n", now() - start);
  wds_batch_free(all);
  wds_options_free(options);
  return 0;
}
