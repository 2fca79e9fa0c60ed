#include "options.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static Options chosen;

static const char *variable(const char *name) { return getenv(name) ? getenv(name) : ""; }

static void read_options(void) {
    snprintf(chosen.folder, sizeof chosen.folder, "%s", variable("KW_TRACE_FOLDER"));
    snprintf(chosen.kernels, sizeof chosen.kernels, "%s", variable("KW_TRACE_KERNELS"));
    chosen.guard = *variable("KW_TRACE_GUARD");
    chosen.dry_run = snprintf(chosen.arch, sizeof chosen.arch, "%s", variable("KW_TRACE_DRY_RUN"));
    chosen.capture = strtoull(variable("KW_TRACE_CAPTURE"), NULL, 10);
}

const Options *options(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_options);
    return &chosen;
}
