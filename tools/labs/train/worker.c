// SPDX-License-Identifier: MIT
/* The functions that the master calls in each worker. job.h has their arguments. */
#include <errno.h>
#include <sys/stat.h>
#include <time.h>

#include "job.h"
#include "vector.h"

/* Shorter sleeps would be mostly the timer's slack, so a straggler saves them up. */
#define SHORTEST_SLEEP 200000

/* What a worker keeps from call to call. */
static struct input input;
static struct reader reader;
static struct shard shard;
static bool loaded;
static struct preparation *preparation;
static sluice_rchan *progress_chan;
static int64_t fit_start;

static bool open_input(struct reader *opened, const struct input_file *file,
		       const struct reader *training, struct fault *fault)
{
	struct stat status;

	if (stat(file->path, &status) || (uint64_t)status.st_size != file->size)
		return fault_set(
			fault,
			"is missing or different on %s: it must be on a shared file system, "
			"and stay as it is",
			g_get_host_name());
	return source_open(&opened->source, file->path, fault) &&
	       reader_start(opened, file->name, &input.csv, training, fault);
}

/* A group's name is known within one network namespace of one kernel. */
static uint64_t machine_id(void)
{
	g_autofree char *boot = NULL;
	struct stat network = {};

	g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL);
	stat("/proc/self/ns/net", &network);
	return (uint64_t)(g_str_hash(boot ?: "") ^ g_str_hash(g_get_host_name())) << 32 ^
	       network.st_ino;
}

static int load(struct sluice_call *call)
{
	g_autoptr(GArray) columns = NULL;
	struct fault fault = {};
	struct loaded *value;
	size_t bytes = 0;

	meter_start(READING);
	input = *(const struct input *)call->args.data;
	loaded = open_input(&reader, &input.file, NULL, &fault) &&
		 shard_load(&shard, &reader, input.part, input.parts, &fault);
	if (loaded) {
		columns = shard_columns(&shard);
		bytes = columns->len * sizeof(value->columns[0]);
	}
	value = sluice_return_space(call, sizeof(*value) + bytes);
	if (!value)
		return -errno;
	*value = (struct loaded){ loaded, fault, machine_id(), shard.summary };
	if (bytes)
		memcpy(value->columns, columns->data, bytes);
	meter_enter(WAITING);
	return 0;
}

static int prepare(struct sluice_call *call)
{
	const uint32_t *indices;
	size_t features;

	if (!loaded)
		return -ENODATA;
	meter_enter(READING);
	preparation = g_memdup2(call->args.data, call->args.size);
	preparation_relocate(preparation);
	indices = preparation_indices(preparation);
	features = preparation->problem.size - 1;
	if (features && indices[features - 1] != features - 1)
		shard_renumber(&shard, indices, features);
	meter_enter(WAITING);
	return 0;
}

static void straggle(double nanoseconds)
{
	static int64_t owed;
	int64_t start = sluice_now();

	owed += nanoseconds;
	if (owed < SHORTEST_SLEEP)
		return;
	nanosleep(&(struct timespec){ owed / 1000000000, owed % 1000000000 }, NULL);
	owed -= sluice_now() - start;
}

void worker_gradient(struct worker *worker, const double *point, double *gradient)
{
	int64_t start = sluice_now();

	loss_gradient(worker->problem, &shard, point, gradient);
	if (worker->job->straggler > 1 && worker->index == worker->job->workers - 1)
		straggle((worker->job->straggler - 1) * (sluice_now() - start));
}

/* Progress is only for show: it is thinned as the run goes on, and dropped if it would wait. */
static void send_progress(const struct outcome *outcome)
{
	static double last;
	struct progress progress = { seconds_since(fit_start), *outcome };

	if (progress.seconds - last < MIN(last / 16, 0.1))
		return;
	last = progress.seconds;
	sluice_rchan_put(progress_chan, &progress, sizeof(progress), 0);
}

void worker_begin(struct worker *worker, struct descent *descent)
{
	progress_chan = worker->to_master;
	descent_init(descent, worker->problem, worker->job->goal,
		     worker->index ? NULL : send_progress);
}

int worker_finish(struct worker *worker, struct descent *descent, int error)
{
	size_t size = worker->problem->size;
	struct fitted *value;

	if (!error && !worker->index) {
		value = sluice_return_space(worker->call, sizeof(*value) + size * sizeof(double));
		if (value) {
			value->outcome = descent->outcome;
			vector_copy(value->point, descent->point, size);
		} else {
			error = -errno;
		}
	}
	descent_free(descent);
	return error;
}

static int fit(struct sluice_call *call)
{
	const struct job *job = call->args.data;
	const struct mode *mode = &modes[job->mode];
	sluice_rchan *const *chan = call->args.chans;
	struct worker worker = { .call = call, .job = job, .index = input.part };
	int error;

	if (!preparation)
		return -ENODATA;
	meter_enter(COMPUTING);
	fit_start = sluice_now();
	worker.problem = &preparation->problem;
	worker.to_master = *chan++;
	worker.from_master = *chan++;
	for (unsigned int i = 0; mode->linked && i < job->workers; i++)
		if (mode->linked(job, worker.index, i)) {
			worker.to[i] = *chan++;
			worker.from[i] = *chan++;
		}
	error = mode->work(&worker);
	meter_enter(WAITING);
	return error;
}

struct scorer {
	const struct classes *classes;
	double *weights; /* by the index in the file */
	size_t limit;
	double offset;
	struct score *score;
};

/* Adds up in the order that liblinear-predict does, to agree with it on a margin near zero. */
static bool score_row(void *context, const struct row *row, struct fault *fault)
{
	const struct scorer *scorer = context;
	const struct label *labels = scorer->classes->labels;
	char text[LABEL_NAME_SIZE];
	double margin = 0;

	if (preparation->problem.loss == LOSS_LOGISTIC && row->label.value != labels[0].value &&
	    row->label.value != labels[1].value)
		return fault_set(fault, "the label '%s' is neither of the training file's two",
				 label_text(&row->label, text));
	for (size_t i = 0; i < row->count; i++)
		if (row->entries[i].index < scorer->limit)
			margin += scorer->weights[row->entries[i].index] * row->entries[i].value;
	score_add(scorer->score, &preparation->problem, margin + scorer->offset, row->label.value);
	return true;
}

static bool score_file(const struct scoring *scoring, struct scored *value)
{
	const uint32_t *indices = preparation_indices(preparation);
	size_t features = preparation->problem.size - 1;
	struct scorer scorer = {
		.classes = &scoring->classes,
		.limit = features ? indices[features - 1] + 1 : 0,
		.offset = preparation->problem.bias * scoring->weights[features],
		.score = &value->score,
	};
	struct reader test = { .source.fd = -1 };
	bool ok;

	scorer.weights = vector_new(scorer.limit);
	for (size_t i = 0; i < features; i++)
		scorer.weights[indices[i]] = scoring->weights[i];
	ok = open_input(&test, &scoring->test, &reader, &value->fault) &&
	     reader_scan(&test, input.part, input.parts, score_row, &scorer, &value->fault);
	reader_close(&test);
	g_free(scorer.weights);
	return ok;
}

static int score(struct sluice_call *call)
{
	const struct scoring *scoring = call->args.data;
	struct scored value = { .ok = true, .usage = meter_read() };

	if (!preparation)
		return -ENODATA;
	if (scoring->test.size)
		value.ok = score_file(scoring, &value);
	else
		score_shard(&value.score, &preparation->problem, &shard, scoring->weights);
	return sluice_return(call, &value, sizeof(value));
}

const struct sluice_function worker_functions[] = {
	{ "load", load }, { "prepare", prepare }, { "fit", fit }, { "score", score }, {},
};
