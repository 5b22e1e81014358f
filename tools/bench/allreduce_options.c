// SPDX-License-Identifier: MIT
#include "allreduce_options.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "common/command.h"
#include "common/element.h"
#include "common/output.h"
#include "common/text.h"

#define USUAL_MOST (64ULL << 20)
#define UNCHOSEN UINT_MAX
#define LARGEST (1ULL << 40)

static const char *const memories[] = { "ordinary", "shared" };
static const char *const pastimes[] = { "compute", "sleep" };

static const struct {
	const char *name;
	const struct via *via;
} vias[] = {
	{ "shm", &via_shm },
	{ "uring", &via_uring },
	{ "mpi", &via_mpi },
};

enum {
	ALGO = 0x100,
	MEMORY,
	OP,
	OVERLAP,
	TYPE,
	VIA
};

static const struct argp_option options[] = {
	{ "ranks", 'n', "RANKS", 0, "processes, up to 256 (one for each CPU)", 0 },
	{ "minbytes", 'b', "MIN", 0, "the first size (8)", 0 },
	{ "maxbytes", 'e', "MAX", 0, "the last size (64M)", 0 },
	{ "stepfactor", 'f', "FACTOR", 0, "from one size to the next (2)", 0 },
	{ "type", TYPE, "TYPE", 0, "i8 to i64, u8 to u64, f16, bf16, f32 or f64 (f32)", 0 },
	{ "op", OP, "OP", 0, "sum, prod, min, max, and, or, xor (sum)", 0 },
	{ "algo", ALGO, "ALGO", 0,
	  "auto, direct, ring, butterfly, tree, rabenseifner or reduce-bcast; or all, beside the "
	  "cost model's predictions (auto; via mpi, all)",
	  0 },
	{ "via", VIA, "WAY", 0, "shm, uring for kernel tasks, or mpi under mpirun (shm)", 0 },
	{ "memory", MEMORY, "KIND", 0, "ordinary, or shared for sluice_alloc() (ordinary)", 0 },
	{ "overlap", OVERLAP, "WHAT", 0,
	  "with uring: also measure how far a call gets while the ranks compute, or sleep", 0 },
	{},
};

static void choose_algos(struct request *request, const char *name)
{
	const char *names[SLUICE_NR_ALGOS + 1] = { [SLUICE_NR_ALGOS] = "all" };

	for (unsigned int algo = 0; algo < SLUICE_NR_ALGOS; algo++)
		names[algo] = sluice_algo_name(algo);
	request->first_algo = request->last_algo = option_choice("--algo", name, names);
	if (request->first_algo == SLUICE_NR_ALGOS)
		request->first_algo = SLUICE_ALGO_DIRECT;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case 'n':
		request->ranks = option_integer("-n", arg, 1, SLUICE_MAX_RANKS);
		break;
	case 'b':
		request->least = option_size("-b", arg, 1, LARGEST);
		break;
	case 'e':
		request->most = option_size("-e", arg, 1, LARGEST);
		break;
	case 'f':
		request->factor = option_real("-f", arg, 1.01, 1e12);
		break;
	case TYPE:
		request->type = option_type(arg);
		break;
	case OP:
		request->op = option_op(arg);
		break;
	case ALGO:
		choose_algos(request, arg);
		break;
	case VIA:
		request->via = vias[option_choice("--via", arg, vias)].via;
		break;
	case MEMORY:
		request->shared = option_choice("--memory", arg, memories);
		break;
	case OVERLAP:
		request->meanwhile = COMPUTE + option_choice("--overlap", arg, pastimes);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

struct request allreduce_parse(int argc, char **argv)
{
	static const struct argp argp = {
		.options = options,
		.parser = parse_option,
		.children = json_and_plot_options,
		.doc = "Time allreduce between processes, and check its results.\v"
		       "As in nccl-tests, algbw is the size over the time, and busbw is that times "
		       "2(N-1)/N. \"of copy\" compares algbw with a memcpy() of the same size on every "
		       "rank at once.\n\n"
		       "Example:\n  sluice bench allreduce -n 4 -b 1k -e 16M -f 4 --algo all",
	};
	struct request request = {
		.via = &via_shm, .factor = 2, .type = SLUICE_F32, .first_algo = UNCHOSEN
	};
	uint64_t element;

	argp_parse(&argp, argc, argv, 0, NULL, &request);
	element = sluice_type_size(request.type);
	request.most = request.most ?: MAX(request.least, USUAL_MOST);
	request.least = request.least ? MAX(request.least, element) : MIN(request.most, 8);
	if (request.most < element)
		die(EXIT_USAGE, "-e is less than one %s", sluice_type_name(request.type));
	if (request.least > request.most)
		die(EXIT_USAGE, "-b is more than -e");
	if (!sluice_element_size(request.type, request.op))
		die(EXIT_USAGE, "--op %s takes an integer --type", sluice_op_name(request.op));
	if (request.meanwhile && !request.via->begin)
		die(EXIT_USAGE, "--overlap needs --via uring");
	if (request.first_algo == UNCHOSEN)
		choose_algos(&request, request.via->native ? "all" : "auto");
	/* MPI has no 16-bit reals. */
	if (request.last_algo == ALGO_NATIVE &&
	    (!request.via->native || request.type == SLUICE_F16 || request.type == SLUICE_BF16))
		request.last_algo--;
	return request;
}
