// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "end.h"
#include "selftests/support/checked.h"

/* Each stream starts at a different place in the pattern, so a mix-up shows. */
static uint64_t end_origin(const struct end *end, uint32_t writer)
{
	return (2 * end->connection + writer) * 163;
}

_Noreturn void end_fail(const struct end *end, enum fault fault, int error)
{
	if (!end->ledger->failure.fault)
		end->ledger->failure = (struct failure){
			fault, error, end->connection, end->side, end->progress->step
		};
	if (write(end->ledger->notice, "", 1) != 1)
		err(1, "tell the driver");
	for (;;)
		pause();
}

static bool end_stops_when_short(const struct end *end)
{
	return end->manner->style != STYLE_GO && end->manner->style != STYLE_THREAD;
}

static void end_expect_again(const struct end *end)
{
	if (errno != EAGAIN || end->manner->style == STYLE_THREAD)
		end_fail(end, FAULT_ERROR, errno);
}

static enum need end_pause(struct end *end, uint32_t ms)
{
	end->paused = true;
	end->progress->reading_since = 0;
	end->wake_at = ledger_now() + ms * MS;
	return NEED_TIME;
}

static void end_write_once(struct end *end, size_t len)
{
	const char *bytes = checked_bytes(end_origin(end, end->side) + end->progress->sent);
	ssize_t done = end->manner->style == STYLE_THREAD ? send(end->fd, bytes, len, 0) :
							    write(end->fd, bytes, len);

	if (done < 0) {
		end_expect_again(end);
		end->writable = false;
		return;
	}
	end->progress->sent += done;
	if ((size_t)done < len && end_stops_when_short(end))
		end->writable = false;
}

static enum need end_write(struct end *end, const struct step *step)
{
	uint64_t goal = end->sent_before + step->size;
	int64_t *began = &end->ledger->began[end->progress->step];

	if (step->think_ms && !end->paused)
		return end_pause(end, step->think_ms);
	if (!*began)
		*began = ledger_now();
	if (!step->size && shutdown(end->fd, SHUT_WR))
		end_fail(end, FAULT_ERROR, errno);
	while (end->progress->sent < goal) {
		if (!end->writable)
			return NEED_ROOM;
		end_write_once(end, MIN(step->write_size, goal - end->progress->sent));
	}
	end->sent_before = goal;
	return NEED_NOTHING;
}

/* Returns the bytes read, 0 at the end of the stream, or -1 if there are none yet. */
static ssize_t end_read_as_styled(struct end *end)
{
	bool counts = end->manner->style == STYLE_NGINX && !end->hung_up;
	size_t len = end->manner->read_size;
	ssize_t done;

	if (counts && !end->available && ioctl(end->fd, FIONREAD, &end->available))
		end_fail(end, FAULT_ERROR, errno);
	if (counts && !end->available) {
		end->readable = false;
		return -1;
	}
	if (counts)
		len = MIN(len, (size_t)end->available);
	done = end_stops_when_short(end) ? read(end->fd, end->buffer, len) :
					   recv(end->fd, end->buffer, len, 0);
	if (done < 0) {
		end_expect_again(end);
		if (counts)
			end_fail(end, FAULT_READY, errno);
		end->readable = false;
		return -1;
	}
	if (counts)
		end->available -= done;
	/* The end of the stream brings no edge of its own if it came with the bytes. */
	if (end_stops_when_short(end) && !end->hung_up)
		end->readable = (size_t)done == len && (!counts || end->available);
	return done;
}

static ssize_t end_read_once(struct end *end)
{
	struct progress *progress = end->progress;
	ssize_t done = end_read_as_styled(end);
	int64_t now;

	if (done < 0)
		return done;
	now = ledger_now();
	end->ledger->waited[progress->step] += ledger_waiting(end->ledger, progress, now);
	progress->reading_since = now;
	if (!checked_match(end->buffer, done, end_origin(end, !end->side) + progress->received))
		end_fail(end, FAULT_BYTES, 0);
	progress->received += done;
	return done;
}

/* A read may run on into the next messages, whose steps then have less to do. */
static enum need end_read(struct end *end, const struct step *step)
{
	struct progress *progress = end->progress;
	ssize_t done = -1;

	if (!progress->reading_since)
		progress->reading_since = ledger_now();
	for (;;) {
		uint64_t have = progress->received - end->received_before;

		if (step->pause_ms && !end->paused && have >= step->pause_at)
			return end_pause(end, step->pause_ms);
		if (step->size ? have >= step->size : !done && !have)
			break;
		if (!done || have > step->size)
			end_fail(end, FAULT_BYTES, 0);
		if (!end->readable)
			return NEED_INPUT;
		done = end_read_once(end);
	}
	end->received_before += step->size;
	progress->reading_since = 0;
	return NEED_NOTHING;
}

enum need end_advance(struct end *end)
{
	const struct plan *plan = &end->ledger->plan;

	for (;;) {
		const struct step *step = &plan->steps[end->progress->step];
		enum need need;

		need = step->from == end->side ? end_write(end, step) : end_read(end, step);
		if (need)
			return need;
		if (end->progress->step == plan->connections[end->connection].last_step)
			return NEED_CLOSE;
		end->progress->step++;
		end->paused = false;
	}
}
