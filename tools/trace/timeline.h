/* SPDX-License-Identifier: MIT */
/* A picture of what each CPU ran, and of the slowest tasks' lives, against time. */
#ifndef TRACE_TIMELINE_H
#define TRACE_TIMELINE_H

#include "summary.h"

/* Lays the picture out from the finished @model, which must outlive it. */
struct timeline *timeline_new(const struct model *model, const struct summary_options *options);
void timeline_free(struct timeline *timeline);
/* These fill it in, during a second replay of the same trace. */
struct model_hooks timeline_hooks(struct timeline *timeline);
/* Returns 0 or -errno. */
int timeline_save(const struct timeline *timeline, const char *path);

#endif
