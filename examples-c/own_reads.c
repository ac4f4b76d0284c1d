/* A host with its own storage layer, here stdio. It gets the batches that read_shards.c gets, and
 * works with a libwds that was built without I/O.
 *
 *   cc own_reads.c $(pkg-config --cflags --libs wds) -o own_reads
 *   ./own_reads 'train-{000000..000009}.tar'
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <wds.h>

enum { CHUNK_SIZE = 256 * 1024 };

/* This host serves one read at a time. */
typedef struct {
  wds_read *read;
  FILE *file;
  uint64_t left;
} transfer;

static void open_transfer(transfer *t, wds_read *read) {
  t->read = read;
  t->left = wds_read_length(read);
  t->file = fopen(wds_read_url(read), "rb");
  if (!t->file || fseek(t->file, (long)wds_read_offset(read), SEEK_SET) != 0) {
    wds_read_fail(read, strerror(errno));
  }
}

static void close_transfer(transfer *t) {
  if (t->file) fclose(t->file);
  wds_read_free(t->read);
  t->file = NULL;
  t->read = NULL;
}

static void feed(transfer *t) {
  char *chunk = malloc(CHUNK_SIZE);
  size_t size = chunk ? fread(chunk, 1, t->left < CHUNK_SIZE ? (size_t)t->left : CHUNK_SIZE, t->file) : 0;
  if (size > 0) {
    t->left -= size;
    /* Samples point into the chunk, and wds frees it after the last of them. */
    wds_read_push_shared(t->read, chunk, size, free, chunk);
    return;
  }
  if (!chunk || ferror(t->file)) {
    wds_read_fail(t->read, strerror(errno));
  } else {
    wds_read_finish(t->read);
  }
  free(chunk);
}

static void serve(wds_machine *machine, transfer *t) {
  if (!t->read) open_transfer(t, wds_machine_next_read(machine));
  switch (wds_machine_collect(machine, t->read)) {
    case WDS_DEMAND_BYTES: feed(t); break;
    case WDS_DEMAND_PARSE: wds_read_parse(t->read); break;
    case WDS_DEMAND_CLOSE: close_transfer(t); break;
    case WDS_DEMAND_WAIT: break;
  }
}

int main(int argc, char **argv) {
  wds_options *options = wds_options_new();
  wds_machine *machine = NULL;
  wds_error *error = NULL, *warning;
  transfer t = {NULL, NULL, 0};

  wds_status status = wds_options_set_number(options, "batch_size", 32, &error);
  if (status == WDS_OK) status = wds_options_set(options, "shuffle", "true", &error);
  if (status == WDS_OK) {
    status = wds_machine_open((const char *const *)argv + 1, (size_t)argc - 1, options, &machine, &error);
  }
  while (status == WDS_OK || status == WDS_PENDING) {
    wds_batch *batch;
    status = wds_machine_next_batch(machine, &batch, &error);
    if (status == WDS_PENDING) serve(machine, &t);
    for (size_t i = 0; i < wds_batch_size(batch); i++) {
      printf("%" PRIu64 " %s\n", wds_batch_step(batch), wds_sample_key(wds_batch_sample(batch, i)));
    }
    wds_batch_free(batch);
    while ((warning = wds_machine_next_warning(machine))) {
      fprintf(stderr, "warning: %s\n", wds_error_message(warning));
      wds_error_free(warning);
    }
  }

  if (error) fprintf(stderr, "error: %s\n", wds_error_message(error));
  wds_error_free(error);
  close_transfer(&t);
  wds_machine_free(machine);
  wds_options_free(options);
  return status == WDS_END ? 0 : 1;
}
