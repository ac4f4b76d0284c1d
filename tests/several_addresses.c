/* Preloaded, it gives the name nodes.test two addresses on loopback. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>

int getaddrinfo(const char *name, const char *port, const struct addrinfo *hints, struct addrinfo **found) {
  int (*real)(const char *, const char *, const struct addrinfo *, struct addrinfo **) = dlsym(RTLD_NEXT, "getaddrinfo");
  if (strcmp(name, "nodes.test") != 0) return EAI_NONAME;
  const int status = real("127.0.0.1", port, hints, found);
  return status ? status : real("127.0.0.2", port, hints, &(*found)->ai_next);
}
