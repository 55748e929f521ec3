// Sends as many HTTP headers as the key says, through module.wit, and publishes the failure's kind.
#include <reprise.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  bool failed;
  reprise_bytes kind, reason;
  bool permanent;
} result;

__attribute__((import_module("reprise:module/host@0.1.0"), import_name("exchange"))) void
exchange(const char *method, size_t, const char *url, size_t, const void *headers, size_t,
         const char *body, size_t, result *);

static char names[1 << 15][8];
static reprise_bytes headers[1 << 15][2];

const reprise_failure *reprise_handle(const reprise_message *message) {
  char digits[8] = "";
  snprintf(digits, sizeof digits, "%.*s", (int)message->key.size, message->key.data);
  size_t count = strtoul(digits, NULL, 10);
  for (size_t n = 0; n < count; n++)
    headers[n][0] = (reprise_bytes){names[n], (size_t)sprintf(names[n], "h%zu", n)};
  result sent;
  exchange("POST", 4, "http://pay.invalid", 18, headers, count, "", 0, &sent);
  reprise_publish((reprise_output){.value = sent.kind});
  return NULL;
}
