/* SPDX-License-Identifier: MIT */
/* The parts of `sluice cache`. */
#ifndef CACHE_CACHE_H
#define CACHE_CACHE_H

#include "common/command.h"
#include "report.h"

extern const struct command sim_command;

typedef void experiment_fn(struct lab *lab, struct report *report);

experiment_fn matmul_experiment, latency_experiment, line_experiment, assoc_experiment;
experiment_fn tlb_experiment, paging_experiment, locality_experiment, false_sharing_experiment;
experiment_fn switch_experiment, pipeline_experiment;

#endif
