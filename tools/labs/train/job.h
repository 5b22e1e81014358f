/* SPDX-License-Identifier: MIT */
/*
 * What the master and its workers say to each other. A run is these remote calls to each worker:
 *
 *	call		arguments			value
 *	load		struct input			struct loaded
 *	prepare		struct preparation		none
 *	fit		struct job, and channels	struct fitted, if the worker keeps the weights
 *	score		struct scoring			struct scored
 *
 * Load is repeated until a table's schema is complete, and fit for each vector of weights.
 */
#ifndef TRAIN_JOB_H
#define TRAIN_JOB_H

#include <limits.h>

#include "descent.h"
#include "meter.h"
#include "model.h"

#define MAX_WORKERS 1024
#define MAX_FEATURES (1U << 26) /* in use */

struct input_file {
	char path[PATH_MAX]; /* as workers can open it */
	char name[NAME_MAX + 1];
	uint64_t size;
	bool multiline;
};

struct input {
	struct input_file file;
	struct csv_options csv;
	unsigned int part, parts;
	bool schema_complete;
	char schema[];
};

/* The columns are followed by the packed profile. */
struct loaded {
	bool ok;
	struct fault fault;
	uint64_t machine; /* equal for workers that can share memory */
	struct shard_summary summary;
	size_t nr_columns;
	struct column_total columns[];
};

/* The basis's scales and its axis are followed by the index of each feature in use. */
struct preparation {
	struct problem problem;
	double vectors[];
};

static inline uint32_t *preparation_indices(const struct preparation *preparation)
{
	return (uint32_t *)(preparation->vectors + 2 * preparation->problem.size);
}

static inline size_t preparation_size(size_t coordinates)
{
	return sizeof(struct preparation) + coordinates * (2 * sizeof(double) + sizeof(uint32_t));
}

/* Points the basis at this copy's own vectors. */
static inline void preparation_relocate(struct preparation *preparation)
{
	preparation->problem.basis.scales = preparation->vectors;
	preparation->problem.basis.axis = preparation->vectors + preparation->problem.size;
}

enum mode_kind {
	MODE_ALLREDUCE,
	MODE_MAPREDUCE,
	MODE_ASYNC,
	MODE_GOSSIP,
	NR_MODES
};
enum topology {
	TOPOLOGY_HYPERCUBE,
	TOPOLOGY_RING
};

struct job {
	enum mode_kind mode;
	double positive; /* the key of the class to tell from the rest */
	struct goal goal;
	bool plain_descent;
	enum topology topology;
	unsigned int staleness;
	double straggler; /* the last worker's passes take this many times as long */
	unsigned int workers, machines;
	uint16_t machine_of[MAX_WORKERS]; /* numbered in the order of their first workers */
	char name[40];			  /* unique to the fit */
};

struct progress {
	double seconds;
	struct outcome outcome;
};

struct fitted {
	struct outcome outcome;
	double point[];
};

/* The weights are followed by the schema. */
struct scoring {
	struct input_file test; /* of size 0 to score the training rows */
	size_t nr_weights;
	double weights[];
};

/* Spreads @weights, as score_shard() has them, over the features that the file numbers. */
void model_expand(struct model *model, const struct preparation *preparation,
		  const struct schema *schema, const double *weights);

struct scored {
	bool ok;
	struct fault fault;
	struct score score;
	uint64_t unlabelled;
	struct usage usage;
};

/* A worker inside its fit call. */
struct worker {
	struct sluice_call *call;
	const struct job *job;
	const struct problem *problem;
	unsigned int index;
	sluice_rchan *to_master, *from_master;
	sluice_rchan *to[MAX_WORKERS], *from[MAX_WORKERS]; /* for the peers that the mode links */
};

struct master;

struct mode {
	const char *name;
	double tolerance;
	bool survives_death;
	/* Whether two workers need a channel each way. NULL if none do. */
	bool (*linked)(const struct job *job, unsigned int a, unsigned int b);
	int (*work)(struct worker *worker);
	/* The master's part. Without one, worker 0 reports the progress and returns the result. */
	void (*serve)(struct master *master, struct descent *descent);
};

extern const struct mode modes[NR_MODES];
extern const struct sluice_function worker_functions[];

/* The part of the gradient that is this worker's rows'. */
void worker_gradient(struct worker *worker, const double *point, double *gradient);
/* For modes without a server. */
void worker_begin(struct worker *worker, struct descent *descent);
int worker_finish(struct worker *worker, struct descent *descent, int error);

/* Sums over all the workers: by a group in each machine, and a plan between machines. */
struct allreduce {
	struct worker *worker;
	sluice_group *group;
	sluice_cluster *cluster;
	unsigned int leaders[MAX_WORKERS]; /* of each machine */
};

bool allreduce_linked(const struct job *job, unsigned int a, unsigned int b);
int allreduce_join(struct allreduce *allreduce, struct worker *worker);
int allreduce_sum(struct allreduce *allreduce, double *values, size_t count);
void allreduce_leave(struct allreduce *allreduce);

bool gossip_linked(const struct job *job, unsigned int a, unsigned int b);
int gossip_work(struct worker *worker);
int client_work(struct worker *worker);
void async_serve(struct master *master, struct descent *descent);

#endif
