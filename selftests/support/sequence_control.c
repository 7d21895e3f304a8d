// SPDX-License-Identifier: GPL-2.0
/* The steps that move no data: readiness, queries, options, descriptors and endings. */
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/select.h>

#include "sequence_stage.h"

static void control_stranger(const struct act *act)
{
	const struct stage *stage = act->stage;

	act_return(act, syscall(SYS_sendto, stage->stranger, act_payload(act), act->step->len, 0,
				&stage->places[act->step->end], stage->place_len));
}

static void control_poll(const struct act *act)
{
	struct pollfd ready = {
		.fd = act->fd,
		.events = POLLIN | POLLOUT | POLLPRI | POLLRDHUP | POLLRDNORM | POLLWRNORM |
			  POLLRDBAND | POLLWRBAND,
	};

	act_return(act, poll(&ready, 1, 0));
	act->result->flags = ready.revents;
}

static void control_select(const struct act *act)
{
	struct timeval now = { 0 };
	fd_set sets[3];

	for (int i = 0; i < 3; i++) {
		FD_ZERO(&sets[i]);
		FD_SET(act->fd, &sets[i]);
	}
	act_return(act, select(act->fd + 1, &sets[0], &sets[1], &sets[2], &now));
	for (int i = 0; i < 3; i++)
		act->result->flags |= FD_ISSET(act->fd, &sets[i]) << i;
}

/* The events of end 0 go in the low half, and those of end 1 in the high. */
static void control_epoll_wait(const struct act *act)
{
	int epoll = act->step->call == STEP_EPOLL_EDGE ? act->stage->edge : act->stage->level;
	struct epoll_event events[2];

	act_return(act, epoll_wait(epoll, events, 2, 0));
	for (int i = 0; i < act->result->ret; i++)
		act->result->flags |= events[i].events << 16 * events[i].data.u32;
}

static void control_epoll_ctl(const struct act *act)
{
	uint32_t salt = act->step->salt;
	bool edge = act->step->end ^ (salt >> 31);
	struct epoll_event event = {
		.events = (salt & (EPOLLOUT | EPOLLPRI | EPOLLRDHUP)) | EPOLLIN |
			  (edge ? EPOLLET : salt & EPOLLONESHOT),
		.data.u32 = act->step->end,
	};

	act_return(act, epoll_ctl(edge ? act->stage->edge : act->stage->level, EPOLL_CTL_MOD,
				  act->self->fds[0], &event));
}

static void control_ioctl(const struct act *act, unsigned long request)
{
	errno = 0;
	act_return(act, ioctl(act->fd, request, &act->result->value));
}

static void control_inq(const struct act *act)
{
	control_ioctl(act, SIOCINQ);
}

static void control_outq(const struct act *act)
{
	if (act->stage->tcp && !stage_settle_acks(act->stage, act->step->end))
		act->result->stalled = true;
	control_ioctl(act, act->step->salt % 2 ? SIOCOUTQ : SIOCOUTQNSD);
	/* Disconnecting adds the largest window that the peer ever offered. */
	if (act->stage->tcp && act->self->astray)
		act->result->value = !!act->result->value;
}

static void control_atmark(const struct act *act)
{
	control_ioctl(act, SIOCATMARK);
}

static void control_name(const struct act *act)
{
	union stage_address name = { .in6 = { 0 } };
	socklen_t *len = &act->result->value;

	*len = sizeof(name);
	act_return(act, act->step->salt % 2 ? getsockname(act->fd, &name.any, len) :
					      getpeername(act->fd, &name.any, len));
	if (act->stage->tcp)	/* the kernel chose its ports at random */
		name.in.sin_port = !!name.in.sin_port;
	act->result->address = sequence_hash(0, &name, sizeof(name));
}

static void control_error(const struct act *act)
{
	socklen_t len = sizeof(act->result->value);

	act_return(act, getsockopt(act->fd, SOL_SOCKET, SO_ERROR, &act->result->value, &len));
}

static bool control_option_is(const struct act *act, int level, int name)
{
	const struct sequence_option *option = &sequence_options[act->step->option];

	return option->level == level && option->name == name;
}

static void control_note_option(const struct act *act, int value)
{
	struct stage_end *self = act->self;

	if (control_option_is(act, SOL_SOCKET, SO_RCVLOWAT))
		self->lowat = value;
	if (control_option_is(act, SOL_SOCKET, SO_PEEK_OFF))
		self->peek_offset = value >= 0;
	if (control_option_is(act, SOL_TCP, TCP_CORK) ||
	    control_option_is(act, SOL_UDP, UDP_CORK)) {
		self->corked = value;
		self->held = self->held && value;
	}
}

/* TCP reports a time for bytes that came earlier only if some other socket wanted times then. */
static bool control_stamps_old_bytes(const struct act *act)
{
	return act->stage->tcp && act->peer->sent != act->peer->consumed &&
	       (control_option_is(act, SOL_SOCKET, SO_TIMESTAMP) ||
		control_option_is(act, SOL_SOCKET, SO_TIMESTAMPNS));
}

static void control_setsockopt(const struct act *act)
{
	const struct sequence_option *option = &sequence_options[act->step->option];
	int number = control_stamps_old_bytes(act) ? 0 : act->step->value;
	struct linger linger = { .l_onoff = number >= 0, .l_linger = number };
	struct timeval timeout = { .tv_sec = number };
	socklen_t len = sizeof(number);
	const void *value = &number;

	if (control_option_is(act, SOL_SOCKET, SO_LINGER)) {
		value = &linger;
		len = sizeof(linger);
	} else if (control_option_is(act, SOL_SOCKET, SO_RCVTIMEO) ||
		   control_option_is(act, SOL_SOCKET, SO_SNDTIMEO)) {
		value = &timeout;
		len = sizeof(timeout);
	}
	if (!act_return(act, STEP_INVOKE(act->step, setsockopt, act->fd, option->level,
					 option->name, value, len)))
		control_note_option(act, number);
}

static void control_getsockopt(const struct act *act)
{
	const struct sequence_option *option = &sequence_options[act->step->option];
	uint32_t value[4] = { 0 }, locks = 0;
	socklen_t len = sizeof(locks);

	/* Until the program sets a buffer's size, TCP tunes it by the clock. */
	getsockopt(act->fd, SOL_SOCKET, SO_BUF_LOCK, &locks, &len);
	len = sizeof(value);
	act_return(act, getsockopt(act->fd, option->level, option->name, value, &len));
	if (act->stage->tcp && ((control_option_is(act, SOL_SOCKET, SO_SNDBUF) && !(locks & 1)) ||
				(control_option_is(act, SOL_SOCKET, SO_RCVBUF) && !(locks & 2))))
		value[0] = !!value[0];
	act->result->value = value[0];
	act->result->bytes = sequence_hash(len, value, sizeof(value));
}

static void control_nonblock(const struct act *act)
{
	const struct step *step = act->step;

	act_return(act, step->salt % 2 ?
			STEP_INVOKE(step, ioctl, act->fd, FIONBIO, &step->value) :
			STEP_INVOKE(step, fcntl, act->fd, F_SETFL, step->value ? O_NONBLOCK : 0));
	act->self->nonblocking = step->value;
}

/* With no room for another alias, puts one over another. */
static void control_dup(const struct act *act)
{
	struct stage_end *self = act->self;
	const struct step *step = act->step;
	int fd;

	if (self->aliases == SEQUENCE_ALIASES) {
		act_return(act, STEP_INVOKE(step, dup3, act->fd,
					    self->fds[step->salt % SEQUENCE_ALIASES], 0));
		return;
	}
	fd = act_return(act, step->salt % 2 ? STEP_INVOKE(step, dup, act->fd) :
					      STEP_INVOKE(step, fcntl, act->fd, F_DUPFD, 0));
	if (fd >= 0)
		self->fds[self->aliases++] = fd;
}

static void control_close_alias(const struct act *act)
{
	struct stage_end *self = act->self;
	int alias = act->step->alias % self->aliases;

	if (self->aliases == 1)
		return;
	act_return(act, STEP_INVOKE(act->step, close, act->fd));
	self->fds[alias] = self->fds[--self->aliases];
}

static void control_connect_to(const struct act *act, int place)
{
	act_return(act, connect(act->fd, &act->stage->places[place].any, act->stage->place_len));
}

static void control_connect(const struct act *act)
{
	control_connect_to(act, act->step->value);
	act->self->astray = act->step->value != !act->step->end;
}

static void control_shutdown(const struct act *act)
{
	act_return(act, shutdown(act->fd, act->step->value));
	/* A FIN takes the held bytes with it. */
	if (act->stage->tcp && act->step->value != SHUT_RD)
		act->self->held = false;
}

static void control_close(const struct act *act)
{
	struct stage_end *self = act->self;

	while (self->aliases)
		act_return(act, STEP_INVOKE(act->step, close, self->fds[--self->aliases]));
}

static void control_reset(const struct act *act)
{
	struct linger abort = { .l_onoff = 1 };

	if (act->step->salt % 2) {
		control_connect_to(act, PLACE_NONE);
		act->self->astray = true;
		return;
	}
	setsockopt(act->fd, SOL_SOCKET, SO_LINGER, &abort, sizeof(abort));
	control_close(act);
}

void act_control(const struct act *act)
{
	static void (*const controls[STEP_CALLS])(const struct act *act) = {
		[STEP_BULK] = act_bulk,
		[STEP_AWAIT] = act_await,
		[STEP_STRANGER] = control_stranger,
		[STEP_POLL] = control_poll,
		[STEP_SELECT] = control_select,
		[STEP_EPOLL_LEVEL] = control_epoll_wait,
		[STEP_EPOLL_EDGE] = control_epoll_wait,
		[STEP_EPOLL_CTL] = control_epoll_ctl,
		[STEP_INQ] = control_inq,
		[STEP_OUTQ] = control_outq,
		[STEP_ATMARK] = control_atmark,
		[STEP_NAME] = control_name,
		[STEP_ERROR] = control_error,
		[STEP_SETSOCKOPT] = control_setsockopt,
		[STEP_GETSOCKOPT] = control_getsockopt,
		[STEP_NONBLOCK] = control_nonblock,
		[STEP_DUP] = control_dup,
		[STEP_CLOSE_ALIAS] = control_close_alias,
		[STEP_CONNECT] = control_connect,
		[STEP_SHUTDOWN] = control_shutdown,
		[STEP_CLOSE] = control_close,
		[STEP_RESET] = control_reset,
	};

	controls[act->step->call](act);
}
