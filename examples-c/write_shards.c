/* Writes a small dataset with its manifest, and prints each shard as it is finished.
 *
 *   write_shards 'squares-%06d.tar.gz' COUNT
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wds.h>

static int announce(void *context, const char *url, uint64_t samples, uint64_t bytes) {
  return fprintf(context, "%s: %" PRIu64 " samples, %" PRIu64 " bytes\n", url, samples, bytes) < 0;
}

static wds_status write_square(wds_writer *writer, long number, wds_error **error) {
  char key[32], text[80], label[32];
  snprintf(key, sizeof key, "%06ld", number);
  snprintf(text, sizeof text, "the square of %ld is %ld", number, number * number);
  snprintf(label, sizeof label, "%ld", number % 10);
  const char *names[] = {"txt", "cls"};
  const void *data[] = {text, label};
  const size_t sizes[] = {strlen(text), strlen(label)};
  return wds_writer_write(writer, key, 2, names, data, sizes, error);
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s PATTERN COUNT\n", argv[0]);
    return 2;
  }
  wds_error *error = NULL;
  wds_writer *writer = NULL;
  wds_options *options = wds_options_new();
  wds_status status = wds_options_set_number(options, "max_count", 1000, &error);
  if (status == WDS_OK) status = wds_writer_open(argv[1], options, &writer, &error);
  wds_options_free(options);
  wds_writer_on_shard(writer, announce, stdout);

  for (long number = 0; status == WDS_OK && number < atol(argv[2]); number++) {
    status = write_square(writer, number, &error);
  }
  if (status == WDS_OK) status = wds_writer_finish(writer, &error);

  for (wds_error *warning; (warning = wds_writer_next_warning(writer)); wds_error_free(warning)) {
    fprintf(stderr, "warning: %s\n", wds_error_message(warning));
  }
  if (error) fprintf(stderr, "error: %s\n", wds_error_message(error));
  wds_error_free(error);
  wds_writer_free(writer);
  return status != WDS_OK;
}
