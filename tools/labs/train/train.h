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
	struct schema schema; /* of the training file; the first run completes it */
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

/* One fit, from the file to the weights. */
struct run {
	struct job job;
	const struct schema *schema;
	struct profile profile;
	struct preparation *preparation;
	uint32_t features;	/* as the model numbers them */
	double *weights;	/* as score_shard() has them */
	struct outcome outcome; /* the sum over the vectors of weights */
	struct score training, test;
	double read_seconds, fit_seconds;
	unsigned int deaths;
	struct usage *usages; /* each worker's, then the master's */
	GArray *progress;
};

/* If @remote, workers on other machines must be able to open it. @training is NULL for that file. */
void dataset_open(struct dataset *dataset, const struct csv_options *csv,
		  const struct dataset *training, bool remote);
/* Whether to read the file again, now that @fault has shown it to have cells of several lines. */
bool dataset_retry(struct dataset *dataset, const struct fault *fault);
/* Fails with the place and cause of @fault, whose line counts from that after @lines_before. */
_Noreturn void dataset_refuse(const struct dataset *dataset, uint64_t lines_before,
			      const struct fault *fault);

/* Has the workers load their shards, and finds the classes, the features and their scales. */
void problem_define(struct master *master, struct settings *settings, struct run *run);

/*
 * Decides what to do with each column of a table, from a load with an incomplete schema. @moments
 * are by feature. Returns whether the rows must be loaded again.
 */
bool columns_decide(struct dataset *dataset, const struct profile *profile,
		    const struct moments *moments, uint64_t rows);

/* Fits as @run->job says. If @final, it also writes the model and scores the test file. */
void run_fit(struct run *run, sluice_pool *pool, struct settings *settings, bool final);
void run_free(struct run *run);

extern const struct output_kind model_kind;
void model_save(const struct run *run, const char *path);

/* Takes the line of progress off the terminal. */
void progress_clear(void);

/* The last of @runs is the one whose model counts. */
void report(const struct run *runs, size_t count);
void charts(const struct settings *settings, const struct run *runs, size_t count);
/* How many times as fast @run was as the first of @runs in its mode, from file to weights. */
double speed_up(const struct run *runs, const struct run *run);

#endif
