/* Reads shards through the loader, and prints each batch's keys and sizes.
 *
 *   cc read_shards.c $(pkg-config --cflags --libs wds) -o read_shards
 *   ./read_shards 'train-{000000..000009}.tar'
 */
#include <inttypes.h>
#include <stdio.h>

#include <wds.h>

static void print_batch(const wds_batch *batch) {
  for (size_t i = 0; i < wds_batch_size(batch); i++) {
    const wds_sample *sample = wds_batch_sample(batch, i);
    printf("%" PRIu64 " %s", wds_batch_step(batch), wds_sample_key(sample));
    for (size_t f = 0; f < wds_sample_field_count(sample); f++) {
      size_t size;
      wds_sample_field_data(sample, f, &size);
      printf(" %s:%zu", wds_sample_field_name(sample, f), size);
    }
    putchar('\n');
  }
}

int main(int argc, char **argv) {
  wds_options *options = wds_options_new();
  wds_loader *loader = NULL;
  wds_error *error = NULL, *warning;

  wds_status status = wds_options_set_number(options, "batch_size", 32, &error);
  if (status == WDS_OK) status = wds_options_set(options, "shuffle", "true", &error);
  if (status == WDS_OK) {
    status = wds_loader_open((const char *const *)argv + 1, (size_t)argc - 1, options, &loader, &error);
  }
  while (status == WDS_OK) {
    wds_batch *batch;
    status = wds_loader_next_batch(loader, &batch, &error);
    while ((warning = wds_loader_next_warning(loader))) {
      fprintf(stderr, "warning: %s\n", wds_error_message(warning));
      wds_error_free(warning);
    }
    if (status == WDS_OK) print_batch(batch);
    wds_batch_free(batch);
  }

  if (error) fprintf(stderr, "error: %s\n", wds_error_message(error));
  wds_error_free(error);
  wds_loader_free(loader);
  wds_options_free(options);
  return status == WDS_END ? 0 : 1;
}
