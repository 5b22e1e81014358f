// SPDX-License-Identifier: MIT
/* client CASE...: an MPI program that knows nothing of sluice, and checks its own results. */
#include <complex.h>
#include <dirent.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"

#define LARGE 70001

static int rank, ranks;
static char *program;
static int in[4 * LARGE], out[4 * LARGE], expected[4 * LARGE];

static void fill(int *values)
{
	for (size_t i = 0; i < ARRAY_SIZE(in); i++)
		values[i] = (int)(i % 1009) * (rank + 1) - 700;
}

/* The drop-in's @call must give the first @count integers that MPI's own gives. */
#define SAME(count, call, ...)                                        \
	do {                                                          \
		int *result = expected;                               \
                                                                      \
		memcpy(expected, in, sizeof(in));                     \
		memcpy(out, in, sizeof(in));                          \
		CHECK(!PMPI_##call(__VA_ARGS__));                     \
		result = out;                                         \
		CHECK(!MPI_##call(__VA_ARGS__));                      \
		CHECK(!memcmp(out, expected, (count) * sizeof(int))); \
	} while (0)

static void each_collective(int n)
{
	int counts[MOST_RANKS] = { [0 ... MOST_RANKS - 1] = n }, root = ranks - 1;

	SAME(n + 1, Allreduce, in, result, n, MPI_INT, MPI_SUM, WORLD);
	SAME(n + 1, Allreduce, MPI_IN_PLACE, result, n, MPI_INT, MPI_MAX, WORLD);
	SAME(rank == root ? n : 0, Reduce, in, result, n, MPI_INT, MPI_MIN, root, WORLD);
	SAME(rank ? 0 : n, Reduce, rank ? in : MPI_IN_PLACE, result, n, MPI_INT, MPI_SUM, 0, WORLD);
	SAME(n + 1, Bcast, result, n, MPI_INT, root, WORLD);
	SAME(n + 1, Reduce_scatter_block, in, result, n, MPI_INT, MPI_BXOR, WORLD);
	SAME(n, Reduce_scatter, MPI_IN_PLACE, result, counts, MPI_INT, MPI_SUM, WORLD);
	counts[0] = n / 2;
	SAME(counts[rank] + 1, Reduce_scatter, in, result, counts, MPI_INT, MPI_SUM, WORLD);
	/* MPICH's own aborts on these counts in place. */
	memcpy(out, in, sizeof(in));
	MPI_Reduce_scatter(MPI_IN_PLACE, out, counts, MPI_INT, MPI_SUM, WORLD);
	CHECK(!memcmp(out, expected, counts[rank] * sizeof(int)));
	SAME(n + 1, Scan, in, result, n, MPI_INT, MPI_SUM, WORLD);
	SAME(n + 1, Scan, MPI_IN_PLACE, result, n, MPI_INT, MPI_MIN, WORLD);
	SAME(rank ? n + 1 : 0, Exscan, in, result, n, MPI_INT, MPI_SUM, WORLD);
	SAME(n + 1, Exscan, MPI_IN_PLACE, result, n, MPI_INT, MPI_BOR, WORLD);
	SAME(n * ranks, Allgather, in, n, MPI_INT, result, n, MPI_INT, WORLD);
	SAME(n * ranks, Allgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, result, n, MPI_INT, WORLD);
#if MPI_VERSION >= 4
	SAME(n + 1, Allreduce_c, in, result, n, MPI_INT, MPI_SUM, WORLD);
#endif
	CHECK(!MPI_Barrier(WORLD));
}

/* The bits 0xff... are the most for an unsigned type, and -1 for a signed one. */
#define ORDER(type, datatype)                                              \
	do {                                                               \
		type value = rank ? (type)1 : (type)-1, most;              \
                                                                           \
		MPI_Allreduce(&value, &most, 1, datatype, MPI_MAX, WORLD); \
		CHECK(most == ((type)-1 > (type)1 ? (type)-1 : (type)1));  \
	} while (0)

static void each_type(void)
{
	double complex z = rank + 2.0 * I;

	ORDER(signed char, MPI_SIGNED_CHAR);
	ORDER(unsigned char, MPI_UNSIGNED_CHAR);
	ORDER(short, MPI_SHORT);
	ORDER(uint16_t, MPI_UINT16_T);
	ORDER(unsigned int, MPI_UNSIGNED);
	ORDER(long, MPI_LONG);
	ORDER(unsigned long, MPI_UNSIGNED_LONG);
	ORDER(float, MPI_FLOAT);
	ORDER(double, MPI_DOUBLE);
	MPI_Allreduce(MPI_IN_PLACE, &z, 1, MPI_C_DOUBLE_COMPLEX, MPI_SUM, WORLD);
	CHECK(z == ranks * (ranks - 1) / 2.0 + 2.0 * ranks * I);
}

/* With values that every MPI orders alike, and sums that are exact. */
static void each_integer_operation(void)
{
	const MPI_Datatype types[] = { MPI_SIGNED_CHAR, MPI_UNSIGNED_CHAR,
				       MPI_SHORT,	MPI_UNSIGNED_SHORT,
				       MPI_INT,		MPI_UNSIGNED,
				       MPI_LONG,	MPI_UNSIGNED_LONG,
				       MPI_LONG_LONG,	MPI_UNSIGNED_LONG_LONG,
				       MPI_INT8_T,	MPI_UINT8_T,
				       MPI_INT16_T,	MPI_UINT16_T,
				       MPI_INT32_T,	MPI_UINT32_T,
				       MPI_INT64_T,	MPI_UINT64_T };
	const MPI_Op ops[] = { MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_BAND,
			       MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR };
	bool truths[] = { false, true, rank == 1, rank != 1 };
	uint8_t bytes[64];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (i / 8 + i % 3 + rank) % 4 * (i / 8 != (size_t)rank);
	for (size_t op = 0; op < ARRAY_SIZE(ops); op++)
		for (size_t type = 0; type < ARRAY_SIZE(types); type++) {
			int ours[17] = {}, theirs[17] = {};

			MPI_Allreduce(bytes, ours, 8, types[type], ops[op], WORLD);
			PMPI_Allreduce(bytes, theirs, 8, types[type], ops[op], WORLD);
			CHECK(!memcmp(ours, theirs, sizeof(ours)));
		}
	SAME(2, Allreduce, truths, result, 4, MPI_C_BOOL, MPI_LAND, WORLD);
	SAME(2, Allreduce, truths, result, 4, MPI_CXX_BOOL, MPI_LXOR, WORLD);
}

/* Ranks 1 and up tie. The bytes after each index, or before it, are the program's own. */
#define LOCATE(type, datatype)                                                      \
	do {                                                                        \
		struct {                                                            \
			type value;                                                 \
			int index;                                                  \
		} pairs[100], best[100], wanted[100];                               \
                                                                                    \
		memset(pairs, 1, sizeof(pairs));                                    \
		memset(best, 2, sizeof(best));                                      \
		memset(wanted, 2, sizeof(wanted));                                  \
		for (int i = 0; i < 100; i++) {                                     \
			pairs[i].value = (type)(rank ? i - 50 : -99);               \
			pairs[i].index = 10 - rank;                                 \
			wanted[i].value = (type)(i - 50);                           \
			wanted[i].index = 11 - ranks;                               \
		}                                                                   \
		MPI_Allreduce(pairs, best, 100, datatype, MPI_MAXLOC, WORLD);       \
		CHECK(!memcmp((char *)best, (char *)wanted, sizeof(best)));         \
		MPI_Allreduce(MPI_IN_PLACE, pairs, 1, datatype, MPI_MINLOC, WORLD); \
		CHECK(pairs[0].value == -99 && pairs[0].index == 10);               \
	} while (0)

static void each_pair(void)
{
	LOCATE(float, MPI_FLOAT_INT);
	LOCATE(double, MPI_DOUBLE_INT);
	LOCATE(long, MPI_LONG_INT);
	LOCATE(int, MPI_2INT);
	LOCATE(short, MPI_SHORT_INT);
}

/* MPIs differ on these, so a call that was passed on would show. */
static void alike_at_every_count(void)
{
	static unsigned long numbers[4096], least[4096];
	static double reals[4096], most[4096];

	for (int count = 1; count <= 4096; count *= 8) {
		for (int i = 0; i < count; i++) {
			numbers[i] = rank ? -1UL : 0;
			reals[i] = rank == i % ranks ? NAN : 1;
		}
		MPI_Reduce(numbers, least, count, MPI_UNSIGNED_LONG, MPI_MIN, 0, WORLD);
		MPI_Reduce(reals, most, count, MPI_DOUBLE, MPI_MAX, 0, WORLD);
		for (int i = 0; i < count && !rank; i++)
			CHECK(least[i] == 0 && isnan(most[i]));
	}
}

/* Wrong, but Open MPI lets it pass: the receivers name more room than the senders fill. */
static void too_much_room(void)
{
	for (int sent = 1; sent < LARGE; sent *= 40) {
		memset(out, 0, sizeof(out));
		out[sent - 1] = rank ? 0 : 7;
		MPI_Bcast(out, rank ? LARGE : sent, MPI_INT, 0, WORLD);
		CHECK(out[sent - 1] == 7 && !out[sent]);
		MPI_Gather(in, sent, MPI_INT, out, LARGE, MPI_INT, 0, WORLD);
		CHECK(rank || (out[LARGE] == -700 && !out[LARGE + sent]));
		MPI_Gather(rank ? in : NULL, rank ? sent : 0, MPI_INT, out, sent, MPI_INT, 0,
			   WORLD);
		CHECK(rank || (out[0] == -700 && out[2 * sent - 1] == (sent - 1) % 1009 * 2 - 700));
		MPI_Scatter(in, sent, MPI_INT, out, LARGE, MPI_INT, 0, WORLD);
		CHECK(out[0] == sent * rank % 1009 - 700);
	}
}

/* A type of absolute addresses, with a predefined type that has a gap of its own. */
static void from_bottom(void)
{
	struct {
		short value;
		int index;
	} pair = { rank, rank };
	double real = rank;
	MPI_Aint addresses[2];
	MPI_Datatype type;

	for (int count = 1; count <= 2; count++) {
		MPI_Get_address(&real, &addresses[0]);
		MPI_Get_address(&pair, &addresses[1]);
		MPI_Type_create_struct(
			2, (int[]){ 1, 1 }, addresses,
			(MPI_Datatype[]){ MPI_DOUBLE, count == 1 ? MPI_SHORT : MPI_SHORT_INT },
			&type);
		MPI_Type_commit(&type);
		MPI_Bcast(MPI_BOTTOM, 1, type, 1, WORLD);
		CHECK(real == 1 && pair.value == 1 && pair.index == (count == 1 ? rank : 1));
		MPI_Type_free(&type);
	}
}

static void results(void)
{
	each_collective(1);
	each_collective(1000);
	each_collective(LARGE);
	each_type();
	each_integer_operation();
	each_pair();
	alike_at_every_count();
	too_much_room();
	from_bottom();
}

static void subtract(void *a, void *b, int *count, MPI_Datatype *datatype)
{
	for (int i = 0; i < *count; i++)
		((int *)b)[i] = ((int *)a)[i] - ((int *)b)[i];
}

static void other_communicators(void)
{
	MPI_Comm half, inter;

	MPI_Comm_split(WORLD, rank % 2, -rank, &half);
	MPI_Intercomm_create(half, 0, WORLD, (ranks - 1 + rank) % 2 ? ranks - 1 : ranks - 2, 0,
			     &inter);
	SAME(5, Allreduce, in, result, 5, MPI_INT, MPI_SUM, half);
	SAME(5, Allreduce, in, result, 5, MPI_INT, MPI_SUM, inter);
	SAME(5, Allreduce, in, result, 5, MPI_INT, MPI_SUM, MPI_COMM_SELF);
	MPI_Comm_free(&inter);
	MPI_Comm_free(&half);
}

static void passed_on(void)
{
	long double wide = rank;
	MPI_Op op;

	MPI_Op_create(subtract, false, &op);
	SAME(5, Allreduce, in, result, 5, MPI_INT, op, WORLD);
	MPI_Allreduce(MPI_IN_PLACE, &wide, 1, MPI_LONG_DOUBLE, MPI_MAX, WORLD);
	CHECK(wide == ranks - 1);
	SAME(1, Allreduce, in, result, 0, MPI_INT, MPI_SUM, WORLD);
	MPI_Op_free(&op);
	other_communicators();
}

/* Rank 1 comes to the allreduce only after a message that rank 0 must push while inside it. */
static void progress(void)
{
	MPI_Datatype gaps;
	MPI_Request request;
	int one = 1;

	/* With gaps, the receiver cannot fetch the data by itself. */
	MPI_Type_vector(ARRAY_SIZE(in) / 2, 1, 2, MPI_INT, &gaps);
	MPI_Type_commit(&gaps);
	MPI_Barrier(WORLD);
	if (rank == 0)
		MPI_Isend(in, 1, gaps, 1, 0, WORLD, &request);
	if (rank == 1) {
		usleep(20000);
		MPI_Recv(out, 1, gaps, 0, 0, WORLD, MPI_STATUS_IGNORE);
	}
	MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, WORLD);
	if (rank == 0)
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Type_free(&gaps);
	CHECK(one == ranks);
}

static void count_ranks(MPI_Comm comm, int calls, int unit)
{
	for (int i = 0, sum; i < calls; i++) {
		MPI_Allreduce(&unit, &sum, 1, MPI_INT, MPI_SUM, comm);
		CHECK(sum == unit * ranks);
	}
}

static size_t descriptors_and_mappings(void)
{
	DIR *descriptors = opendir("/proc/self/fd");
	FILE *maps = fopen("/proc/self/maps", "r");
	size_t count = 0;
	char line[4096];

	while (readdir(descriptors))
		count++;
	while (fgets(line, sizeof(line), maps))
		count += !!strstr(line, "sluice-");
	closedir(descriptors);
	fclose(maps);
	return count;
}

static void churn(int communicators)
{
	for (int i = 0; i < communicators; i++) {
		MPI_Comm comm;

		MPI_Comm_dup(WORLD, &comm);
		count_ranks(comm, 1, i);
		MPI_Comm_free(&comm);
	}
}

static void use_many(MPI_Comm *many, int count)
{
	for (int i = 0; i < count; i++) {
		MPI_Comm_dup(WORLD, &many[i]);
		count_ranks(many[i], 2, 1);
	}
	for (int i = 0; i < count; i++)
		MPI_Comm_free(&many[i]);
}

static void leaks(void)
{
	MPI_Comm many[100];
	size_t things, heap;

	/* With this few descriptors, some of the many communicators get no group. */
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 256, 256 }));
	use_many(many, 20);
	churn(200);
	things = descriptors_and_mappings();
	heap = mallinfo2().uordblks;
	churn(2000);
	CHECK(mallinfo2().uordblks < heap + 2000UL * 16);
	use_many(many, ARRAY_SIZE(many));
	CHECK(descriptors_and_mappings() == things);
}

static void *in_thread(void *comm)
{
	count_ranks(*(MPI_Comm *)comm, 200, (int)((uintptr_t)comm % 32));
	return NULL;
}

static void threads(void)
{
	static MPI_Comm comms[3] __attribute__((aligned(32)));
	pthread_t ids[ARRAY_SIZE(comms)];

	for (size_t i = 0; i < ARRAY_SIZE(comms); i++)
		MPI_Comm_dup(WORLD, &comms[i]);
	for (size_t i = 0; i < ARRAY_SIZE(comms); i++)
		CHECK(!pthread_create(&ids[i], NULL, in_thread, &comms[i]));
	for (size_t i = 0; i < ARRAY_SIZE(comms); i++)
		pthread_join(ids[i], NULL);
}

static int use_while_freed(MPI_Comm comm, int key, void *value, void *unused)
{
	count_ranks(comm, 2, 1);
	return MPI_SUCCESS;
}

/* The next communicator has the same handle, and its ranks in reverse. */
static void last_words(void)
{
	MPI_Comm comm;
	int key;

	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, use_while_freed, &key, NULL);
	for (int early = 0; early < 2; early++) {
		MPI_Comm_dup(WORLD, &comm);
		count_ranks(comm, early, 1);
		MPI_Comm_set_attr(comm, key, NULL);
		count_ranks(comm, 1, 1);
		MPI_Comm_free(&comm);
		MPI_Comm_split(WORLD, 0, -rank, &comm);
		SAME(ranks, Allgather, in + 1, 1, MPI_INT, result, 1, MPI_INT, comm);
		MPI_Comm_free(&comm);
	}
	MPI_Comm_free_keyval(&key);
}

static void disagreement(void)
{
	MPI_Comm comm;

	MPI_Comm_dup(WORLD, &comm);
	MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	CHECK(MPI_Allreduce(in, out, 5 + rank, MPI_INT, MPI_SUM, comm) == MPI_ERR_ARG);
	MPI_Comm_free(&comm);
	/* A receiver has too little room. The root may find out only in its next call. */
	MPI_Comm_dup(WORLD, &comm);
	MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	CHECK(MPI_Bcast(out, rank ? 1 : LARGE, MPI_INT, 0, comm) || MPI_Barrier(comm));
}

/* The order of a sum shows in its bits. It must be the same on every call, in any communicator. */
static void same_bits(void)
{
	double values[100], first[100], sums[100];

	srand48(rank);
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		values[i] = (drand48() - 0.5) * (double)(1L << lrand48() % 30);
	MPI_Allreduce(values, first, ARRAY_SIZE(values), MPI_DOUBLE, MPI_SUM, WORLD);
	for (int i = 0; i <= 40; i++) {
		MPI_Comm comm;

		MPI_Comm_dup(WORLD, &comm);
		for (int call = 0; call < (i < 40 ? 1 : 250); call++) {
			MPI_Allreduce(values, sums, ARRAY_SIZE(values), MPI_DOUBLE, MPI_SUM, comm);
			for (size_t j = 0; j < ARRAY_SIZE(values); j++)
				CHECK(sums[j] == first[j]);
		}
		MPI_Comm_free(&comm);
	}
}

/* The drop-in's @call must fail if MPI's own does. */
#define JUDGED_ALIKE(call, ...) CHECK(!MPI_##call(__VA_ARGS__) == !PMPI_##call(__VA_ARGS__))

static void one_buffer(void)
{
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	for (int n = 1; n < 2000; n *= 1000) {
		JUDGED_ALIKE(Allreduce, out, out, n, MPI_INT, MPI_MAX, WORLD);
		JUDGED_ALIKE(Reduce_scatter_block, out, out, n, MPI_INT, MPI_MAX, WORLD);
		JUDGED_ALIKE(Allgather, out + rank * n, n, MPI_INT, out, n, MPI_INT, WORLD);
	}
	count_ranks(WORLD, 1, 1);
}

/* Rank 0 waits in both collectives, and then in a receive, while rank 1 sleeps. */
static void waiting(void)
{
	MPI_Op op;

	MPI_Op_create(subtract, false, &op);
	MPI_Barrier(WORLD);
	for (int i = 0; i < 3; i++) {
		if (rank) {
			PMPI_Recv(out, 0, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
			usleep(150000);
		} else {
			PMPI_Send(in, 0, MPI_INT, 1, 1, WORLD);
		}
		if (i < 2)
			MPI_Allreduce(in, out, 1, MPI_INT, i ? op : MPI_SUM, WORLD);
	}
	CHECK(!(rank ? MPI_Send(in, 1, MPI_INT, 0, 0, WORLD) :
		       MPI_Recv(out, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE)));
	MPI_Op_free(&op);
}

/* The child does not inherit the drop-in. */
static void spawn(void)
{
	MPI_Comm parent, inter, all;
	int sum, own;

	MPI_Comm_get_parent(&parent);
	inter = parent;
	if (parent == MPI_COMM_NULL)
		MPI_Comm_spawn(program, (char *[]){ "spawn", NULL }, 2, MPI_INFO_NULL, 0, WORLD,
			       &inter, MPI_ERRCODES_IGNORE);
	own = parent == MPI_COMM_NULL ? 1000 : 1;
	MPI_Intercomm_merge(inter, own == 1, &all);
	MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, all);
	CHECK(sum == 2002);
	count_ranks(WORLD, 1, 1);
	MPI_Comm_free(&all);
	MPI_Comm_disconnect(&inter);
}

/* One after another, with no world. */
static int sessions(void)
{
#ifdef MPI_SESSION_NULL
	for (int round = 0; round < 3; round++) {
		MPI_Session session;
		MPI_Group group;
		MPI_Comm comm;

		MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
		MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
		MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
					   &comm);
		MPI_Comm_size(comm, &ranks);
		count_ranks(comm, 1, round);
		MPI_Comm_free(&comm);
		MPI_Group_free(&group);
		MPI_Session_finalize(&session);
	}
	return 0;
#else
	return 1;
#endif
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	{ "results", results },	      { "passed-on", passed_on }, { "progress", progress },
	{ "leaks", leaks },	      { "threads", threads },	  { "disagreement", disagreement },
	{ "last-words", last_words }, { "same-bits", same_bits }, { "one-buffer", one_buffer },
	{ "spawn", spawn },	      { "waiting", waiting },
};

int main(int argc, char **argv)
{
	int provided;

	program = argv[0];
	if (argc > 1 && !strcmp(argv[1], "sessions"))
		return sessions();
	MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);
	CHECK(provided == MPI_THREAD_MULTIPLE && ranks > 1 && ranks <= 4);
	fill(in);
	for (int i = 1; i < argc; i++) {
		size_t found = 0;

		while (strcmp(cases[found].name, argv[i]) != 0)
			CHECK(++found < ARRAY_SIZE(cases));
		cases[found].run();
	}
	return MPI_Finalize();
}
