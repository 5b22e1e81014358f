// SPDX-License-Identifier: MIT
/* What ends with a coroutine: its local storage, and the channels that are bound to it. */
#include <errno.h>
#include <stdlib.h>

#include "chan/chan.h"
#include "worker.h"

struct co_local {
	struct co_local *next;
	const void *key;
	void *value;
	void (*destroy)(void *value);
};

struct co_binding {
	struct co_binding *next;
	sluice_chan *chan; /* held */
	sluice_co_producer *produce;
	void *arg;
};

static struct co_local *find_local(const struct sluice_co *self, const void *key)
{
	struct co_extra *extra = sluice_load(&self->extra);
	struct co_local *local = extra ? extra->locals : NULL;

	while (local && local->key != key)
		local = local->next;
	return local;
}

void *sluice_co_local(const void *key)
{
	struct sluice_co *self = current_co();
	struct co_local *local = self ? find_local(self, key) : NULL;

	return local ? local->value : NULL;
}

int sluice_co_set_local(const void *key, void *value, void (*destroy)(void *value))
{
	struct sluice_co *self = current_co();
	struct co_local *local, old;

	if (!self)
		return -EPERM;
	local = find_local(self, key);
	if (!local) {
		local = sluice_co_extra(self) ? malloc(sizeof(*local)) : NULL;
		if (!local)
			return -ENOMEM;
		*local = (struct co_local){ .next = self->extra->locals, .key = key };
		self->extra->locals = local;
	}
	old = *local;
	local->value = value;
	local->destroy = destroy;
	if (old.destroy && old.value != value)
		old.destroy(old.value);
	return 0;
}

/* Still in the coroutine, so a destructor may wait, or set another local. */
void sluice_locals_destroy(struct co_extra *extra)
{
	for (struct co_local *local; (local = extra->locals); free(local)) {
		extra->locals = local->next;
		if (local->destroy)
			local->destroy(local->value);
	}
}

/* Not inlined: few coroutines should pay for this much stack. */
static __attribute__((noinline)) void close_with_failure(struct sluice_co *co, sluice_chan *chan)
{
	char reason[SLUICE_MAX_REASON + 1];

	sluice_failure_text(co, reason, sizeof(reason));
	sluice_chan_close(chan, reason);
}

void sluice_bindings_close(struct sluice_co *co)
{
	struct co_binding *binding, *next;

	spin_lock(&co->lock);
	binding = co->extra->bindings;
	co->extra->bindings = NULL;
	spin_unlock(&co->lock);
	for (; binding; binding = next) {
		next = binding->next;
		if (co->error)
			close_with_failure(co, binding->chan);
		else
			sluice_chan_close(binding->chan, NULL);
		sluice_chan_free(binding->chan);
		free(binding);
	}
}

static struct co_binding *add_binding(struct sluice_co *co, sluice_chan *chan)
{
	struct co_binding *binding = sluice_co_extra(co) ? malloc(sizeof(*binding)) : NULL;

	if (!binding)
		return NULL;
	sluice_chan_ref(chan);
	binding->chan = chan;
	spin_lock(&co->lock);
	binding->next = co->extra->bindings;
	co->extra->bindings = binding;
	spin_unlock(&co->lock);
	return binding;
}

int sluice_co_bind(sluice_co *co, sluice_chan *chan)
{
	if (!add_binding(co, chan))
		return -ENOMEM;
	if (sluice_co_done(co))
		sluice_bindings_close(co);
	return 0;
}

static void *run_producer(void *arg)
{
	struct co_binding *binding = arg;

	return binding->produce(binding->chan, binding->arg);
}

static int spawn_producer(sluice_co_producer *produce, void *arg, sluice_chan *chan,
			  sluice_co **out)
{
	struct co_binding *binding;
	struct sluice_co *co;
	int error = sluice_co_create(run_producer, NULL, &co);

	if (error)
		return error;
	binding = add_binding(co, chan);
	if (binding) {
		binding->produce = produce;
		binding->arg = arg;
	}
	error = binding ? sluice_co_schedule(co, binding, 0) : -ENOMEM;
	if (out && !error)
		*out = co;
	else
		sluice_co_free(co);
	return error;
}

int sluice_co_chan(sluice_co_producer *produce, void *arg, size_t capacity, size_t max_size,
		   unsigned int flags, sluice_chan **chan, sluice_co **co)
{
	sluice_chan *made;
	int error = produce ? sluice_chan_create(NULL, capacity, max_size, flags, &made) : -EINVAL;

	if (error)
		return error;
	error = spawn_producer(produce, arg, made, co);
	if (error)
		sluice_chan_free(made);
	else
		*chan = made;
	return error;
}
