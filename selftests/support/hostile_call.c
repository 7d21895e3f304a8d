// SPDX-License-Identifier: GPL-2.0
/* The library carries no data call that is made through syscall(), so these reach the traps. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <poll.h>
#include <stdint.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "hostile_call.h"
#include "uapi/splitstack.h"

#define LEN		100
#define PAGE		4096
#define LAST_BYTE	INT64_MAX	/* which the module locks */

static char data[PAGE];
static int pipe_ends[2], file, epoll;

static long close_result(long fd)
{
	return fd < 0 ? fd : syscall(SYS_close, fd);
}

static long call_accept(const struct hostile_socket *s, const int *arg __attribute__((unused)))
{
	return close_result(accept(s->fd, NULL, NULL));
}

/* With no room for the address, the call fails when the child is complete. */
static long call_accept4(const struct hostile_socket *s, const int *arg)
{
	socklen_t len = sizeof(struct sockaddr_in6);

	return close_result(syscall(SYS_accept4, s->fd, data, arg[0] ? &len : NULL, SOCK_CLOEXEC));
}

static long call_with_number(const struct hostile_socket *s, const int *arg)
{
	return syscall(arg[0], s->fd, arg[1]);
}

static long call_bind(const struct hostile_socket *s, const int *arg __attribute__((unused)))
{
	struct sockaddr_in6 any = { .sin6_family = s->peer.sin6_family };

	return syscall(SYS_bind, s->fd, &any, sizeof(any));
}

static long call_disconnect(const struct hostile_socket *s, const int *arg __attribute__((unused)))
{
	struct sockaddr none = { .sa_family = AF_UNSPEC };

	return syscall(SYS_connect, s->fd, &none, sizeof(none));
}

static long call_connect(const struct hostile_socket *s, const int *arg)
{
	if (arg[0])
		call_disconnect(s, arg);
	return syscall(SYS_connect, s->fd, &s->peer, s->peer_len) && errno != EINPROGRESS ? -1 : 0;
}

static long call_get_name(const struct hostile_socket *s, const int *arg)
{
	return syscall(arg[0], s->fd, data, &(socklen_t){ sizeof(struct sockaddr_in6) });
}

/* These take the call's number, its flags and its length. */
static long call_buffer(const struct hostile_socket *s, const int *arg)
{
	return syscall(arg[0], s->fd, data, arg[2], arg[1], NULL, 0);
}

static long call_bad_buffer(const struct hostile_socket *s, const int *arg)
{
	return syscall(arg[0], s->fd, NULL, arg[2], arg[1], NULL, 0);
}

static long call_vector(const struct hostile_socket *s, const int *arg)
{
	struct iovec parts[] = { { data, arg[2] }, { data, arg[2] } };

	return syscall(arg[0], s->fd, parts, 2);
}

static long call_message(const struct hostile_socket *s, const int *arg)
{
	struct iovec part = { data, arg[2] };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	struct mmsghdr messages[] = { { .msg_hdr = message }, { .msg_hdr = message } };

	if (arg[0] == SYS_sendmmsg || arg[0] == SYS_recvmmsg)
		return syscall(arg[0], s->fd, messages, 2, arg[1], NULL);
	return syscall(arg[0], s->fd, &message, arg[1]);
}

static long call_send_to(const struct hostile_socket *s, const int *arg)
{
	return syscall(SYS_sendto, s->fd, data, LEN, arg[0], &s->peer, s->peer_len);
}

static long call_library(const struct hostile_socket *s, const int *arg)
{
	return arg[0] ? send(s->fd, data, LEN, 0) : recv(s->fd, data, LEN, 0);
}

static long call_splice(const struct hostile_socket *s, const int *arg)
{
	long ret;

	while (syscall(SYS_read, pipe_ends[0], data, sizeof(data)) > 0)
		;
	if (!arg[0])
		return splice(s->fd, NULL, pipe_ends[1], NULL, LEN, SPLICE_F_NONBLOCK);
	ret = syscall(SYS_write, pipe_ends[1], data, LEN);
	return ret < 0 ? ret : splice(pipe_ends[0], NULL, s->fd, NULL, LEN, SPLICE_F_NONBLOCK);
}

/* Asking for more than the file has makes the kernel tell the socket of its end. */
static long call_sendfile(const struct hostile_socket *s, const int *arg)
{
	return sendfile(s->fd, file, &(off_t){ 0 }, arg[0]);
}

static long call_map(const struct hostile_socket *s, const int *arg __attribute__((unused)))
{
	void *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, s->fd, 0);
	struct tcp_zerocopy_receive request = { .address = (uintptr_t)page, .length = PAGE };

	if (page == MAP_FAILED)
		return -1;
	syscall(SYS_getsockopt, s->fd, SOL_TCP, TCP_ZEROCOPY_RECEIVE, &request,
		&(socklen_t){ sizeof(request) });
	return munmap(page, PAGE);
}

static long call_poll(const struct hostile_socket *s, const int *arg __attribute__((unused)))
{
	return syscall(SYS_ppoll, &(struct pollfd){ s->fd, POLLIN | POLLOUT | POLLPRI, 0 }, 1,
		       &(struct timespec){}, NULL, 0);
}

static long call_epoll(const struct hostile_socket *s, const int *arg __attribute__((unused)))
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLOUT | EPOLLRDHUP };

	if (syscall(SYS_epoll_ctl, epoll, EPOLL_CTL_ADD, s->fd, &event))
		return -1;
	syscall(SYS_epoll_pwait, epoll, &event, 1, 0, NULL, 0);
	return syscall(SYS_epoll_ctl, epoll, EPOLL_CTL_DEL, s->fd, NULL);
}

static long call_ioctl(const struct hostile_socket *s, const int *arg)
{
	int value[8] = { arg[1] };

	return syscall(SYS_ioctl, s->fd, (unsigned long)arg[0], value);
}

static long call_set(const struct hostile_socket *s, const int *arg)
{
	return syscall(SYS_setsockopt, s->fd, arg[0], arg[1], &arg[2], sizeof(int));
}

static long call_set_linger(const struct hostile_socket *s, const int *arg __attribute__((unused)))
{
	struct linger none = { .l_onoff = 1 };

	return syscall(SYS_setsockopt, s->fd, SOL_SOCKET, SO_LINGER, &none, sizeof(none));
}

static long call_set_tls(const struct hostile_socket *s, const int *arg __attribute__((unused)))
{
	return syscall(SYS_setsockopt, s->fd, SOL_TCP, TCP_ULP, "tls", 3);
}

static long call_get(const struct hostile_socket *s, const int *arg)
{
	char value[512] = { 0 };

	return syscall(SYS_getsockopt, s->fd, arg[0], arg[1], value, &(socklen_t){ arg[2] });
}

/* These take a level, and the first and last of its options. */
static long call_get_each(const struct hostile_socket *s, const int *arg)
{
	long ret = -1;

	for (int name = arg[1]; name <= arg[2]; name++)
		ret &= call_get(s, (int[]){ arg[0], name, 64 });
	return ret;
}

static long call_set_each(const struct hostile_socket *s, const int *arg)
{
	long ret = -1;

	for (int name = arg[1]; name <= arg[2]; name++)
		ret &= call_set(s, (int[]){ arg[0], name, 1 });
	return ret;
}

/* Takes the command, the lock's type, and whether it covers only the last byte. */
static long call_lock(const struct hostile_socket *s, const int *arg)
{
	struct flock64 lock = { .l_type = arg[1], .l_start = arg[2] ? LAST_BYTE : 0 };

	return fcntl64(s->fd, arg[0], &lock);
}

/* Cuts in two a lock that may have merged with the module's. */
static long call_split_lock(const struct hostile_socket *s, const int *arg __attribute__((unused)))
{
	struct flock64 hole = { .l_type = F_UNLCK, .l_start = 1, .l_len = 1 };

	return call_lock(s, (int[]){ F_SETLK64, F_RDLCK, 0 }) ?: fcntl64(s->fd, F_SETLK64, &hole);
}

static long call_dup(const struct hostile_socket *s, const int *arg __attribute__((unused)))
{
	return close_result(syscall(SYS_dup, s->fd));
}

static long call_close(const struct hostile_socket *s, const int *arg)
{
	if (arg[0])
		call_set_linger(s, arg);
	return syscall(SYS_dup3, file, s->fd, 0);
}

#define LASTS		HOSTILE_LASTS
#define SENDS		HOSTILE_SENDS
#define RARE		HOSTILE_RARE
#define OURS		MSG_SPLITSTACK
#define REST		(MSG_SPLITSTACK | MSG_SPLITSTACK_REST)
#define DATAGRAMS	(MSG_SPLITSTACK | MSG_SPLITSTACK_DATAGRAMS)
#define SET(level, name, value, traits)	{ #name, call_set, { level, name, value }, traits }
#define IOCTL(name, value, traits)	{ #name, call_ioctl, { name, value }, traits }

const struct hostile_call hostile_calls[] = {
	{ "accept", call_accept, { 0 }, RARE },
	{ "accept4", call_accept4, { true }, RARE },
	{ "accept4 with a bad address", call_accept4, { false }, RARE },
	{ "listen", call_with_number, { SYS_listen, 1 }, LASTS | SENDS | RARE },
	{ "bind", call_bind, { 0 }, LASTS | SENDS },
	{ "connect", call_connect, { false }, LASTS | SENDS },
	{ "disconnect", call_disconnect, { 0 }, LASTS | SENDS },
	{ "reconnect", call_connect, { true }, LASTS | SENDS },
	{ "SHUT_RD", call_with_number, { SYS_shutdown, SHUT_RD }, LASTS },
	{ "SHUT_WR", call_with_number, { SYS_shutdown, SHUT_WR }, LASTS },
	{ "SHUT_RDWR", call_with_number, { SYS_shutdown, SHUT_RDWR }, LASTS },
	{ "getsockname", call_get_name, { SYS_getsockname }, 0 },
	{ "getpeername", call_get_name, { SYS_getpeername }, 0 },

	{ "write", call_buffer, { SYS_write, 0, LEN }, 0 },
	{ "writev", call_vector, { SYS_writev, 0, LEN }, 0 },
	{ "send", call_buffer, { SYS_sendto, 0, LEN }, 0 },
	{ "send more", call_buffer, { SYS_sendto, MSG_MORE, LEN }, LASTS | SENDS },
	{ "send urgent", call_buffer, { SYS_sendto, MSG_OOB, 1 }, SENDS },
	{ "send a bad buffer", call_bad_buffer, { SYS_sendto, OURS, LEN }, RARE },
	{ "sendto", call_send_to, { 0 }, SENDS },
	{ "sendto with a fast open", call_send_to, { MSG_FASTOPEN }, LASTS | SENDS },
	{ "sendmsg", call_message, { SYS_sendmsg, 0, LEN }, 0 },
	{ "sendmmsg", call_message, { SYS_sendmmsg, 0, LEN }, 0 },
	{ "doorbell", call_buffer, { SYS_sendto, OURS | MSG_SPLITSTACK_ACK, 0 }, 0 },
	{ "wait to send", call_buffer, { SYS_sendto, OURS, LEN }, 0 },
	{ "send the rest", call_buffer, { SYS_sendto, REST, LEN }, 0 },
	{ "send datagrams", call_message, { SYS_sendmsg, DATAGRAMS, LEN }, 0 },
	{ "the library's send", call_library, { true }, HOSTILE_HOOKED },
	{ "splice to", call_splice, { true }, SENDS },
	{ "sendfile", call_sendfile, { LEN }, SENDS },
	{ "sendfile past the end", call_sendfile, { 2 * LEN }, LASTS | SENDS },

	{ "read", call_buffer, { SYS_read, 0, 1 }, 0 },
	{ "readv", call_vector, { SYS_readv, 0, 1 }, 0 },
	{ "recv", call_buffer, { SYS_recvfrom, MSG_WAITALL, LEN }, 0 },
	{ "peek", call_buffer, { SYS_recvfrom, MSG_PEEK, LEN }, 0 },
	{ "discard", call_buffer, { SYS_recvfrom, MSG_TRUNC, 1 }, 0 },
	{ "receive urgent", call_buffer, { SYS_recvfrom, MSG_OOB, 1 }, RARE },
	{ "receive an error", call_message, { SYS_recvmsg, MSG_ERRQUEUE, LEN }, RARE },
	{ "receive to a bad buffer", call_bad_buffer, { SYS_recvfrom, 0, LEN }, RARE },
	{ "recvmsg", call_message, { SYS_recvmsg, 0, 1 }, 0 },
	{ "recvmmsg", call_message, { SYS_recvmmsg, 0, 1 }, 0 },
	{ "wait to receive", call_buffer, { SYS_recvfrom, OURS, 1 }, 0 },
	{ "receive the rest", call_buffer, { SYS_recvfrom, REST, 1 }, 0 },
	{ "the library's recv", call_library, { false }, HOSTILE_HOOKED },
	{ "splice from", call_splice, { false }, 0 },
	{ "mmap", call_map, { 0 }, 0 },

	{ "poll", call_poll, { 0 }, 0 },
	{ "epoll", call_epoll, { 0 }, 0 },
	IOCTL(SIOCINQ, 0, 0),
	IOCTL(SIOCOUTQ, 0, 0),
	IOCTL(SIOCOUTQNSD, 0, 0),
	IOCTL(SIOCATMARK, 0, 0),
	IOCTL(SIOCGSTAMP_OLD, 0, LASTS | RARE),
	IOCTL(SIOCGSTAMPNS_OLD, 0, LASTS | RARE),
	IOCTL(FIOASYNC, 1, LASTS),

	{ "TCP_INFO", call_get, { SOL_TCP, TCP_INFO, 512 }, 0 },
	{ "get each socket option", call_get_each, { SOL_SOCKET, 1, 80 }, 0 },
	{ "get each IP option", call_get_each, { SOL_IP, 1, 52 }, 0 },
	{ "get each IPv6 option", call_get_each, { SOL_IPV6, 1, 63 }, 0 },
	{ "get each TCP option", call_get_each, { SOL_TCP, 1, 46 }, 0 },
	{ "get each UDP option", call_get_each, { SOL_UDP, 100, 104 }, 0 },
	{ "set each socket option", call_set_each, { SOL_SOCKET, 1, 80 }, LASTS | SENDS },
	{ "set each IP option", call_set_each, { SOL_IP, 1, 52 }, LASTS | SENDS },
	{ "set each IPv6 option", call_set_each, { SOL_IPV6, 2, 78 }, LASTS | SENDS },
	{ "set each TCP option", call_set_each, { SOL_TCP, 1, 30 }, LASTS | SENDS },
	{ "set each UDP option", call_set_each, { SOL_UDP, 100, 104 }, LASTS | SENDS },
	{ "TCP_ULP", call_set_tls, { 0 }, LASTS | RARE },
	SET(SOL_IPV6, IPV6_ADDRFORM, AF_INET, LASTS | RARE),
	SET(SOL_SOCKET, SO_PEEK_OFF, 1, LASTS),
	SET(SOL_SOCKET, SO_RCVLOWAT, 2, LASTS),
	{ "SO_RCVLOWAT of 1", call_set, { SOL_SOCKET, SO_RCVLOWAT, 1 }, 0 },
	SET(SOL_SOCKET, SO_RCVBUF, 1, LASTS),
	SET(SOL_SOCKET, SO_BINDTOIFINDEX, 1, LASTS | SENDS),
	SET(SOL_TCP, TCP_NODELAY, 1, 0),
	SET(SOL_TCP, TCP_CORK, 1, LASTS),
	SET(SOL_UDP, UDP_CORK, 1, LASTS | SENDS),

	{ "test a lock", call_lock, { F_OFD_GETLK, F_WRLCK, false }, 0 },
	{ "lock to read", call_lock, { F_SETLK64, F_RDLCK, false }, LASTS },
	{ "lock to write", call_lock, { F_SETLK64, F_WRLCK, true }, LASTS },
	{ "lock the open file", call_lock, { F_OFD_SETLK, F_RDLCK, false }, LASTS },
	{ "split a lock", call_split_lock, { 0 }, LASTS },
	{ "unlock", call_lock, { F_SETLK64, F_UNLCK, false }, 0 },
	{ "flock", call_with_number, { SYS_flock, LOCK_SH | LOCK_NB }, 0 },
	{ "dup", call_dup, { 0 }, 0 },
	{ "close", call_close, { false }, LASTS },
	{ "close with a reset", call_close, { true }, LASTS },
};

const size_t hostile_call_count = sizeof(hostile_calls) / sizeof(hostile_calls[0]);

void hostile_call_prepare(void)
{
	file = memfd_create("hostile", 0);
	epoll = syscall(SYS_epoll_create1, 0);
	if (file < 0 || epoll < 0 || pipe2(pipe_ends, O_NONBLOCK) || write(file, data, LEN) != LEN)
		err(1, "prepare the calls");
}

int hostile_call_make(const struct hostile_call *call, const struct hostile_socket *s)
{
	return call->make(s, call->arg) < 0 ? errno : 0;
}

bool hostile_call_accepts(const struct hostile_call *call)
{
	return call->make == call_accept || call->make == call_accept4;
}
