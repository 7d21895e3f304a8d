// SPDX-License-Identifier: GPL-2.0
/* The steps that are one call to send or to receive. */
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "sequence_stage.h"

/* Unread bytes that any window and send buffer take whole. Bulk steps go beyond. */
#define STREAM_UNREAD_MAX	36000U
/* Bytes after each part of a buffer, which no call may touch. */
#define GAP			3
#define UNTOUCHED		0xa5
#define CONTROL_SIZE		256

/* The arguments of a receive, with room for all that it may store. */
struct inbox {
	struct iovec iov[SEQUENCE_PARTS];
	struct mmsghdr batch[SEQUENCE_PARTS];
	struct sockaddr_storage names[SEQUENCE_PARTS];
	uint64_t controls[SEQUENCE_PARTS][CONTROL_SIZE / sizeof(uint64_t)];
	unsigned char bytes[SEQUENCE_LEN_MAX + SEQUENCE_PARTS * GAP];
};

uint32_t sequence_hash(uint32_t hash, const void *data, size_t len)
{
	const unsigned char *at = data;
	uint64_t state = hash, word;

	for (; len >= sizeof(word); len -= sizeof(word), at += sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		state = (state ^ word ^ state >> 29) * 0x9e3779b97f4a7c15ULL;
	}
	while (len--)
		state = (state ^ *at++ ^ state >> 29) * 0x9e3779b97f4a7c15ULL;
	return state ^ state >> 32;
}

/* Cuts @len bytes into the step's parts, some of them empty. */
static void data_cut(const struct step *step, const void *base, size_t len, size_t gap,
		     struct iovec *iov)
{
	uint64_t rng = step->salt;

	for (unsigned int i = 0; i < step->parts; i++) {
		size_t part = sequence_random(&rng, 6) ? sequence_random(&rng, len + 1) : 0;

		iov[i] = (struct iovec) { (void *)base, i + 1 == step->parts ? len : part };
		base = (const char *)base + iov[i].iov_len + gap;
		len -= iov[i].iov_len;
	}
}

static long data_send_batch(const struct act *act, const struct msghdr *whole)
{
	struct mmsghdr batch[SEQUENCE_PARTS] = { 0 };
	const struct step *step = act->step;
	unsigned int count = step->parts;
	long sent = 0;

	/* A reset or ICMP error would race with the next message, as would an urgent pointer. */
	if (stage_may_refuse(act->stage) || (step->flags & MSG_OOB))
		count = 1;
	for (unsigned int i = 0; i < count; i++) {
		batch[i].msg_hdr = *whole;
		batch[i].msg_hdr.msg_iov += i;
		batch[i].msg_hdr.msg_iovlen = 1;
	}
	act_return(act, STEP_INVOKE(step, sendmmsg, act->fd, batch, count, step->flags));
	for (int i = 0; i < act->result->ret; i++)
		sent += batch[i].msg_len;
	act->result->value = sent;
	return sent;
}

/* May run into the end of the file. */
static long data_send_file(const struct act *act, size_t len)
{
	off_t offset = act->step->salt % 8 ? act->step->salt % STAGE_PATTERN_SIZE :
					     STAGE_PATTERN_SIZE - len / 2;
	bool own = act->step->parts % 2;
	int file = act->stage->file;

	lseek(file, own ? 0 : offset, SEEK_SET);
	act_return(act, STEP_INVOKE(act->step, sendfile, act->fd, file, own ? &offset : NULL, len));
	act->result->value = offset + lseek(file, 0, SEEK_CUR);
	return act->result->ret;
}

/*
 * Linux lets a corked IPv4 datagram overwrite the socket's record of its peer, and
 * misdirects later datagrams. That is no behaviour to compare with.
 */
static struct sockaddr *data_destination(const struct act *act)
{
	struct stage *stage = act->stage;
	bool corks = act->self->corked || (act->step->flags & MSG_MORE);

	if (act->step->value == PLACE_NONE || (corks && !stage->tcp && stage->family == AF_INET))
		return NULL;
	return &stage->places[act->step->value].any;
}

/* Returns the bytes sent. */
static long data_send(const struct act *act, size_t len)
{
	const struct step *step = act->step;
	struct sockaddr *to = data_destination(act);
	socklen_t to_len = to ? act->stage->place_len : 0;
	const void *buf = act_payload(act);
	struct iovec iov[SEQUENCE_PARTS];
	struct msghdr msg = {
		.msg_name = to,
		.msg_namelen = to_len,
		.msg_iov = iov,
		.msg_iovlen = step->parts,
	};
	int fd = act->fd, flags = step->flags;

	act->stage->scattered |= !act->stage->tcp && step->call >= STEP_SENDTO && to &&
				 step->value != !step->end;
	data_cut(step, buf, len, 0, iov);
	switch (step->call) {
	case STEP_WRITE:
		return act_return(act, STEP_INVOKE(step, write, fd, buf, len));
	case STEP_WRITEV:
		return act_return(act, STEP_INVOKE(step, writev, fd, iov, step->parts));
	case STEP_SEND:
		return act_return(act, send(fd, buf, len, flags));
	case STEP_SENDTO:
		return act_return(act, STEP_INVOKE(step, sendto, fd, buf, len, flags, to, to_len));
	case STEP_SENDMSG:
		return act_return(act, STEP_INVOKE(step, sendmsg, fd, &msg, flags));
	case STEP_SENDMMSG:
		return data_send_batch(act, &msg);
	default:
		return data_send_file(act, len);
	}
}

void act_send(const struct act *act)
{
	struct stage_end *self = act->self;
	size_t len = act->step->len;
	long sent;

	if (act->stage->tcp)
		len = MIN(len, STREAM_UNREAD_MAX - (self->sent - self->consumed));
	sent = data_send(act, len);
	if (!act->stage->tcp) {
		/* A failure may leave the datagram that was being built. */
		self->held = (act->step->flags & MSG_MORE) || act->step->call == STEP_SENDFILE ||
			     self->corked || (self->held && sent <= 0);
		return;
	}
	if (sent <= 0)
		return;
	self->sent += sent;
	/* A file that ends early leaves its last piece marked as having more to follow. */
	self->held = self->corked || (act->step->flags & MSG_MORE) ||
		     (act->step->call == STEP_SENDFILE && (size_t)sent < len);
}

static bool data_may_block(const struct act *act)
{
	const struct step *step = act->step;
	struct pollfd ready = { .fd = act->fd, .events = POLLIN | POLLRDHUP };
	unsigned int wanted = step->len;
	int unread;

	if (act->self->nonblocking || (step->flags & MSG_DONTWAIT))
		return false;
	if (step->call == STEP_RECVMMSG || (act->self->peek_offset && (step->flags & MSG_PEEK)))
		return true;
	if (!act->stage->tcp)
		return poll(&ready, 1, 0) != 1 || !(ready.revents & POLLIN);
	if (act->stage->ending && poll(&ready, 1, 0) == 1 && (ready.revents & POLLRDHUP))
		return false;
	if (!(step->flags & MSG_WAITALL))
		wanted = MIN(wanted, (unsigned int)act->self->lowat);
	return ioctl(act->fd, FIONREAD, &unread) || (unsigned int)unread < MAX(wanted, 1);
}

static void data_prepare(const struct step *step, struct inbox *in)
{
	static const socklen_t name_lens[] = { 0, 7, 16, 28, 128, 128, 128, 128 };
	static const size_t control_lens[] = { 0, 20, CONTROL_SIZE, CONTROL_SIZE };
	bool batch = step->call == STEP_RECVMMSG;

	memset(in->bytes, UNTOUCHED, step->len + SEQUENCE_PARTS * GAP);
	data_cut(step, in->bytes, step->len, GAP, in->iov);
	for (unsigned int i = 0; i < (batch ? step->parts : 1); i++) {
		memset(&in->names[i], UNTOUCHED, sizeof(in->names[i]));
		memset(in->controls[i], 0, CONTROL_SIZE);
		in->batch[i].msg_len = 0;
		in->batch[i].msg_hdr = (struct msghdr) {
			.msg_name = step->salt % 5 ? &in->names[i] : NULL,
			.msg_namelen = name_lens[step->salt >> 8 & 7],
			.msg_iov = &in->iov[i],
			.msg_iovlen = batch ? 1 : step->parts,
			.msg_control = step->salt % 7 ? in->controls[i] : NULL,
			.msg_controllen = control_lens[step->salt >> 12 & 3],
			.msg_flags = MSG_EOR,
		};
	}
}

static long data_receive(const struct act *act, struct inbox *in, int flags)
{
	struct msghdr *msg = &in->batch[0].msg_hdr;
	const struct step *step = act->step;
	size_t len = step->len;
	int fd = act->fd;

	errno = 0;
	switch (step->call) {
	case STEP_READ:
		return flags ? recv(fd, in->bytes, len, flags) :
			       STEP_INVOKE(step, read, fd, in->bytes, len);
	case STEP_READV:
		return flags ? recvmsg(fd, msg, flags) :
			       STEP_INVOKE(step, readv, fd, in->iov, step->parts);
	case STEP_RECV:
		return recv(fd, in->bytes, len, flags);
	case STEP_RECVFROM:
		return STEP_INVOKE(step, recvfrom, fd, in->bytes, len, flags,
				   (struct sockaddr *)msg->msg_name, &msg->msg_namelen);
	case STEP_RECVMSG:
		return STEP_INVOKE(step, recvmsg, fd, msg, flags);
	default:
		return STEP_INVOKE(step, recvmmsg, fd, in->batch, step->parts, flags, NULL);
	}
}

/* Nothing more will come, so let the call wait for the shortest timeout there is. */
static void data_receive_patiently(const struct act *act, struct inbox *in)
{
	struct timeval saved, tick = { .tv_usec = 1 };
	socklen_t len = sizeof(saved);

	getsockopt(act->fd, SOL_SOCKET, SO_RCVTIMEO, &saved, &len);
	setsockopt(act->fd, SOL_SOCKET, SO_RCVTIMEO, &tick, len);
	act_return(act, data_receive(act, in, act->step->flags));
	setsockopt(act->fd, SOL_SOCKET, SO_RCVTIMEO, &saved, len);
}

/* Two runs differ in the time of day alone. */
static void data_blank_times(struct msghdr *msg)
{
	for (struct cmsghdr *c = CMSG_FIRSTHDR(msg); c && c->cmsg_len; c = CMSG_NXTHDR(msg, c))
		if (c->cmsg_level == SOL_SOCKET &&
		    (c->cmsg_type == SCM_TIMESTAMP || c->cmsg_type == SCM_TIMESTAMPNS))
			memset(CMSG_DATA(c), 0, c->cmsg_len - CMSG_LEN(0));
}

static void data_record(struct step_result *result, struct inbox *in, int i)
{
	struct msghdr *msg = &in->batch[i].msg_hdr;

	if (msg->msg_control)
		data_blank_times(msg);
	result->flags = result->flags * 31 + msg->msg_flags;
	result->value = result->value * 31 + (msg->msg_controllen << 16 | msg->msg_namelen);
	result->bytes = sequence_hash(result->bytes, &in->batch[i].msg_len, sizeof(unsigned int));
	result->address = sequence_hash(result->address, &in->names[i], sizeof(in->names[i]));
	result->control = sequence_hash(result->control, in->controls[i], CONTROL_SIZE);
}

void act_receive(const struct act *act)
{
	const struct step *step = act->step;
	struct step_result *result = act->result;
	bool blocks = data_may_block(act), batch = step->call == STEP_RECVMMSG;
	static struct inbox in;
	long taken;

	data_prepare(step, &in);
	if (blocks && step->patient)
		data_receive_patiently(act, &in);
	else
		act_return(act, data_receive(act, &in, step->flags | (blocks ? MSG_DONTWAIT : 0)));

	result->bytes = sequence_hash(0, in.bytes, step->len + SEQUENCE_PARTS * GAP);
	taken = batch ? 0 : result->ret;
	for (int i = 0; i < (batch ? result->ret : 1); i++) {
		data_record(result, &in, i);
		taken += in.batch[i].msg_len;
	}
	if (taken > 0 && !(step->flags & (MSG_PEEK | MSG_OOB | MSG_ERRQUEUE)))
		act->peer->consumed += taken;
}
