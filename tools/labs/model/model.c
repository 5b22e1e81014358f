// SPDX-License-Identifier: MIT
/* sluice model allreduce: what each plan costs on a machine or a cluster, real or not. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "bench/allreduce.h"
#include "commands.h"
#include "common/output.h"
#include "common/plot.h"
#include "common/table.h"
#include "common/text.h"

#define MOST_RANKS 65536
#define PLOTTED_RANKS 4096
#define LARGEST (1ULL << 50)

/* Over links the direct plan costs what the ring does, so it comes last and loses their ties. */
static const enum sluice_algo algos[] = {
	SLUICE_ALGO_RING,	  SLUICE_ALGO_BUTTERFLY,    SLUICE_ALGO_TREE,
	SLUICE_ALGO_RABENSEIFNER, SLUICE_ALGO_REDUCE_BCAST, SLUICE_ALGO_DIRECT,
};

struct request {
	unsigned int ranks;
	double bytes;
	const enum sluice_algo *first, *end; /* in algos[] */
	struct machine machine;		     /* NaN where it is to be measured */
};

enum {
	ALGO = 0x100,
	BANDWIDTH,
	COMPUTE,
	LATENCY,
	SIZE
};

static const struct argp_option options[] = {
	{ "ranks", 'n', "RANKS", 0, "up to 65536", 0 },
	{ "size", SIZE, "S", 0, "bytes in the vector", 0 },
	{ "algo", ALGO, "A", 0, "ring, butterfly, tree, rabenseifner, reduce-bcast or direct (all)",
	  0 },
	{ "latency", LATENCY, "T", 0, "a, the time that any message takes", 0 },
	{ "bandwidth", BANDWIDTH, "B", 0, "B, the bytes a second of one rank's link", 0 },
	{ "compute", COMPUTE, "B", 0, "1/C, the bytes a second that one rank reduces", 0 },
	{},
};

static void choose_algo(struct request *request, const char *name)
{
	const char *names[ARRAY_SIZE(algos) + 2] = { [ARRAY_SIZE(algos)] = "all", "auto" };
	size_t chosen;

	for (size_t i = 0; i < ARRAY_SIZE(algos); i++)
		names[i] = sluice_algo_name(algos[i]);
	chosen = option_choice("--algo", name, names);
	request->first = algos + (chosen < ARRAY_SIZE(algos) ? chosen : 0);
	request->end = algos + MIN(chosen + 1, ARRAY_SIZE(algos));
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case 'n':
		request->ranks = option_integer("-n", arg, 1, MOST_RANKS);
		break;
	case SIZE:
		request->bytes = (double)option_size("--size", arg, 1, LARGEST);
		break;
	case ALGO:
		choose_algo(request, arg);
		break;
	case LATENCY:
		request->machine.latency = (double)option_time("--latency", arg) / 1e9;
		break;
	case BANDWIDTH:
		request->machine.bandwidth = (double)option_size("--bandwidth", arg, 1, UINT64_MAX);
		break;
	case COMPUTE:
		request->machine.compute = (double)option_size("--compute", arg, 1, UINT64_MAX);
		break;
	case ARGP_KEY_END:
		if (!request->ranks || !request->bytes)
			die(EXIT_USAGE, "give both -n and --size");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.children = json_and_plot_options,
	.doc = "Predict the time of each allreduce algorithm, and name the fastest.\v"
	       "What is not given is measured here, between two processes. --plot draws where the "
	       "plans cross, by size and up to 4,096 ranks.\n\n"
	       "Example:\n  sluice model allreduce -n 512 --size 4M --latency 2us --bandwidth 12G "
	       "--compute 20G",
};

static void measure_the_rest(struct machine *machine)
{
	struct world world = { .via = &via_shm, .ranks = 2 };
	struct machine here;

	if (!isnan(machine->latency + machine->bandwidth + machine->compute))
		return;
	world.via->start(&world);
	here = measure_machine(&world, SLUICE_F32, SLUICE_SUM);
	world.via->stop(&world);
	machine->latency = isnan(machine->latency) ? here.latency : machine->latency;
	machine->bandwidth = isnan(machine->bandwidth) ? here.bandwidth : machine->bandwidth;
	machine->compute = isnan(machine->compute) ? here.compute : machine->compute;
}

static struct sluice_cost cost_of(enum sluice_algo algo, unsigned int ranks)
{
	struct sluice_cost cost;
	int error = sluice_plan_cost(algo, ranks, &cost);

	if (error)
		die_errno(EXIT_FAILURE, error, "cannot cost the plan");
	return cost;
}

/* Fills @table, and returns the name of the fastest. */
static const char *compare_plans(const struct request *request, struct table *table)
{
	const struct machine *machine = &request->machine;
	const char *winner = NULL;
	double best = INFINITY;

	for (const enum sluice_algo *algo = request->first; algo < request->end; algo++) {
		struct sluice_cost cost = cost_of(*algo, request->ranks);
		double seconds = predict(machine, &cost, request->bytes);

		table_text(table, sluice_algo_name(*algo));
		table_real(table, seconds);
		table_real(table, cost.messages * machine->latency);
		table_real(table, cost.moved * request->bytes / machine->bandwidth);
		table_real(table, cost.reduced * request->bytes / machine->compute);
		/* Rounding must not decide a tie. */
		if (seconds < best * (1 - 1e-9)) {
			best = seconds;
			winner = sluice_algo_name(*algo);
		}
	}
	return winner;
}

static void show(const struct request *request, const struct table *table, const char *winner)
{
	const struct machine *machine = &request->machine;
	json_object *top;

	if (!output_options.json) {
		printf("latency %s, bandwidth %s/s, compute %s/s\n",
		       format_time(machine->latency).text, format_size(machine->bandwidth).text,
		       format_size(machine->compute).text);
		table_print(table);
		if (request->end - request->first > 1)
			printf("winner: %s\n", winner);
		return;
	}
	top = json_object_new_object();
	json_object_object_add(top, "ranks", json_object_new_int64(request->ranks));
	json_object_object_add(top, "size", json_object_new_int64((int64_t)request->bytes));
	json_object_object_add(top, "latency", json_real(machine->latency));
	json_object_object_add(top, "bandwidth", json_real(machine->bandwidth));
	json_object_object_add(top, "compute", json_real(machine->compute));
	json_object_object_add(top, "winner", json_text(winner));
	json_object_object_add(top, "algorithms", table_json(table));
	json_print(top);
}

/* The size at which @large overtakes @small: NaN or not positive if it never does. */
static double crossover(const struct machine *machine, enum sluice_algo small,
			enum sluice_algo large, unsigned int ranks)
{
	struct sluice_cost a = cost_of(small, ranks), b = cost_of(large, ranks);
	double head_start = predict(machine, &b, 0) - predict(machine, &a, 0);

	a.messages = b.messages = 0;
	return head_start / (predict(machine, &a, 1) - predict(machine, &b, 1));
}

static void draw_lines(const struct request *request, struct plot *by_size, struct plot *by_ranks)
{
	for (const enum sluice_algo *algo = request->first; algo < request->end; algo++) {
		struct sluice_cost cost = cost_of(*algo, request->ranks);
		const char *name = sluice_algo_name(*algo);

		/* It would hide the ring's line. */
		if (*algo == SLUICE_ALGO_DIRECT && algo != request->first)
			continue;
		for (uint64_t bytes = 8; bytes <= MAX(request->bytes, 1 << 30); bytes *= 2)
			plot_point(by_size, name, (double)bytes,
				   predict(&request->machine, &cost, (double)bytes));
		for (unsigned int n = 2; n <= MAX(request->ranks, PLOTTED_RANKS); n *= 2) {
			cost = cost_of(*algo, n);
			plot_point(by_ranks, name, n,
				   predict(&request->machine, &cost, request->bytes));
		}
	}
}

static void draw(const struct request *request)
{
	static const struct plot_axis size = { "size", PLOT_BYTES, true };
	static const struct plot_axis ranks = { "ranks", PLOT_COUNT, true };
	static const struct plot_axis time = { "time", PLOT_SECONDS, true };
	static const enum sluice_algo others[] = { SLUICE_ALGO_RING, SLUICE_ALGO_RABENSEIFNER };
	g_autofree char *at_ranks = must_format("%u ranks", request->ranks);
	struct plot *plots[] = {
		plot_lines(at_ranks, size, time),
		plot_lines(format_size(request->bytes).text, ranks, time),
		plot_lines("The size from which a plan beats the butterfly", ranks, size),
	};

	draw_lines(request, plots[0], plots[1]);
	plot_mark_x(plots[0], request->bytes, "this size");
	plot_mark_x(plots[1], request->ranks, "these ranks");
	for (unsigned int n = 4; n <= PLOTTED_RANKS; n *= 2)
		for (size_t i = 0; i < ARRAY_SIZE(others); i++)
			plot_point(
				plots[2], sluice_algo_name(others[i]), n,
				crossover(&request->machine, SLUICE_ALGO_BUTTERFLY, others[i], n));
	plot_finish_page(plots, ARRAY_SIZE(plots), "Allreduce, as predicted", EXIT_FAILURE);
	for (size_t i = 0; i < ARRAY_SIZE(plots); i++)
		plot_free(plots[i]);
}

static int run_allreduce(int argc, char **argv)
{
	static const struct column columns[] = {
		{ "algo", "algo", COLUMN_TEXT, 0 },
		{ "seconds", "time", COLUMN_TIME, 0 },
		{ "latency_seconds", "latency", COLUMN_TIME, 0 },
		{ "transfer_seconds", "transfer", COLUMN_TIME, 0 },
		{ "compute_seconds", "compute", COLUMN_TIME, 0 },
	};
	struct request request = { .first = algos,
				   .end = algos + ARRAY_SIZE(algos),
				   .machine = { NAN, NAN, NAN } };
	struct table *table;

	argp_parse(&argp, argc, argv, 0, NULL, &request);
	measure_the_rest(&request.machine);
	table = table_new(columns, ARRAY_SIZE(columns));
	show(&request, table, compare_plans(&request, table));
	table_free(table);
	if (output_options.plot)
		draw(&request);
	return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	static const struct command allreduce = { "allreduce", "the time of each algorithm",
						  run_allreduce };

	return command_dispatch((const struct command *[]){ &allreduce }, 1,
				"Predict from a cost model what cannot be measured here.\v"
				"Example:\n  sluice model allreduce -n 512 --size 4M",
				argc, argv);
}

extern const struct command model_command;
const struct command model_command = { .name = "model", .run = run };
