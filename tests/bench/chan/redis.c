// SPDX-License-Identifier: MIT
/*
 * Redis Streams, on the Unix socket $REDIS_SOCKET. The stream is filled before the clock starts. A
 * job is one round trip: its read goes out together with the acknowledgement of the one before.
 */
#include <hiredis/hiredis.h>
#include <stdlib.h>
#include <string.h>

#include "transports.h"

struct stream {
	struct endpoint base;
	redisContext *redis;
	bool acknowledging;
};

static void join(void *queue, bool to_put)
{
	struct stream *stream = queue;

	stream->redis = redisConnectUnix(getenv("REDIS_SOCKET") ?: "");
	check(stream->redis && !stream->redis->err);
}

static redisReply *next_reply(struct stream *stream)
{
	void *reply;

	check(redisGetReply(stream->redis, &reply) == REDIS_OK);
	check(((redisReply *)reply)->type != REDIS_REPLY_ERROR);
	return reply;
}

static void *create(const struct traffic *traffic)
{
	struct stream *stream = endpoint_new(traffic, sizeof(*stream));
	uint64_t *job = calloc(1, traffic->size);

	check(job);
	join(stream, true);
	redisAppendCommand(stream->redis, "XGROUP CREATE %s workers $ MKSTREAM", stream->base.name);
	for (*job = 1; *job <= traffic->count; ++*job)
		redisAppendCommand(stream->redis, "XADD %s * job %b", stream->base.name, job,
				   traffic->size);
	for (uint64_t i = 0; i <= traffic->count; i++)
		freeReplyObject(next_reply(stream));
	free(job);
	return stream;
}

static void put_nothing(void *queue, const void *message, size_t size)
{
}

static void take(void *queue, void *buffer, size_t size)
{
	struct stream *stream = queue;
	redisReply *reply, *entry;

	redisAppendCommand(stream->redis, "XREADGROUP GROUP workers one COUNT 1 STREAMS %s >",
			   stream->base.name);
	if (stream->acknowledging)
		freeReplyObject(next_reply(stream));
	reply = next_reply(stream);
	check(reply->type == REDIS_REPLY_ARRAY);
	entry = reply->element[0]->element[1]->element[0];
	memcpy(buffer, entry->element[1]->element[1]->str, size);
	redisAppendCommand(stream->redis, "XACK %s workers %s", stream->base.name,
			   entry->element[0]->str);
	stream->acknowledging = true;
	freeReplyObject(reply);
}

static void destroy(void *queue)
{
	struct stream *stream = queue;

	freeReplyObject(redisCommand(stream->redis, "DEL %s", stream->base.name));
	redisFree(stream->redis);
	free(stream);
}

const struct transport redis_transport = {
	"redis", create, put_nothing, take, destroy, join, NULL
};
