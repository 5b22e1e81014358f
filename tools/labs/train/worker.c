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
static struct shard shard;
static bool loaded;
static struct preparation *preparation;
static sluice_rchan *progress_chan;
static int64_t fit_start;

static bool open_input(struct reader *reader, const struct input_file *file,
		       const struct schema *schema, bool training, struct fault *fault)
{
	struct stat status;

	*reader = (struct reader){ .source.fd = -1, .multiline = file->multiline };
	if (stat(file->path, &status) || (uint64_t)status.st_size != file->size)
		return fault_set(
			fault,
			"is missing or different on %s: it must be on a shared file system, "
			"and stay as it is",
			g_get_host_name());
	return source_open(&reader->source, file->path, fault) &&
	       reader_start(reader, file->name, &input.csv, training ? NULL : schema, fault) &&
	       (!reader->csv.width || csv_bind(&reader->csv, &input.csv, schema, fault));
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

static GBytes *load_shard(const struct input *given, struct fault *fault)
{
	static struct reader reader = { .source.fd = -1 };
	static struct schema schema;
	struct profile profile;
	GBytes *packed;

	shard_free(&shard);
	reader_close(&reader);
	schema_clear(&schema);
	input = *given;
	loaded = schema_from_json(&schema, given->schema, fault);
	schema.complete = input.schema_complete;
	profile_init(&profile, schema.width);
	loaded = loaded && open_input(&reader, &input.file, &schema, true, fault) &&
		 shard_load(&shard, &reader, input.part, input.parts, &profile, fault);
	packed = profile_pack(&profile);
	profile_clear(&profile);
	return packed;
}

static int load(struct sluice_call *call)
{
	g_autoptr(GArray) columns = NULL;
	g_autoptr(GBytes) profile = NULL;
	struct fault fault = {};
	struct loaded *value;
	size_t bytes;

	if (!input.parts)
		meter_start(READING);
	meter_enter(READING);
	profile = load_shard(call->args.data, &fault);
	columns = shard_columns(&shard);
	bytes = columns->len * sizeof(value->columns[0]);
	value = sluice_return_space(call, sizeof(*value) + bytes + g_bytes_get_size(profile));
	if (!value)
		return -errno;
	*value = (struct loaded){ loaded, fault, machine_id(), shard.summary, columns->len };
	if (bytes)
		memcpy(value->columns, columns->data, bytes);
	memcpy(value->columns + columns->len, g_bytes_get_data(profile, NULL),
	       g_bytes_get_size(profile));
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
	fit_start = fit_start ?: sluice_now();
	preparation->problem.positive = job->positive;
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
	const struct values *classes;
	struct model model;
	double *margins;
	struct score *score;
};

static bool score_row(void *context, const struct row *row, struct fault *fault)
{
	const struct scorer *scorer = context;
	size_t classes = scorer->model.classes;

	if (classes && !values_find(scorer->classes, row->label.key))
		return fault_set(fault, "the label '%.*s' is %s of the training file's %zu classes",
				 (int)MIN(row->label.length, 40), row->label.text,
				 classes == 2 ? "neither" : "none", classes);
	model_margins(&scorer->model, row, scorer->margins);
	score_add(scorer->score, scorer->classes, scorer->margins, row->label.key);
	return true;
}

static bool score_file(const struct scoring *scoring, const struct schema *schema,
		       struct scored *value)
{
	g_autofree double *margins = vector_new(weight_vectors(&schema->classes));
	struct scorer scorer = { &schema->classes, .margins = margins, .score = &value->score };
	struct profile profile;
	struct scan scan = { input.part, input.parts, score_row, &scorer, &profile };
	struct reader test;
	bool ok;

	model_expand(&scorer.model, preparation, schema, scoring->weights);
	profile_init(&profile, schema->width);
	ok = open_input(&test, &scoring->test, schema, false, &value->fault) &&
	     reader_scan(&test, &scan, &value->fault);
	value->unlabelled = profile.unlabelled;
	reader_close(&test);
	profile_clear(&profile);
	model_clear(&scorer.model);
	return ok;
}

static int score(struct sluice_call *call)
{
	const struct scoring *scoring = call->args.data;
	struct scored value = { .usage = meter_read() };
	struct schema schema = {};

	if (!preparation)
		return -ENODATA;
	value.ok = schema_from_json(&schema, (const char *)(scoring->weights + scoring->nr_weights),
				    &value.fault);
	if (value.ok && scoring->test.size)
		value.ok = score_file(scoring, &schema, &value);
	else if (value.ok)
		score_shard(&value.score, &preparation->problem, &shard, &schema.classes,
			    scoring->weights);
	schema_clear(&schema);
	return sluice_return(call, &value, sizeof(value));
}

const struct sluice_function worker_functions[] = {
	{ "load", load }, { "prepare", prepare }, { "fit", fit }, { "score", score }, {},
};
