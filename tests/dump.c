/* Writes every sample of a shard to standard output, for the tests to compare.
 *
 *   dump SHARD CHUNK_SIZE [OPTION VALUE]...
 *
 * A chunk size of 0 uses the loader, and any other feeds the machine. Keys and names end with a zero
 * byte, and so do the decimal numbers before the fields and before each payload.
 */
#include <stdio.h>
#include <stdlib.h>

#include <wds.h>

static void dump(wds_batch *batch) {
  for (size_t i = 0; i < wds_batch_size(batch); i++) {
    const wds_sample *sample = wds_batch_sample(batch, i);
    printf("%s%c%zu%c", wds_sample_key(sample), 0, wds_sample_field_count(sample), 0);
    for (size_t field = 0; field < wds_sample_field_count(sample); field++) {
      size_t size;
      const void *data = wds_sample_field_data(sample, field, &size);
      printf("%s%c%zu%c", wds_sample_field_name(sample, field), 0, size, 0);
      fwrite(data, 1, size, stdout);
    }
  }
  wds_batch_free(batch);
}

static void through_loader(const char *path, const wds_options *options, wds_error **error) {
  wds_loader *loader;
  wds_batch *batch;
  if (wds_loader_open(&path, 1, options, &loader, error) != WDS_OK) return;
  while (wds_loader_next_batch(loader, &batch, error) == WDS_OK) dump(batch);
  wds_loader_free(loader);
}

static void through_machine(const char *path, size_t chunk_size, const wds_options *options, wds_error **error) {
  FILE *file = fopen(path, "rb");
  char *chunk = malloc(chunk_size);
  wds_machine *machine;
  wds_read *read = NULL;
  wds_status status = wds_machine_open(&path, 1, options, &machine, error);
  if (!file || !chunk) abort();
  while (status == WDS_OK || status == WDS_PENDING) {
    wds_batch *batch;
    status = wds_machine_next_batch(machine, &batch, error);
    dump(batch);
    if (status != WDS_PENDING) continue;
    const wds_demand demand = wds_machine_collect(machine, read);
    if (demand == WDS_DEMAND_CLOSE) {
      wds_read_free(read);
      read = wds_machine_next_read(machine);
      rewind(file);
    } else if (demand == WDS_DEMAND_PARSE) {
      wds_read_parse(read);
    } else if (demand == WDS_DEMAND_BYTES) {
      const size_t size = fread(chunk, 1, chunk_size, file);
      wds_read_push(read, chunk, size);
      if (size == 0) wds_read_finish(read);
    }
  }
  wds_read_free(read);
  wds_machine_free(machine);
  free(chunk);
  fclose(file);
}

int main(int argc, char **argv) {
  const size_t chunk_size = strtoul(argv[2], NULL, 10);
  wds_options *options = wds_options_new();
  wds_error *error = NULL;
  for (int i = 3; i + 1 < argc; i += 2) {
    if (wds_options_set(options, argv[i], argv[i + 1], NULL) != WDS_OK) abort();
  }
  if (chunk_size == 0) {
    through_loader(argv[1], options, &error);
  } else {
    through_machine(argv[1], chunk_size, options, &error);
  }
  wds_options_free(options);
  if (!error) return 0;
  fputs(wds_error_kind(error), stderr);
  wds_error_free(error);
  return 1;
}
