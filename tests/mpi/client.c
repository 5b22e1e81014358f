// SPDX-License-Identifier: MIT
/* client CASE...: an MPI program that knows nothing of sluice, and checks its own results. */
#include <complex.h>
#include <dirent.h>
#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define WORLD MPI_COMM_WORLD
#define LARGE 70001
#define MOST_RANKS 8

#define CHECK(condition)                                                        \
	do {                                                                    \
		if (!(condition)) {                                             \
			fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
			abort();                                                \
		}                                                               \
	} while (0)

static int rank, ranks;
static char *program;
static int in[MOST_RANKS * LARGE], out[MOST_RANKS * LARGE], expected[MOST_RANKS * LARGE];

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

static void results(void)
{
	each_collective(1);
	each_collective(1000);
	each_collective(LARGE);
	each_type();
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
	int uneven[MOST_RANKS] = { 1, 2, 3, 4, 5, 6, 7, 8 }, n = LARGE / 2;
	MPI_Datatype gaps;
	MPI_Op op;

	MPI_Op_create(subtract, false, &op);
	MPI_Type_vector(n, 1, 2, MPI_INT, &gaps);
	MPI_Type_commit(&gaps);
	SAME(5, Allreduce, in, result, 5, MPI_INT, op, WORLD);
	SAME(4, Allreduce, in, result, 2, MPI_2INT, MPI_MAXLOC, WORLD);
	SAME(rank + 1, Reduce_scatter, in, result, uneven, MPI_INT, MPI_SUM, WORLD);
	/* One rank alone has a derived type, which is allowed. */
	SAME(LARGE, Bcast, result, rank == 1 ? 1 : n, rank == 1 ? gaps : MPI_INT, 0, WORLD);
	SAME(n * ranks, Allgather, in, rank ? n : 1, rank ? MPI_INT : gaps, result, n, MPI_INT,
	     WORLD);
	SAME(1, Allreduce, in, result, 0, MPI_INT, MPI_SUM, WORLD);
	SAME(LARGE, Bcast, result, n, MPI_INT, 0, WORLD);
	MPI_Type_free(&gaps);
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
	{ "spawn", spawn },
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
	CHECK(provided == MPI_THREAD_MULTIPLE && ranks > 1 && ranks <= MOST_RANKS);
	fill(in);
	for (int i = 1; i < argc; i++) {
		size_t found = 0;

		while (strcmp(cases[found].name, argv[i]) != 0)
			CHECK(++found < ARRAY_SIZE(cases));
		cases[found].run();
	}
	return MPI_Finalize();
}
