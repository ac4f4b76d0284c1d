/* Preloaded, it delays every pread as a network would, and at the end prints how many were under way at once. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int under_way, most;

static void count(int change) {
  pthread_mutex_lock(&lock);
  under_way += change;
  if (under_way > most) most = under_way;
  pthread_mutex_unlock(&lock);
}

ssize_t pread64(int file, void *buffer, size_t size, off64_t offset) {
  ssize_t (*real)(int, void *, size_t, off64_t) = dlsym(RTLD_NEXT, "pread64");
  count(1);
  usleep(20000);
  count(-1);
  return real(file, buffer, size, offset);
}

__attribute__((destructor)) static void report(void) { fprintf(stderr, "%d\n", most); }
