/* What `wds bench --json` does, through the C API, with the peak memory beside it.
 *
 *   c_api [NAME=VALUE]... SOURCE...
 *
 * stall=N pauses every N samples as a slow trainer would, so that read-ahead fills the budget.
 * sleep=true adds a map that sleeps 2 ms, and 200 ms for one sample in a hundred.
 * storage=plain reads through callbacks that call pread, and storage=cached also hears what will be read.
 */
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <wds.h>

static uint64_t touch(const wds_sample *sample) {
  uint64_t sum = 0;
  for (size_t field = 0; field < wds_sample_field_count(sample); field++) {
    size_t size;
    const unsigned char *data = wds_sample_field_data(sample, field, &size);
    for (size_t at = 0; at < size; at += 64) sum += data[at];
  }
  return sum;
}

static uint64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Adds the time that it has really slept to the total in `context`. */
static void sleepy_map(void *context, const wds_sample *sample, wds_edit *edit) {
  const struct timespec nap = {0, (wds_edit_seed(edit) % 100 == 0 ? 200 : 2) * 1000 * 1000};
  const uint64_t start = nanoseconds();
  (void)sample;
  nanosleep(&nap, NULL);
  __atomic_fetch_add((uint64_t *)context, nanoseconds() - start, __ATOMIC_RELAXED);
}

static int64_t size_of(void *context, const char *address) {
  struct stat status;
  (void)context;
  return stat(address, &status) == 0 ? status.st_size : -errno;
}

/* Files stay open, as those that wds opens itself do. */
static int descriptor_of(const char *address) {
  enum { MOST = 64 };
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static char *addresses[MOST];
  static int descriptors[MOST];
  int slot = 0;
  pthread_mutex_lock(&lock);
  while (addresses[slot] && strcmp(addresses[slot], address) != 0) {
    if (++slot == MOST) abort();
  }
  if (!addresses[slot]) addresses[slot] = strdup(address), descriptors[slot] = open(address, O_RDONLY);
  pthread_mutex_unlock(&lock);
  return descriptors[slot];
}

static int64_t read_at(void *context, const char *address, uint64_t offset, void *buffer, size_t size) {
  const ssize_t count = pread(descriptor_of(address), buffer, size, (off_t)offset);
  (void)context;
  return count < 0 ? -errno : count;
}

static void read_ahead(void *context, const char *address, uint64_t offset, uint64_t size) {
  (void)context;
  posix_fadvise(descriptor_of(address), (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
}

/* Unlike getrusage, this leaves out the process that started this one. */
static uint64_t peak_memory(void) {
  char line[256];
  uint64_t kibibytes = 0;
  FILE *status = fopen("/proc/self/status", "r");
  if (!status) return 0;
  while (fgets(line, sizeof line, status)) {
    if (strncmp(line, "VmHWM:", 6) == 0) kibibytes = strtoull(line + 6, NULL, 10);
  }
  fclose(status);
  return kibibytes * 1024;
}

int main(int argc, char **argv) {
  const struct timespec pause = {0, 700 * 1000 * 1000};
  wds_options *options = wds_options_new();
  wds_loader *loader = NULL;
  wds_batch *batch;
  wds_error *error = NULL;
  uint64_t samples = 0, checksum = 0, stall = 0, slept = 0;
  int sleeps = 0;
  char *equals;
  const char *storage = NULL;

  for (argv++, argc--; argc > 0 && !error && (equals = strchr(*argv, '=')); argv++, argc--) {
    *equals = '\0';
    if (strcmp(*argv, "stall") == 0) {
      stall = strtoull(equals + 1, NULL, 10);
    } else if (strcmp(*argv, "sleep") == 0) {
      sleeps = 1;
    } else if (strcmp(*argv, "storage") == 0) {
      storage = equals + 1;
    } else {
      wds_options_set(options, *argv, equals + 1, &error);
    }
  }
  if (!error && storage) {
    wds_loader_open_in(size_of, read_at, strcmp(storage, "cached") == 0 ? read_ahead : NULL, NULL, NULL,
                       (const char *const *)argv, (size_t)argc, options, &loader, &error);
  } else if (!error) {
    wds_loader_open((const char *const *)argv, (size_t)argc, options, &loader, &error);
  }
  if (!error && sleeps) wds_loader_add_map(loader, sleepy_map, NULL, &slept, &error);
  while (!error && wds_loader_next_batch(loader, &batch, &error) == WDS_OK) {
    for (size_t i = 0; i < wds_batch_size(batch); i++, samples++) {
      checksum += touch(wds_batch_sample(batch, i));
      if (stall && samples % stall == 0) nanosleep(&pause, NULL);
    }
    wds_batch_free(batch);
  }
  wds_loader_free(loader);
  wds_options_free(options);
  if (error) {
    fprintf(stderr, "%s\n", wds_error_message(error));
    return 1;
  }
  printf("{\"samples\": %" PRIu64 ", \"checksum\": %" PRIu64 ", \"peak_memory\": %" PRIu64 ", \"slept\": %f}\n", samples,
         checksum, peak_memory(), slept / 1e9);
  return 0;
}
