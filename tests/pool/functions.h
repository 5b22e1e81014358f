/* SPDX-License-Identifier: MIT */
/* What the tests' workers run. */
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

static int64_t number_in(const void *data)
{
	return *(const int64_t *)data;
}

static int give(struct sluice_call *call, int64_t number)
{
	return sluice_return(call, &number, sizeof(number));
}

/* The byte at @index of every large value here. */
static unsigned char pattern_at(size_t index)
{
	return index ^ index >> 8 ^ index >> 19;
}

static bool is_pattern(const unsigned char *bytes, size_t size)
{
	unsigned char difference = 0;

	for (size_t i = 0; i < size; i++)
		difference |= bytes[i] ^ pattern_at(i);
	return !difference;
}

static void *fill_with_pattern(unsigned char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = pattern_at(i);
	return bytes;
}

static int echo(struct sluice_call *call)
{
	return sluice_return(call, call->args.data, call->args.size);
}

static int whoami(struct sluice_call *call)
{
	return give(call, sluice_pool_self(call->pool) * 1000 + call->caller);
}

static int pid(struct sluice_call *call)
{
	return give(call, getpid());
}

static int parent(struct sluice_call *call)
{
	return give(call, getppid());
}

static int pattern(struct sluice_call *call)
{
	size_t size = number_in(call->args.data);
	void *bytes = sluice_return_space(call, size);

	return bytes && fill_with_pattern(bytes, size) ? 0 : -errno;
}

/* The size of its future's value. */
static int measure(struct sluice_call *call)
{
	const void *value;
	ssize_t size = sluice_future_fetch(call->args.futures[0], &value, SLUICE_FOREVER);

	if (size < 0)
		return sluice_fail(call, size, "my input failed");
	return is_pattern(value, size) ? give(call, size) : -EILSEQ;
}

/* Hands its future on to be measured by the worker that it is told. */
static int relay(struct sluice_call *call)
{
	struct sluice_args args = { .futures = call->args.futures, .nr_futures = 1 };
	int64_t size;
	ssize_t got = sluice_remotecall_fetch(call->pool, number_in(call->args.data), "measure",
					      &args, &size, sizeof(size), SLUICE_FOREVER);

	return got < 0 ? got : give(call, size);
}

static int join(struct sluice_call *call)
{
	const void *left, *right;
	ssize_t m = sluice_future_fetch(call->args.futures[0], &left, SLUICE_FOREVER);
	ssize_t n = sluice_future_fetch(call->args.futures[1], &right, SLUICE_FOREVER);
	void *both = m < 0 || n < 0 ? NULL : sluice_return_space(call, m + n);

	return both && memcpy(mempcpy(both, left, m), right, n) ? 0 : -EIO;
}

static int hoard(struct sluice_call *call)
{
	for (size_t i = 0; i < call->args.nr_futures; i++)
		sluice_future_keep(call->args.futures[i]);
	return 0;
}

static int refuse(struct sluice_call *call)
{
	return sluice_fail(call, number_in(call->args.data), "no %s today", "tea");
}

/* Dies of a positive number, exits with a negative one, and lives through 0. */
static int crash(struct sluice_call *call)
{
	int how = number_in(call->args.data);

	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	if (how < 0)
		_exit(-how);
	signal(how, SIG_DFL);
	return raise(how);
}

/* Keeps the worker busy, away from the library, for ever. */
static int hang(struct sluice_call *call)
{
	for (;;)
		pause();
	return 0;
}

static int count(struct sluice_call *call)
{
	static int64_t total;

	return give(call, total += number_in(call->args.data));
}

static int kept(struct sluice_call *call)
{
	struct sluice_pool_stat stat;

	sluice_pool_stat(call->pool, &stat);
	return give(call, stat.kept + stat.held + stat.shared_bytes);
}

static int leaked(struct sluice_call *call)
{
	return give(call, has_leaked());
}

static int heap_in_use(struct sluice_call *call)
{
	return give(call, mallinfo2().uordblks + mallinfo2().hblkhd);
}

static int colleagues(struct sluice_call *call)
{
	return sluice_pool_add(call->pool, 1) == -EPERM ?
		       give(call, sluice_pool_workers(call->pool, NULL, 0)) :
		       -EINVAL;
}

static int factorial(struct sluice_call *call)
{
	int64_t n = number_in(call->args.data), less = n - 1, product = 1;

	if (less && sluice_remotecall_fetch(call->pool, sluice_pool_self(call->pool), "factorial",
					    SLUICE_BYTES(&less, sizeof(less)), &product,
					    sizeof(product), SLUICE_FOREVER) < 0)
		return -EIO;
	return give(call, n * product);
}

/* Puts that many numbers, each marked with the worker's id. */
static int produce(struct sluice_call *call)
{
	int error = 0;

	for (int64_t i = 0; i < number_in(call->args.data) && !error; i++) {
		int64_t message[] = { sluice_pool_self(call->pool), i };

		error = sluice_rchan_put(call->args.chans[0], message, sizeof(message),
					 SLUICE_FOREVER);
	}
	return error;
}

static int take_one(struct sluice_call *call)
{
	int64_t number;
	ssize_t size = sluice_rchan_take(call->args.chans[0], &number, 8, SLUICE_FOREVER);

	return size < 0 ? size : give(call, number);
}

static int bind_and_crash(struct sluice_call *call)
{
	sluice_rchan *chan = call->args.chans[0];
	int error = sluice_rchan_bind(chan) ?: sluice_rchan_put(chan, "last", 4, SLUICE_FOREVER);

	return error ?: crash(call);
}

static sluice_rchan *gate;

static int set_gate(struct sluice_call *call)
{
	gate = sluice_rchan_keep(call->args.chans[0]);
	return 0;
}

static int drop_gate(struct sluice_call *call)
{
	sluice_rchan_free(gate);
	return 0;
}

/* Item 0 lasts until that many others have been done. */
static int uneven(struct sluice_call *call)
{
	ssize_t result = 0;

	for (int64_t i = 0; i < number_in(call->args.data) && !result; i++)
		result = sluice_rchan_take(gate, NULL, 0, SLUICE_FOREVER);
	if (!number_in(call->args.data))
		result = sluice_rchan_put(gate, NULL, 0, SLUICE_FOREVER);
	return result ?: give(call, sluice_pool_self(call->pool));
}

/* Makes large and small values on random workers and passes them about, until it is killed. */
static int churn(struct sluice_call *call)
{
	unsigned int seed = number_in(call->args.data);

	for (;;) {
		int64_t size = rand_r(&seed) % (1 << rand_r(&seed) % 19);
		sluice_future *made, *measured;
		struct sluice_args pass = { .futures = &made, .nr_futures = 1 };
		const int *targets = (const int *)call->args.data + 2;

		if (sluice_remotecall(call->pool, targets[rand_r(&seed) % 2], "pattern",
				      SLUICE_BYTES(&size, sizeof(size)), &made))
			return -EIO;
		if (sluice_remotecall(call->pool, targets[rand_r(&seed) % 2], "measure", &pass,
				      &measured))
			return -EIO;
		sluice_future_fetch(made, NULL, SLUICE_FOREVER);
		sluice_future_free(made);
		if (sluice_future_wait(measured, SLUICE_FOREVER) == -EILSEQ)
			return -EILSEQ;
		sluice_future_free(measured);
	}
}

static int64_t filler;

static int set_filler(struct sluice_call *call)
{
	filler = call->args.nr_futures ? 0 : number_in(call->args.data);
	return 0;
}

/* That many bytes of the pattern or, for 0, what set_filler() was given. Dies of a negative one. */
static int risky(struct sluice_call *call)
{
	if (number_in(call->args.data) < 0)
		raise(SIGKILL);
	return number_in(call->args.data) ? pattern(call) : give(call, filler);
}

/* Maps risky() over its numbers, at most 16, and gives how many succeeded. */
static int map_risky(struct sluice_call *call)
{
	size_t count = call->args.size / 8, good = 0;
	sluice_future *results[16];
	struct iovec inputs[16] = {};

	for (size_t i = 0; i < count; i++)
		inputs[i] = (struct iovec){ (int64_t *)call->args.data + i, 8 };
	sluice_pool_map(call->pool, "risky", inputs, count, results);
	for (size_t i = 0; i < count; i++) {
		good += results[i] && sluice_future_fetch(results[i], NULL, 0) > 0;
		sluice_future_free(results[i]);
	}
	return give(call, good);
}

static int make_values(struct sluice_call *call)
{
	while (sluice_return_space(call, 100000))
		;
	return -errno;
}

static int draw(struct sluice_call *call)
{
	int64_t numbers[] = { random(), rand(), lrand48() };

	return sluice_return(call, numbers, sizeof(numbers));
}

#define ROW(name)           \
	{                   \
#name, name \
	}

static const struct sluice_function functions[] = {
	ROW(echo),
	ROW(whoami),
	ROW(pid),
	ROW(parent),
	ROW(pattern),
	ROW(measure),
	ROW(relay),
	ROW(join),
	ROW(hoard),
	ROW(refuse),
	ROW(crash),
	ROW(hang),
	ROW(count),
	ROW(kept),
	ROW(heap_in_use),
	ROW(colleagues),
	ROW(factorial),
	ROW(produce),
	ROW(take_one),
	ROW(bind_and_crash),
	ROW(set_gate),
	ROW(drop_gate),
	ROW(uneven),
	ROW(churn),
	ROW(leaked),
	ROW(set_filler),
	ROW(risky),
	ROW(map_risky),
	ROW(draw),
	ROW(make_values),
	{},
};
