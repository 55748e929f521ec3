// A command that does what the header `do` says, as a core module. scripted.rs is its twin.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern char **environ;
static char buffer[1 << 16];
static int runs;

int main(void) {
  const char *action = getenv("REPRISE_HEADER_DO");
  if (!strcmp(action, "cat")) {
    for (size_t size; (size = fread(buffer, 1, sizeof buffer, stdin));)
      fwrite(buffer, 1, size, stdout);
  } else if (!strcmp(action, "env")) {
    for (char **variable = environ; *variable; variable++) puts(*variable);
  } else if (!strcmp(action, "count")) {
    printf("%d", ++runs);
  } else if (!strcmp(action, "exit")) {
    puts("lost");
    fputs(getenv("REPRISE_HEADER_SAY"), stderr);
    return atoi(getenv("REPRISE_HEADER_STATUS"));
  } else if (!strcmp(action, "flood")) {
    while (fwrite(buffer, 1, sizeof buffer, stdout) == sizeof buffer) {
    }
  } else if (!strcmp(action, "burst")) {
    for (;;)
      if (fwrite(buffer, 1, sizeof buffer, stdout) < sizeof buffer) abort();
  } else if (!strcmp(action, "spin")) {
    for (volatile unsigned turns = 0;; turns++) {
    }
  } else if (!strcmp(action, "hog")) {
    for (void *volatile hoard;; (void)hoard) hoard = malloc(1 << 20);
  } else {
    abort();
  }
}
