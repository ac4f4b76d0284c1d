/* The rules at the top of wds.h: null, outputs, lifetimes and fork.
 *
 *   boundary SHARD [fork]
 */
#define _POSIX_C_SOURCE 200809L
#undef NDEBUG
#include <assert.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wds.h>

#define USAGE(call) expect((call) == WDS_ERROR_USAGE)

/* A function, so that the calls are not side effects of an assertion. */
static void expect(int condition) { assert(condition); }

static void count_release(void *count) { ++*(int *)count; }

static void null_is_harmless(const char *shard) {
  const char *no_source = NULL;
  wds_loader *loader = (wds_loader *)&no_source;
  wds_batch *batch = (wds_batch *)&no_source;
  wds_machine *machine;
  wds_error *error = NULL;
  size_t size = 1;
  int releases = 0;

  USAGE(wds_loader_open(NULL, 1, NULL, &loader, &error));
  expect(!loader && strstr(wds_error_message(error), "sources") && wds_error_offset(error) == -1);
  expect(!wds_error_shard(error) && !wds_error_member(error) && wds_error_status(error) == WDS_ERROR_USAGE);
  wds_error_free(error);
  USAGE(wds_loader_open(&no_source, 1, NULL, &loader, NULL));
  USAGE(wds_loader_open(&shard, 0, NULL, &loader, NULL));
  USAGE(wds_loader_open(&shard, 1, NULL, NULL, NULL));
  USAGE(wds_machine_open(NULL, 1, NULL, &machine, NULL));
  USAGE(wds_loader_next_batch(NULL, &batch, NULL));
  expect(!batch);
  USAGE(wds_machine_next_batch(NULL, &batch, NULL));
  USAGE(wds_loader_start_epoch(NULL, 0, NULL));
  USAGE(wds_machine_start_epoch(NULL, 0, NULL));
  USAGE(wds_loader_counter(NULL, "samples", NULL, NULL));
  USAGE(wds_machine_counter(NULL, NULL, NULL, NULL));
  USAGE(wds_options_set(NULL, "seed", "1", NULL));
  USAGE(wds_options_set_number(NULL, NULL, 1, NULL));

  expect(!wds_loader_next_warning(NULL) && !wds_machine_next_warning(NULL) && !wds_machine_next_read(NULL));
  expect(!wds_batch_size(NULL) && !wds_batch_step(NULL) && !wds_batch_padding(NULL) && !wds_batch_sample(NULL, 0));
  expect(!wds_sample_key(NULL) && !wds_sample_url(NULL) && !wds_sample_keep(NULL) && !wds_sample_offset(NULL));
  expect(!wds_sample_get(NULL, NULL, &size) && size == 0 && !wds_sample_field_data(NULL, 0, NULL));
  expect(!wds_sample_field_count(NULL) && !wds_sample_field_name(NULL, 0) && !wds_sample_index_in_shard(NULL));
  expect(!wds_error_message(NULL) && !wds_error_kind(NULL) && !wds_read_url(NULL) && !wds_read_length(NULL));
  expect(wds_machine_collect(NULL, NULL) == WDS_DEMAND_CLOSE);
  wds_read_push(NULL, NULL, 1);
  wds_read_push_shared(NULL, "x", 1, count_release, &releases);
  wds_read_push_shared(NULL, NULL, 1, count_release, &releases);
  expect(releases == 2);
  wds_read_parse(NULL);
  wds_read_finish(NULL);
  wds_read_fail(NULL, NULL);
}

static void samples_outlive_their_owners(const char *shard) {
  wds_loader *loader;
  wds_batch *batch;
  wds_error *error = (wds_error *)&shard;
  uint64_t samples;
  size_t size;

  expect(wds_loader_open(&shard, 1, NULL, &loader, &error) == WDS_OK && !error);
  expect(wds_loader_next_batch(loader, &batch, NULL) == WDS_OK);
  expect(wds_loader_counter(loader, "samples", &samples, NULL) == WDS_OK && samples == 1);
  USAGE(wds_loader_counter(loader, "sample", &samples, NULL));
  wds_loader_free(loader);
  wds_sample *kept = wds_sample_keep(wds_batch_sample(batch, 0));
  expect(!wds_batch_sample(batch, 1));
  wds_batch_free(batch);
  const void *text = wds_sample_get(kept, "txt", &size);
  expect(size == 5 && memcmp(text, "txt 0", 5) == 0 && strcmp(wds_sample_url(kept), shard) == 0);
  expect(!wds_sample_get(kept, "jpg", &size) && !wds_sample_field_name(kept, 2));
  wds_sample_free(kept);
}

static void an_inherited_loader_fails_and_a_new_one_works(const char *shard) {
  wds_loader *loader;
  wds_batch *batch, *other;
  int status, batches = 1;

  expect(wds_loader_open(&shard, 1, NULL, &loader, NULL) == WDS_OK);
  expect(wds_loader_next_batch(loader, &batch, NULL) == WDS_OK);
  const pid_t child = fork();
  if (child == 0) {
    USAGE(wds_loader_next_batch(loader, &other, NULL));
    wds_loader_free(loader);
    wds_batch_free(batch);
    samples_outlive_their_owners(shard);
    _exit(0);
  }
  expect(waitpid(child, &status, 0) == child && status == 0);
  for (; wds_loader_next_batch(loader, &other, NULL) == WDS_OK; batches++) wds_batch_free(other);
  expect(batches == 40);
  wds_batch_free(batch);
  wds_loader_free(loader);
}

int main(int argc, char **argv) {
  null_is_harmless(argv[1]);
  samples_outlive_their_owners(argv[1]);
  if (argc > 2) an_inherited_loader_fails_and_a_new_one_works(argv[1]);
  return 0;
}
