// SPDX-License-Identifier: MIT
/*
 * Encoding and checking control messages. They go by raw system calls, so that a preloaded
 * worker never migrates its control connection.
 */
#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "control.h"
#include "tools/util.h"

enum {
	REQUEST_MAGIC,
	REQUEST_OPERATION,
	REQUEST_STACK,
	REQUEST_TEST,
	REQUEST_PROTOCOL,
	REQUEST_MODE,
	REQUEST_SIZE,
	REQUEST_BURST,
	REQUEST_TRIPS,
	REQUEST_PORT,
	REQUEST_WORDS,
};

enum {
	REPLY_MAGIC,
	REPLY_BUSY,
	REPLY_PORT,
	REPLY_SAMPLES,
	REPLY_LOST,
	REPLY_MOVED,
	REPLY_CARRIED,
	REPLY_WORDS,
};

static int transfer(long call, int channel, void *data, size_t length, int flags)
{
	for (size_t done = 0; done < length;) {
		long step = syscall(call, channel, (char *)data + done, length - done, flags,
				    NULL, NULL);

		if (step > 0)
			done += step;
		else if (!step || errno == ECONNRESET)
			return -EPIPE;
		else if (errno != EINTR)
			return errno == EAGAIN ? -ETIMEDOUT : -errno;
	}
	return 0;
}

/* Leaves @words in network order. */
static int send_words(int channel, uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		words[i] = htobe64(words[i]);
	return transfer(SYS_sendto, channel, words, count * sizeof(*words), MSG_NOSIGNAL);
}

static int receive_words(int channel, uint64_t *words, size_t count)
{
	int error = transfer(SYS_recvfrom, channel, words, count * sizeof(*words), 0);

	for (size_t i = 0; !error && i < count; i++)
		words[i] = be64toh(words[i]);
	return error;
}

/* The magic is read alone: another version's messages may be shorter. */
static int receive_message(int channel, uint64_t *words, size_t count)
{
	int error = receive_words(channel, words, 1);

	if (error)
		return error;
	return words[0] == BENCH_MAGIC ? receive_words(channel, words + 1, count - 1) : -EPROTO;
}

int control_send_request(int channel, const struct bench_request *request)
{
	uint64_t words[REQUEST_WORDS] = {
		[REQUEST_MAGIC] = BENCH_MAGIC,
		[REQUEST_OPERATION] = request->operation,
		[REQUEST_STACK] = request->stack,
		[REQUEST_TEST] = request->what.test,
		[REQUEST_PROTOCOL] = request->what.protocol,
		[REQUEST_MODE] = request->what.mode,
		[REQUEST_SIZE] = request->what.size,
		[REQUEST_BURST] = request->what.burst,
		[REQUEST_TRIPS] = request->trips,
		[REQUEST_PORT] = request->port,
	};

	return send_words(channel, words, REQUEST_WORDS);
}

static bool request_is_valid(const uint64_t *words)
{
	if (words[REQUEST_OPERATION] == OPERATION_OPEN &&
	    (!words[REQUEST_SIZE] || !words[REQUEST_BURST]))
		return false;
	if (words[REQUEST_SIZE] > BENCH_BUFFERED_MAX &&
	    (words[REQUEST_PROTOCOL] != PROTOCOL_TCP || words[REQUEST_BURST] > 1))
		return false;
	if (words[REQUEST_TEST] != TEST_ROUND_TRIP && words[REQUEST_PROTOCOL] != PROTOCOL_TCP)
		return false;
	return words[REQUEST_OPERATION] < OPERATION_COUNT &&
	       words[REQUEST_STACK] < STACK_REMOTE_COUNT &&
	       words[REQUEST_BURST] <= BENCH_BURST_MAX &&
	       words[REQUEST_TEST] < TEST_COUNT && words[REQUEST_PROTOCOL] < PROTOCOL_COUNT &&
	       words[REQUEST_MODE] < MODE_COUNT && words[REQUEST_SIZE] <= BENCH_SIZE_MAX &&
	       words[REQUEST_TRIPS] <= BENCH_ROUND_TRIPS && words[REQUEST_PORT] <= UINT16_MAX;
}

int control_receive_request(int channel, struct bench_request *request)
{
	uint64_t words[REQUEST_WORDS] = {};
	int error = receive_message(channel, words, REQUEST_WORDS);

	if (error)
		return error;
	if (!request_is_valid(words))
		return -EPROTO;
	*request = (struct bench_request){
		.operation = words[REQUEST_OPERATION],
		.stack = words[REQUEST_STACK],
		.what.test = words[REQUEST_TEST],
		.what.protocol = words[REQUEST_PROTOCOL],
		.what.mode = words[REQUEST_MODE],
		.what.size = words[REQUEST_SIZE],
		.what.burst = words[REQUEST_BURST],
		.trips = words[REQUEST_TRIPS],
		.port = words[REQUEST_PORT],
	};
	return 0;
}

int control_send_reply(int channel, const struct bench_reply *reply, const uint64_t *samples)
{
	uint64_t words[REPLY_WORDS + BENCH_ROUND_TRIPS] = {
		[REPLY_MAGIC] = BENCH_MAGIC,
		[REPLY_BUSY] = reply->busy,
		[REPLY_PORT] = reply->port,
		[REPLY_SAMPLES] = reply->samples,
		[REPLY_LOST] = reply->lost,
		[REPLY_MOVED] = reply->moved,
		[REPLY_CARRIED] = reply->carried,
	};

	for (size_t i = 0; i < reply->samples; i++)
		words[REPLY_WORDS + i] = samples[i];
	return send_words(channel, words, REPLY_WORDS + reply->samples);
}

int control_receive_reply(int channel, struct bench_reply *reply, uint64_t *samples, size_t room)
{
	uint64_t words[REPLY_WORDS] = {};
	int error = receive_message(channel, words, REPLY_WORDS);

	if (error)
		return error;
	if (words[REPLY_BUSY] > 1 || words[REPLY_PORT] > UINT16_MAX || words[REPLY_SAMPLES] > room)
		return -EPROTO;
	*reply = (struct bench_reply){
		.busy = words[REPLY_BUSY],
		.port = words[REPLY_PORT],
		.samples = words[REPLY_SAMPLES],
		.lost = words[REPLY_LOST],
		.moved = words[REPLY_MOVED],
		.carried = words[REPLY_CARRIED],
	};
	return receive_words(channel, samples, reply->samples);
}

const char *control_strerror(int error)
{
	switch (error) {
	case -EPIPE:
		return "it closed the control connection";
	case -ETIMEDOUT:
		return "it stayed silent for too long";
	case -EPROTO:
		return "it does not speak this version of the splitstack bench protocol";
	default:
		return strerror(-error);
	}
}
