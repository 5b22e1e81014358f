/* SPDX-License-Identifier: MIT */
/* The header of 0.1.0, without its comments. It never changes. */

#ifndef SLUICE_H
#define SLUICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>

#ifndef SLUICE_UAPI_TASK_H
#define SLUICE_UAPI_TASK_H

#include <linux/types.h>

#define SLUICE_MAX_BATCH (1 << 16)
#define SLUICE_MAX_IDS (1 << 20)
#define SLUICE_MAX_RETRIES 1000
#define SLUICE_MAX_COMMAND (4 << 20)
#define SLUICE_MAX_BUFFERS 4096
#define SLUICE_MAX_SLOTS 4096
#define SLUICE_LABEL_SIZE 128

#define SLUICE_IN_BATCH(index) (1ULL << 63 | (index))

#define SLUICE_CHOSEN_ID (1ULL << 47)

enum sluice_task_kind {
	SLUICE_TASK_COMMAND,
	SLUICE_TASK_COPY,
	SLUICE_TASK_REDUCE,
	SLUICE_TASK_WALK,
	SLUICE_TASK_SLEEP,
	SLUICE_TASK_NOP,
	SLUICE_NR_TASK_KINDS
};

#define SLUICE_TASK_PINNED 0x1

#define SLUICE_TASK_BOUND 0x2

#define SLUICE_TASK_TRANSIENT 0x4

#define SLUICE_WALK_CHASE 0x1

#define SLUICE_WALK_WRITE 0x2

enum sluice_task_state {
	SLUICE_TASK_WAITING,
	SLUICE_TASK_QUEUED,
	SLUICE_TASK_RUNNING,
	SLUICE_TASK_DONE,
	SLUICE_TASK_FAILED,
	SLUICE_TASK_CANCELLED,
	SLUICE_NR_TASK_STATES
};

enum sluice_task_reason {
	SLUICE_REASON_NONE,
	SLUICE_REASON_EXIT,
	SLUICE_REASON_SIGNAL,
	SLUICE_REASON_ERROR,
	SLUICE_REASON_SPOOL,
	SLUICE_REASON_TIMEOUT,
	SLUICE_REASON_WORKER,
	SLUICE_REASON_CANCEL,
	SLUICE_REASON_ORPHAN,
	SLUICE_REASON_SKIPPED,
	SLUICE_NR_REASONS
};

struct sluice_task_result {
	__u64 id;
	__u64 submitted;
	__u64 started;
	__u64 ended;

	__u64 value;
	__u64 position;
	__s32 code;
	__s32 cpu;
	__s32 pid;
	__s32 worker;
	__s32 priority;
	__u16 attempts;
	__u8 kind;
	__u8 state;
	__u8 reason;
	__u8 flags;
	__u8 reserved[6];
};

struct sluice_task_entry {
	struct sluice_task_result result;
	__u64 blocker;
	char label[SLUICE_LABEL_SIZE];
};

struct sluice_cpu_stats {
	__u32 online;
	__u32 running;
	__u64 queued;
	__u64 done;
	__u64 failed;
	__u64 busy;
};

struct sluice_queue_stats {
	__u64 tasks[SLUICE_NR_TASK_STATES];
	__u64 user_tasks;
	__u64 max_tasks;
	__u64 user_bytes;
	__u64 max_bytes;
	__u32 nr_cpus;
	__u32 workers;
	__u32 busy_workers;
	__u32 slots;
};

#endif

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define SLUICE_FOREVER ((int64_t)-1)

const char *sluice_strerror(int error);
int sluice_module_status(void);
int64_t sluice_now(void);
unsigned int sluice_cpus(void);

typedef struct sluice_chan sluice_chan;

#define SLUICE_MAX_CAPACITY (1U << 24)
#define SLUICE_MAX_MESSAGE (64U << 20)
#define SLUICE_MAX_REASON 511

#define SLUICE_CHAN_STREAM 0x1U

#define SLUICE_CHAN_OPEN 0x2U

#define SLUICE_CHAN_LOCAL 0x4U

#define SLUICE_CHAN_MODE(mode) (0x8U | (mode) << 16)

#define SLUICE_CHAN_RDONLY 0x10U
#define SLUICE_CHAN_WRONLY 0x20U

int sluice_chan_create(const char *name, size_t capacity, size_t max_size, unsigned int flags,
		       sluice_chan **out);
int sluice_chan_open(const char *name, unsigned int flags, sluice_chan **out);
int sluice_chan_unlink(const char *name);
void sluice_chan_free(sluice_chan *chan);
int sluice_chan_send(sluice_chan *chan, int socket);
int sluice_chan_receive(int socket, sluice_chan **out);
int sluice_chan_put(sluice_chan *chan, const void *message, size_t size, int64_t timeout);
ssize_t sluice_chan_take(sluice_chan *chan, void *buffer, size_t size, int64_t timeout);
ssize_t sluice_chan_peek(sluice_chan *chan, void *buffer, size_t size, int64_t timeout);
ssize_t sluice_chan_wait(sluice_chan *chan, int64_t timeout);

#define sluice_chan_for_each(size, chan, buffer, room) \
	for (; ((size) = sluice_chan_take(chan, buffer, room, SLUICE_FOREVER)) >= 0;)

ssize_t sluice_chan_put_many(sluice_chan *chan, const struct iovec *messages, size_t count,
			     int64_t timeout);
ssize_t sluice_chan_take_many(sluice_chan *chan, struct iovec *buffers, size_t count,
			      int64_t timeout);

struct sluice_message {
	void *data;
	size_t size;
	uint64_t claim[3];
};
int sluice_chan_reserve(sluice_chan *chan, size_t size, struct sluice_message *out,
			int64_t timeout);
int sluice_chan_commit(sluice_chan *chan, struct sluice_message *message);
int sluice_chan_abandon(sluice_chan *chan, struct sluice_message *message);
int sluice_chan_acquire(sluice_chan *chan, struct sluice_message *out, int64_t timeout);
int sluice_chan_release(sluice_chan *chan, struct sluice_message *message);
int sluice_chan_close(sluice_chan *chan, const char *error);
int sluice_chan_bind(sluice_chan *chan);
int sluice_chan_fd(sluice_chan *chan);

struct sluice_chan_stat {
	size_t capacity;
	size_t max_size;
	size_t length;
	unsigned int flags;
	unsigned int participants;
	int closed;
	char reason[SLUICE_MAX_REASON + 1];
};
int sluice_chan_stat(sluice_chan *chan, struct sluice_chan_stat *out);

typedef struct sluice_cond sluice_cond;

#define SLUICE_MAX_WAITERS 65536
#define SLUICE_COND_ALL 0x1U

int sluice_cond_create(unsigned int flags, sluice_cond **out);
int sluice_cond_wait(sluice_cond *cond, int64_t *value, int64_t timeout);
int sluice_cond_notify(sluice_cond *cond, int64_t value, int error, unsigned int flags);
void sluice_cond_free(sluice_cond *cond);

typedef struct sluice_timer sluice_timer;
int sluice_timer_create(int64_t delay, int64_t interval, unsigned int flags, sluice_timer **out);
ssize_t sluice_timer_wait(sluice_timer *timer, int64_t timeout);
void sluice_timer_close(sluice_timer *timer);
void sluice_timer_free(sluice_timer *timer);

struct sluice_case {
	ssize_t result;

	const struct sluice_case_ops *ops;
	void *object;
	void *data;
	size_t size;
	uint64_t state[2];
};

#define SLUICE_MAX_CASES 128

struct sluice_case sluice_case_put(sluice_chan *chan, const void *message, size_t size);
struct sluice_case sluice_case_take(sluice_chan *chan, void *buffer, size_t size);
struct sluice_case sluice_case_cond(sluice_cond *cond, int64_t *value);
struct sluice_case sluice_case_timer(sluice_timer *timer);
int sluice_select(struct sluice_case *cases, size_t count, int64_t timeout);

typedef struct sluice_co sluice_co;
typedef void *sluice_co_fn(void *arg);

#define SLUICE_MAX_THREADS 1024

int sluice_co_run(unsigned int threads, sluice_co_fn *first, void *arg);
int sluice_co_set_stack_size(size_t size);
int sluice_co_create(sluice_co_fn *fn, void *arg, sluice_co **out);
int sluice_co_spawn(sluice_co_fn *fn, void *arg, sluice_co **out);
void sluice_co_free(sluice_co *co);
int sluice_co_schedule(sluice_co *co, void *value, int error);
int sluice_co_suspend(void **value, int64_t timeout);
void sluice_co_yield(void);
int sluice_co_yield_to(sluice_co *co, void *value, void **received);
int sluice_co_transfer(sluice_co *co, void *value, void **received);
int sluice_co_sleep(int64_t duration);
int sluice_co_wait(sluice_co *co, int64_t timeout);
int sluice_co_fetch(sluice_co *co, void **result, int64_t timeout);
struct sluice_case sluice_case_co(sluice_co *co);
void sluice_co_cancel(sluice_co *co);
bool sluice_co_cancelled(void);
sluice_co *sluice_co_current(void);
bool sluice_co_started(sluice_co *co);
bool sluice_co_done(sluice_co *co);
bool sluice_co_failed(sluice_co *co);

#define sluice_co_fail(error, ...) \
	sluice_co_fail_at(error, __FILE__, __LINE__, __func__, __VA_ARGS__)
void *sluice_co_fail_at(int error, const char *file, int line, const char *function,
			const char *format, ...) __attribute__((format(printf, 5, 6)));

struct sluice_co_failure {
	int error;
	int line;
	const char *file;
	const char *function;
	char message[SLUICE_MAX_REASON + 1];
};
bool sluice_co_why(sluice_co *co, struct sluice_co_failure *out);
void sluice_co_set_reporter(void (*report)(const struct sluice_co_failure *failure));
int sluice_co_set_local(const void *key, void *value, void (*destroy)(void *value));
void *sluice_co_local(const void *key);
int sluice_co_bind(sluice_co *co, sluice_chan *chan);
typedef void *sluice_co_producer(sluice_chan *chan, void *arg);
int sluice_co_chan(sluice_co_producer *produce, void *arg, size_t capacity, size_t max_size,
		   unsigned int flags, sluice_chan **chan, sluice_co **co);
ssize_t sluice_co_read(int fd, void *buffer, size_t size, int64_t timeout);
ssize_t sluice_co_write(int fd, const void *buffer, size_t size, int64_t timeout);
int sluice_co_accept(int fd, struct sockaddr *address, socklen_t *size, int64_t timeout);
int sluice_co_connect(int fd, const struct sockaddr *address, socklen_t size, int64_t timeout);

typedef struct sluice_pool sluice_pool;
typedef struct sluice_future sluice_future;
typedef struct sluice_rchan sluice_rchan;

#define SLUICE_ANY 0
#define SLUICE_MASTER 1
#define SLUICE_MAX_WORKERS 1024
#define SLUICE_MAX_VALUE 2000000000U
#define SLUICE_MAX_PASSED 4096

struct sluice_args {
	const void *data;
	size_t size;
	sluice_future *const *futures;
	size_t nr_futures;
	sluice_rchan *const *chans;
	size_t nr_chans;
};

#define SLUICE_BYTES(data_, size_) (&(const struct sluice_args){ .data = (data_), .size = (size_) })

struct sluice_call {
	sluice_pool *pool;
	struct sluice_args args;
	int caller;
};

struct sluice_function {
	const char *name;
	int (*run)(struct sluice_call *call);
};
int sluice_return(struct sluice_call *call, const void *value, size_t size);
void *sluice_return_space(struct sluice_call *call, size_t size);
int sluice_fail(struct sluice_call *call, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#define SLUICE_POOL_LOCAL 0x1U

int sluice_pool_create(const struct sluice_function *functions, unsigned int flags,
		       sluice_pool **out);
void sluice_pool_destroy(sluice_pool *pool, int64_t timeout);
const char *sluice_launcher(void);
int sluice_pool_ranks(const sluice_pool *pool);
int sluice_pool_rank_of(const sluice_pool *pool, int id);
int sluice_pool_self(const sluice_pool *pool);
int sluice_pool_add(sluice_pool *pool, unsigned int count);
int sluice_pool_remove(sluice_pool *pool, int id, int64_t timeout);
int sluice_pool_signal(sluice_pool *pool, int id, int signal);
int sluice_pool_workers(sluice_pool *pool, int *ids, size_t room);
int sluice_remotecall(sluice_pool *pool, int where, const char *function,
		      const struct sluice_args *args, sluice_future **out);
ssize_t sluice_remotecall_fetch(sluice_pool *pool, int where, const char *function,
				const struct sluice_args *args, void *buffer, size_t size,
				int64_t timeout);
int sluice_remote_do(sluice_pool *pool, int where, const char *function,
		     const struct sluice_args *args);
int sluice_pool_everywhere(sluice_pool *pool, const char *function, const struct sluice_args *args,
			   int64_t timeout);
int sluice_pool_map(sluice_pool *pool, const char *function, const struct iovec *inputs,
		    size_t count, sluice_future **results);
int sluice_pool_mapreduce(sluice_pool *pool, const char *map, const char *reduce,
			  const struct iovec *inputs, size_t count, sluice_future **out);
int sluice_future_wait(sluice_future *future, int64_t timeout);
ssize_t sluice_future_fetch(sluice_future *future, const void **value, int64_t timeout);
sluice_future *sluice_future_keep(sluice_future *future);
void sluice_future_free(sluice_future *future);
struct sluice_case sluice_case_future(sluice_future *future);
struct sluice_case sluice_case_futures(sluice_future *const *futures, size_t count);

struct sluice_future_stat {
	int where;
	int whence;
	uint64_t id;
	bool ended;
	int error;
	int signal;
	char reason[SLUICE_MAX_REASON + 1];
};
void sluice_future_stat(sluice_future *future, struct sluice_future_stat *out);
int sluice_rchan_create(sluice_pool *pool, int where, size_t capacity, sluice_rchan **out);
int sluice_rchan_put(sluice_rchan *chan, const void *message, size_t size, int64_t timeout);
ssize_t sluice_rchan_take(sluice_rchan *chan, void *buffer, size_t size, int64_t timeout);
ssize_t sluice_rchan_wait(sluice_rchan *chan, int64_t timeout);
int sluice_rchan_close(sluice_rchan *chan, const char *error);
int sluice_rchan_bind(sluice_rchan *chan);
const char *sluice_rchan_reason(sluice_rchan *chan);
int sluice_rchan_where(const sluice_rchan *chan);
sluice_rchan *sluice_rchan_keep(sluice_rchan *chan);
void sluice_rchan_free(sluice_rchan *chan);

struct sluice_pool_stat {
	size_t kept;
	size_t held;
	uint64_t shared_bytes;
	uint64_t sent_bytes;
	uint64_t received_bytes;
};
void sluice_pool_stat(sluice_pool *pool, struct sluice_pool_stat *out);

enum sluice_type {
	SLUICE_I8,
	SLUICE_U8,
	SLUICE_I16,
	SLUICE_U16,
	SLUICE_I32,
	SLUICE_U32,
	SLUICE_I64,
	SLUICE_U64,
	SLUICE_F16,
	SLUICE_BF16,
	SLUICE_F32,
	SLUICE_F64,
	SLUICE_NR_TYPES
};

enum sluice_op {
	SLUICE_SUM,
	SLUICE_PROD,
	SLUICE_MIN,
	SLUICE_MAX,
	SLUICE_AND,
	SLUICE_OR,
	SLUICE_XOR,
	SLUICE_NR_OPS
};
int sluice_alloc(size_t size, void **out);
void sluice_free(void *buffer);

#define SLUICE_MAX_RANKS 256

typedef struct sluice_group sluice_group;
int sluice_group_join(const char *name, unsigned int ranks, unsigned int rank, int64_t timeout,
		      sluice_group **out);
void sluice_group_free(sluice_group *group);
unsigned int sluice_group_rank(const sluice_group *group);
unsigned int sluice_group_size(const sluice_group *group);

enum sluice_algo {
	SLUICE_ALGO_AUTO,
	SLUICE_ALGO_DIRECT,
	SLUICE_ALGO_RING,
	SLUICE_ALGO_BUTTERFLY,
	SLUICE_ALGO_TREE,
	SLUICE_ALGO_RABENSEIFNER,
	SLUICE_ALGO_REDUCE_BCAST,
	SLUICE_NR_ALGOS
};
int sluice_group_set_algo(sluice_group *group, enum sluice_algo algo);
int sluice_allreduce(sluice_group *group, const void *send, void *recv, size_t count,
		     enum sluice_type type, enum sluice_op op, int64_t timeout);
int sluice_allreduce_start(sluice_group *group, const void *send, void *recv, size_t count,
			   enum sluice_type type, enum sluice_op op);
int sluice_allreduce_wait(sluice_group *group, int64_t timeout);
int sluice_reduce(sluice_group *group, const void *send, void *recv, size_t count,
		  enum sluice_type type, enum sluice_op op, unsigned int root, int64_t timeout);
int sluice_broadcast(sluice_group *group, void *buffer, size_t size, unsigned int root,
		     int64_t timeout);
int sluice_reduce_scatter(sluice_group *group, const void *send, void *recv, size_t count,
			  enum sluice_type type, enum sluice_op op, int64_t timeout);
int sluice_allgather(sluice_group *group, const void *send, void *recv, size_t size,
		     int64_t timeout);
int sluice_barrier(sluice_group *group, int64_t timeout);
int sluice_reduce_local(void *dst, const void *a, const void *b, size_t count,
			enum sluice_type type, enum sluice_op op);
const char *sluice_vector_isa(void);

enum sluice_step_kind {
	SLUICE_STEP_SEND,
	SLUICE_STEP_COPY,
	SLUICE_STEP_REDUCE
};

struct sluice_step {
	enum sluice_step_kind kind;
	unsigned int peer;
	size_t offset, count;
};

struct sluice_plan {
	enum sluice_algo algo;
	unsigned int ranks;
	size_t count;
};
const char *sluice_algo_name(enum sluice_algo algo);
unsigned int sluice_plan_rounds(const struct sluice_plan *plan);
unsigned int sluice_plan_steps(const struct sluice_plan *plan, unsigned int rank,
			       unsigned int round, struct sluice_step *steps);

struct sluice_cost {
	double messages, moved, reduced;
};
int sluice_plan_cost(enum sluice_algo algo, unsigned int ranks, struct sluice_cost *cost);

typedef struct sluice_queue sluice_queue;

#define SLUICE_QUEUE_PRIVATE 0x1

int sluice_queue_open(unsigned int flags, sluice_queue **out);
int sluice_queue_fd(sluice_queue *queue);
int sluice_queue_from_fd(int fd, sluice_queue **out);
void sluice_queue_free(sluice_queue *queue);
int sluice_queue_add_buffer(sluice_queue *queue, void *address, size_t size);
int sluice_queue_remove_buffer(sluice_queue *queue, int buffer);

struct sluice_place {
	int buffer;
	size_t offset;
};

struct sluice_task {
	enum sluice_task_kind kind;
	unsigned int flags;
	unsigned int cpu;
	int priority;
	unsigned int retries;
	int64_t delay;
	int64_t timeout;
	const char *label;
	const uint64_t *after;
	size_t nr_after;

	uint64_t id;
	union {
		struct {
			char *const *argv;
		} command;

		struct {
			struct sluice_place to, from;
			size_t size;
		} copy;

		struct {
			struct sluice_place to, a, b;
			size_t count;
			enum sluice_type type;
			enum sluice_op op;
		} reduce;

		struct {
			int buffer;
			unsigned int flags;
			size_t size, start, stride;
			uint64_t steps;
		} walk;
		struct {
			int64_t time;
		} sleep;
	};
};
int sluice_queue_submit(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
			uint64_t *ids);
int sluice_queue_run(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
		     struct sluice_task_result *results, int64_t timeout);
int sluice_queue_wait(sluice_queue *queue, const uint64_t *ids, size_t count, int64_t timeout);
int sluice_queue_results(sluice_queue *queue, const uint64_t *ids, size_t count,
			 struct sluice_task_result *results);
int sluice_queue_clear(sluice_queue *queue, const uint64_t *ids, size_t count);
int sluice_queue_cancel(sluice_queue *queue, uint64_t id);
int sluice_queue_list(sluice_queue *queue, uint64_t first, struct sluice_task_entry *entries,
		      size_t count);
int sluice_queue_stats(sluice_queue *queue, struct sluice_queue_stats *stats,
		       struct sluice_cpu_stats *cpus, size_t count);
int sluice_queue_fetch(sluice_queue *queue, uint64_t id, int out, int err);
int sluice_queue_spool(sluice_queue *queue, char *path, size_t size);
int sluice_queue_stream(sluice_queue *queue, const struct sluice_task *task, const int fds[3],
			const char *program, uint64_t *id);
int sluice_queue_start_worker(sluice_queue *queue, const char *program);
int sluice_queue_dismiss(sluice_queue *queue);
int sluice_queue_serve(sluice_queue *queue, unsigned int slots, int64_t idle);

struct sluice_job {
	uint64_t id;
	char **argv;
	char **envp;
	const char *folder;
	int fds[3];
};
int sluice_job_take(sluice_queue *queue, struct sluice_job **out);
int sluice_job_enter(const struct sluice_job *job);
void sluice_job_spool(struct sluice_job *job, int pidfd);
int sluice_job_finish(struct sluice_job *job, int status);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
