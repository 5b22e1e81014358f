/* SPDX-License-Identifier: MIT */
/* The master's side of `sluice train`. */
#ifndef TRAIN_TRAIN_H
#define TRAIN_TRAIN_H

#include "master.h"

/* A file as the master has checked it. */
struct dataset {
	const char *name; /* as the user gave it; NULL for none */
	struct input_file file;
	struct reader reader;
};

struct settings {
	struct dataset training, test;
	struct csv_options csv;
	struct job job; /* a tolerance or a count of workers of 0 is for the default */
	enum loss_kind loss;
	double l2; /* negative for the default */
	bool bias, all_modes, scaling;
	const char *model_path;
};

struct model {
	struct preparation *preparation;
	struct classes classes;		/* the negative one, then the positive one */
	uint32_t first_index, features; /* the file's indices, which start at 0 or 1 */
	double *weights;		/* of the features in use, then the bias */
};

/* One fit, from the file to the weights. */
struct run {
	struct job job;
	struct model model;
	struct outcome outcome;
	struct score training, test;
	double read_seconds, fit_seconds;
	unsigned int deaths;
	struct usage *usages; /* each worker's, then the master's */
	GArray *progress;
};

void dataset_open(struct dataset *dataset, const struct csv_options *csv,
		  const struct dataset *training);
/* Fails with the place and cause of @fault, whose line counts from that after @lines_before. */
_Noreturn void dataset_refuse(const struct dataset *dataset, uint64_t lines_before,
			      const struct fault *fault);

/* Finds the classes, the features and their scales from what the workers have loaded. */
void problem_define(struct master *master, const struct settings *settings, struct model *model);

/* Fits as @run->job says. If @final, it also writes the model and scores the test file. */
void run_fit(struct run *run, sluice_pool *pool, const struct settings *settings, bool final);
void run_free(struct run *run);

extern const struct output_kind model_kind;
void model_write(const struct model *model, const char *path);

/* Takes the line of progress off the terminal. */
void progress_clear(void);

/* The last of @runs is the one whose model counts. */
void report(const struct run *runs, size_t count);
void charts(const struct settings *settings, const struct run *runs, size_t count);
/* How many times as fast @run was as the first of @runs in its mode, from file to weights. */
double speed_up(const struct run *runs, const struct run *run);

#endif
