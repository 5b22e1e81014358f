// SPDX-License-Identifier: MIT
/* sluice bench allreduce: a row for each size and algorithm. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "allreduce_options.h"
#include "commands.h"
#include "common/output.h"
#include "common/plot.h"
#include "common/table.h"
#include "common/text.h"

/* Every rank keeps one, and rank 0 shows it. */
struct report {
	const struct request *request;
	bool predicting;
	struct machine machine;
	struct table *table;
	struct plot *plot;
	size_t wrong;
};

static struct table *new_table(const struct report *report)
{
	bool overlap = report->request->meanwhile;
	static struct column columns[13];
	const struct column wanted[ARRAY_SIZE(columns)] = {
		{ "size", "size", COLUMN_NUMBER, 0 },
		{ "count", "count", COLUMN_NUMBER, 0 },
		{ "type", "type", COLUMN_TEXT, 0 },
		{ "op", "op", COLUMN_TEXT, 0 },
		{ "algo", "algo", COLUMN_TEXT, 0 },
		{ "time", "time (us)", COLUMN_NUMBER, 2 },
		{ "predicted", report->predicting ? "predicted" : NULL, COLUMN_NUMBER, 2 },
		{ "algbw", "algbw (GB/s)", COLUMN_NUMBER, 2 },
		{ "busbw", "busbw (GB/s)", COLUMN_NUMBER, 2 },
		{ "wrong", "wrong", COLUMN_NUMBER, 0 },
		{ "of_copy", "of copy", COLUMN_PERCENT, 0 },
		{ "advanced", overlap ? "advanced" : NULL, COLUMN_PERCENT, 0 },
		{ "hidden", overlap ? "hidden" : NULL, COLUMN_PERCENT, 0 },
	};

	memcpy(columns, wanted, sizeof(columns));
	return table_new(columns, ARRAY_SIZE(columns));
}

static double prediction(const struct report *report, const struct world *world,
			 enum sluice_algo algo, double bytes)
{
	struct sluice_cost cost;

	if (!report->predicting || sluice_plan_cost(algo, world->ranks, &cost))
		return NAN;
	return predict(&report->machine, &cost, bytes);
}

static void add_row(struct report *report, struct world *world, const struct job *job, double copy)
{
	const char *algo = sluice_algo_name(job->algo) ?: world->via->native;
	size_t size = job->count * sluice_type_size(job->type);
	struct timing timing = time_allreduce(world, job);
	enum meanwhile meanwhile = report->request->meanwhile;
	struct overlap overlap = { NAN, NAN };
	double algbw = (double)size / timing.seconds / 1e9;
	struct table *table = report->table;

	if (meanwhile)
		overlap = time_overlap(world, job, timing.seconds, meanwhile == SLEEP);
	table_integer(table, size);
	table_integer(table, job->count);
	table_text(table, sluice_type_name(job->type));
	table_text(table, sluice_op_name(job->op));
	table_text(table, algo);
	table_real(table, timing.seconds * 1e6);
	table_real(table, prediction(report, world, job->algo, (double)size) * 1e6);
	table_real(table, algbw);
	table_real(table, algbw * 2 * (world->ranks - 1) / world->ranks);
	table_integer(table, timing.wrong);
	table_real(table, copy / timing.seconds);
	table_real(table, overlap.advanced);
	table_real(table, overlap.hidden);
	plot_point(report->plot, algo, (double)size, timing.seconds);
	report->wrong += timing.wrong;
}

static void *new_buffer(const struct request *request)
{
	void *buffer;
	int error;

	if (!request->shared)
		return must(malloc(request->most));
	error = sluice_alloc(request->most, &buffer);
	if (error)
		die_errno(EXIT_FAILURE, error, "cannot allocate a shared buffer");
	return buffer;
}

static void time_sizes(struct report *report, struct world *world)
{
	const struct request *request = report->request;
	size_t element = sluice_type_size(request->type);
	struct job job = { .send = new_buffer(request),
			   .recv = new_buffer(request),
			   .type = request->type,
			   .op = request->op };

	for (size_t count = request->least / element; count <= request->most / element;
	     count = MAX((size_t)MIN((double)count * request->factor, 1e18), count + 1)) {
		double copy;

		job.count = count;
		copy = time_copy(world, &job);
		for (job.algo = request->first_algo; job.algo <= request->last_algo; job.algo++)
			add_row(report, world, &job, copy);
	}
	(request->shared ? sluice_free : free)(job.send);
	(request->shared ? sluice_free : free)(job.recv);
}

static void show(const struct report *report, const struct world *world)
{
	const struct machine *machine = &report->machine;
	json_object *top;

	if (!output_options.json) {
		printf("# %u ranks via %s, %s loops\n", world->ranks, world->via->name,
		       sluice_vector_isa());
		if (report->predicting)
			printf("# predicted from: --latency %.3gus --bandwidth %.3gG --compute %.3gG\n",
			       machine->latency * 1e6, ldexp(machine->bandwidth, -30),
			       ldexp(machine->compute, -30));
		table_print(report->table);
		return;
	}
	top = json_object_new_object();
	json_object_object_add(top, "ranks", json_object_new_int64(world->ranks));
	json_object_object_add(top, "via", json_text(world->via->name));
	json_object_object_add(top, "isa", json_text(sluice_vector_isa()));
	json_object_object_add(top, "results", table_json(report->table));
	json_print(top);
}

/* Better a refusal than the out-of-memory killer. */
static void check_memory(const struct request *request)
{
	double have = (double)sysconf(_SC_PHYS_PAGES) * getpagesize();
	double need = 2.0 * (double)request->most * MAX(request->ranks, 2);

	if (need > have)
		die(EXIT_USAGE,
		    "the buffers would take %s, and this machine has %s: lower -e or -n",
		    format_size(need).text, format_size(have).text);
}

static int run(int argc, char **argv)
{
	struct request request = allreduce_parse(argc, argv);
	struct world world = { .via = request.via, .ranks = request.ranks };
	struct report report = { &request, .predicting = request.first_algo < request.last_algo };

	check_memory(&request);
	world.via->start(&world);
	report.table = new_table(&report);
	report.plot = plot_lines("Allreduce", (struct plot_axis){ "size", PLOT_BYTES, true },
				 (struct plot_axis){ "time", PLOT_SECONDS, true });
	if (report.predicting)
		report.machine = measure_machine(&world, request.type, request.op);
	time_sizes(&report, &world);
	world.via->stop(&world);

	show(&report, &world);
	plot_finish(report.plot, EXIT_FAILURE);
	table_free(report.table);
	plot_free(report.plot);
	if (report.wrong)
		die(EXIT_FAILURE, "%zu elements were wrong", report.wrong);
	return EXIT_SUCCESS;
}

const struct command bench_allreduce_command = { "allreduce", "allreduce between processes", run };
