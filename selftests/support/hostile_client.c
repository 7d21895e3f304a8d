// SPDX-License-Identifier: GPL-2.0
/*
 * Any call here may fail, and any access to a slot may fault; the client gives up
 * only if it gets what is the administrator's. Data calls go through syscall(),
 * which the library does not carry.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hostile_call.h"
#include "hostile_client.h"
#include "uapi/splitstack.h"

#define THREADS		3
#define SLOTS		12
#define EPOLLS		2
#define PAGE		4096
#define RING_ORDERS	6		/* rings have 4 KiB to 128 KiB */
#define SLOT_SPACE	(1 << 20)
#define BUFFER_SIZE	(64 << 10)
#define DATAGRAM_MAX	1400		/* a fragment would have no ports to audit */
#define INTERRUPT_US	10000
#define JOIN_ATTEMPTS	20
#define JOIN_PAUSE_US	1000
#define HANDOVER_CALLS	300		/* enough for a shortcut under an attachment */
#define MOVE_RARITY	200
#define FAULT_DEPTH	8

#define COUNT(array)	(sizeof(array) / sizeof((array)[0]))
#define ONE_OF(...)	({ const long all[] = { __VA_ARGS__ }; all[below(COUNT(all))]; })

static struct hostile_progress *progress;
static int sockets[HOSTILE_SOCKETS], epolls[EPOLLS], device;
static struct hostile_socket named[HOSTILE_SOCKETS];
static atomic_bool is_limited;
static bool is_tcp[HOSTILE_SOCKETS], is_local[HOSTILE_SOCKETS];
/* Each slot has its own place here, so a late access cannot hit anything else. */
static char *arena;
static void *handle;
static pthread_barrier_t started;
/* The threads race on these, which only adds to the disorder. */
static struct splitstack_layout layouts[SLOTS];
static atomic_int slot_of[HOSTILE_SOCKETS], view_of[HOSTILE_SOCKETS];
static atomic_bool has_joined[HOSTILE_SOCKETS];

static __thread unsigned short random_state[3];
static __thread sigjmp_buf next_action;
static __thread char buffer[BUFFER_SIZE];

/* What an action works on: a socket, and the slot that it was last given. */
struct target {
	int index;
	int fd;
	struct splitstack_control *control;
	struct splitstack_layout layout;
};

static void seed_thread(unsigned int seed, unsigned int thread)
{
	random_state[0] = thread;
	random_state[1] = seed;
	random_state[2] = seed >> 16;
}

static uint32_t below(uint32_t limit)
{
	return (uint64_t)(uint32_t)jrand48(random_state) * limit >> 32;
}

/* Small numbers are as likely as large ones. */
static uint32_t any_size(uint32_t limit)
{
	return below((limit >> below(17)) + 1);
}

static uint32_t odd_number(void)
{
	return ONE_OF(0, 1, -1, INT32_MAX, INT32_MIN, 1L << below(32), any_size(1 << 18),
		      -(long)any_size(1 << 18), below(UINT32_MAX));
}

static char *slot_address(int slot)
{
	return arena + slot * SLOT_SPACE;
}

static void *reserve(void *address, size_t len)
{
	return mmap(address, len, PROT_NONE,
		    MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
}

static void map_slot(int slot)
{
	struct splitstack_layout layout = {
		.tx_size = PAGE << below(RING_ORDERS),
		.rx_size = PAGE << below(RING_ORDERS),
		.flags = ONE_OF(0, SPLITSTACK_LAYOUT_OPTIONAL),
	};

	ioctl(device, SPLITSTACK_IOC_LAYOUT, &layout);
	reserve(slot_address(slot), SLOT_SPACE);
	if (mmap(slot_address(slot), layout.length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		 device, layout.mmap_offset) != MAP_FAILED)
		layouts[slot] = layout;
}

static void replace_slot(const struct target *t)
{
	map_slot(below(2) ? slot_of[t->index] : (int)below(SLOTS));
}

static void abuse_mapping(const struct target *t)
{
	size_t offset = ONE_OF(0, 0, PAGE * any_size(64));
	size_t len = ONE_OF(t->layout.length, PAGE * any_size(64));
	char *at = (char *)t->control + offset;

	switch (below(6)) {
	case 0:
		munmap(at, len);
		break;
	case 1:
		mprotect(at, len, ONE_OF(PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE));
		break;
	case 2:
		madvise(at, len, ONE_OF(MADV_DONTNEED, MADV_DOFORK, MADV_REMOVE, MADV_PAGEOUT,
					MADV_POPULATE_WRITE));
		break;
	case 3:
		mremap(at, ONE_OF(len, len, 0), ONE_OF(len, len + PAGE, PAGE),
		       MREMAP_MAYMOVE | MREMAP_FIXED | ONE_OF(0, 0, MREMAP_DONTUNMAP),
		       slot_address(below(SLOTS)));
		break;
	case 4:
		remap_file_pages(at, len, 0, any_size(1024), 0);
		break;
	default:
		mmap(at, len, ONE_OF(PROT_READ, PROT_WRITE),
		     MAP_FIXED | ONE_OF(MAP_SHARED, MAP_PRIVATE), device,
		     ONE_OF(t->layout.mmap_offset, (long)PAGE * odd_number()));
	}
}

/* Each of the @count flags, one time in @rarity. */
static int some_of(const int *flags, size_t count, uint32_t rarity)
{
	int chosen = 0;

	for (size_t i = 0; i < count; i++)
		chosen |= below(rarity) ? 0 : flags[i];
	return chosen;
}

/* An ioctl, made on the device or through a socket: often the one that it is about. */
static int ask(const struct target *t, unsigned long cmd, void *argument)
{
	struct splitstack_call call = {
		.handle = (uintptr_t)(below(8) ? handle : slot_address(below(SLOTS))),
		.argument = (uintptr_t)argument,
		.request = cmd,
		.flags = below(32) ? 0 : odd_number(),
	};
	socklen_t len = below(32) ? sizeof(call) : any_size(sizeof(call));

	/* An attachment leaves a session alone for good once its program has moved it. */
	if (progress->is_attached && below(MOVE_RARITY) &&
	    (cmd == SPLITSTACK_IOC_MIGRATE || cmd == SPLITSTACK_IOC_RETURN))
		return -1;
	if (below(3))
		return ioctl(device, cmd, argument);
	return syscall(SYS_getsockopt, below(2) ? t->fd : sockets[below(HOSTILE_SOCKETS)], SOL_IP,
		       SPLITSTACK_SO_CALL, &call, &len);
}

static void migrate_as(const struct target *t, bool serve)
{
	static const int flags[] = {
		SPLITSTACK_MIGRATE_INDIRECT, SPLITSTACK_MIGRATE_ACK_NOW,
		SPLITSTACK_MIGRATE_ACK_LATE, SPLITSTACK_MIGRATE_OUTBOARD,
		SPLITSTACK_MIGRATE_CAPTURE,
	};
	int slot = below(SLOTS);
	struct splitstack_migrate request = {
		.fd = t->fd,
		.flags = ONE_OF(0, SPLITSTACK_MIGRATE_QUEUED) | some_of(flags, COUNT(flags), 8) |
			 (below(4) ? SPLITSTACK_MIGRATE_SHORTCUT : 0),
		.outboard_cpu = below(4) ? below(2) : odd_number(),
		.slot = (uintptr_t)slot_address(slot),
		.spin_us = any_size(1000),
	};

	if (serve) {
		request.flags |= SPLITSTACK_MIGRATE_SERVE;
		request.slot = below(3) ? request.slot : 0;
	}
	if (!ask(t, SPLITSTACK_IOC_MIGRATE, &request) && request.slot)
		slot_of[t->index] = slot;
}

static void migrate(const struct target *t)
{
	migrate_as(t, false);
}

static void migrate_served(const struct target *t)
{
	migrate_as(t, true);
}

static void random_ioctl(const struct target *t)
{
	unsigned long cmd = ONE_OF(SPLITSTACK_IOC_LAYOUT, SPLITSTACK_IOC_MIGRATE,
				   SPLITSTACK_IOC_RETURN, SPLITSTACK_IOC_QUERY,
				   SPLITSTACK_IOC_STATS, SPLITSTACK_IOC_LIST,
				   SPLITSTACK_IOC_RECALL, SPLITSTACK_IOC_HOST,
				   SPLITSTACK_IOC_TALLY, SPLITSTACK_IOC_ENROL,
				   SPLITSTACK_IOC_SPIN, SPLITSTACK_IOC_ATTACH,
				   SPLITSTACK_IOC_RING, SPLITSTACK_IOC_ARM,
				   SPLITSTACK_IOC_JOIN, SPLITSTACK_IOC_WATCH, SPLITSTACK_IOC_MAP,
				   SPLITSTACK_IOC_ATTACHMENT_ADD, SPLITSTACK_IOC_ATTACHMENT_NEXT,
				   SPLITSTACK_IOC_ATTACHMENT_REMOVE, SPLITSTACK_IOC_TRIAL);
	struct splitstack_migrate *request = memset(buffer, 0, _IOC_SIZEMASK);

	request->fd = t->fd;
	request->slot = (uintptr_t)slot_address(below(SLOTS));
	for (int i = below(3); i; i--)
		((uint32_t *)buffer)[below(20)] = odd_number();
	if (!below(3))
		cmd ^= 1UL << ONE_OF(below(_IOC_NRBITS), _IOC_SIZESHIFT + below(16));
	ask(t, cmd, (void *)ONE_OF((long)buffer, (long)buffer, (long)buffer, (long)t->control, 0));
}

static struct splitstack_choice any_choice(const struct target *t)
{
	struct splitstack_query query = { .fd = t->fd };

	ioctl(device, SPLITSTACK_IOC_QUERY, &query);
	/* Cookies count up, so a small one may well be somebody else's. */
	return (struct splitstack_choice) {
		.cookie = ONE_OF(0, query.cookie, query.cookie, any_size(1 << 13)),
		.pid = ONE_OF(0, 0, getpid(), getppid()),
		.flags = below(4) ? SPLITSTACK_CHOOSE_EVERYWHERE : 0,
	};
}

static void list_sessions(const struct target *t)
{
	struct splitstack_list list = {
		.choice = any_choice(t),
		.sessions = ONE_OF((long)buffer, (long)buffer, (long)t->control, 0),
		.size = sizeof(struct splitstack_session) + 8 * any_size(PAGE / 8),
		.capacity = any_size(BUFFER_SIZE / PAGE),
	};

	if (ioctl(device, SPLITSTACK_IOC_LIST, &list) || list.sessions != (uintptr_t)buffer)
		return;
	for (uint32_t i = 0; i < list.count; i++)
		if (((struct splitstack_session *)(buffer + i * list.size))->uid != HOSTILE_USER)
			errx(1, "the client has listed another user's session");
}

static void recall_sessions(const struct target *t)
{
	struct splitstack_recall recall = {
		.choice = any_choice(t),
		.flags = progress->may_end ? ONE_OF(0, SPLITSTACK_RECALL_KEEP) : 0,
	};

	ask(t, SPLITSTACK_IOC_RECALL, &recall);
}

static void switch_host(const struct target *t __attribute__((unused)))
{
	struct splitstack_host host = { .flags = below(4) };
	bool change = host.flags;

	if (!ioctl(device, SPLITSTACK_IOC_HOST, &host) && (change || !host.enabled))
		errx(1, "the client has switched the module");
}

static int attach_self(unsigned long cmd)
{
	struct splitstack_attachment request = {
		.target = SPLITSTACK_TARGET_PROCESS,
		.pid = getpid(),
		.flags = SPLITSTACK_ATTACHMENT_EAGER | SPLITSTACK_MIGRATE_SHORTCUT,
	};

	return ioctl(device, cmd, &request);
}

static void attach(const struct target *t __attribute__((unused)))
{
	attach_self(below(4) ? SPLITSTACK_IOC_ATTACHMENT_ADD : SPLITSTACK_IOC_ATTACHMENT_REMOVE);
}

/* The trial turns the client's sessions off for an instant, and ends with its file. */
static void try_self(const struct target *t __attribute__((unused)))
{
	struct splitstack_trial trial = { .target = SPLITSTACK_TARGET_PROCESS, .pid = getpid() };
	int file = open("/dev/splitstack", O_RDWR | O_CLOEXEC);

	for (int i = below(3); i >= 0; i--) {
		trial.flags = ONE_OF(0, SPLITSTACK_TRIAL_OFF);
		ioctl(file, SPLITSTACK_IOC_TRIAL, &trial);
	}
	close(file);
}

static void enrol(const struct target *t)
{
	struct splitstack_enrol request = { .fd = t->fd };
	struct splitstack_tally tally = { 0 };

	ioctl(device, SPLITSTACK_IOC_TALLY, &tally);
	request.key = below(4) ? tally.key : odd_number();
	request.reason = ONE_OF(0, 0, SPLITSTACK_REASON_LIMIT, odd_number());
	ask(t, SPLITSTACK_IOC_ENROL, &request);
}

static int any_descriptor(void)
{
	return ONE_OF(sockets[below(HOSTILE_SOCKETS)], sockets[below(HOSTILE_SOCKETS)],
		      epolls[below(EPOLLS)], device, -1);
}

static void spin(const struct target *t)
{
	struct pollfd entries[4];
	struct splitstack_spin request = {
		.fds = ONE_OF((long)entries, (long)entries, (long)t->control, 0),
		.count = below(COUNT(entries) + 1),
		.spin_us = any_size(1000),
	};

	for (size_t i = 0; i < COUNT(entries); i++)
		entries[i] = (struct pollfd) { any_descriptor(), ONE_OF(POLLIN, odd_number()), 0 };
	ioctl(device, SPLITSTACK_IOC_SPIN, &request);
}

/* A journal, a batch or a handle takes a slot's place, and so meets the same abuse. */
static void *map_page(off_t offset)
{
	char *place = slot_address(below(SLOTS));

	if (below(4)) {
		reserve(place, SLOT_SPACE);
		mmap(place, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, device, offset);
	}
	return place;
}

static void map_by_call(const struct target *t)
{
	struct splitstack_map map = {
		.offset = ONE_OF(t->layout.mmap_offset, SPLITSTACK_HANDLE_OFFSET,
				 SPLITSTACK_JOURNAL_OFFSET, odd_number()),
		.length = ONE_OF(t->layout.length, PAGE, odd_number()),
	};

	if (!ask(t, SPLITSTACK_IOC_MAP, &map))
		munmap((void *)(uintptr_t)map.address, map.length);
	if (!below(4))
		map_page(SPLITSTACK_HANDLE_OFFSET);
}

/* Bells count up, so one near our own may well be somebody else's. */
static void choose_bells(const struct target *t, uint32_t bells[SPLITSTACK_BATCH_BELLS])
{
	uint32_t own = t->control->tx.bell;

	for (uint32_t i = 0; i < SPLITSTACK_BATCH_BELLS; i++)
		bells[i] = below(2) ? own : below(4) ? own - 8 + below(16) : odd_number();
}

static void ring_bells(const struct target *t)
{
	uint32_t bells[SPLITSTACK_BATCH_BELLS];
	struct splitstack_ring request = { (uintptr_t)bells, any_size(COUNT(bells) + 1), 0 };

	choose_bells(t, bells);
	ioctl(device, SPLITSTACK_IOC_RING, &request);
}

static void arm_batch(const struct target *t)
{
	static struct splitstack_batch *latest;
	struct splitstack_batch *batch = latest;

	if (!batch || !below(4))
		batch = map_page(SPLITSTACK_BATCH_OFFSET);
	latest = batch;
	choose_bells(t, batch->bells);
	batch->count = ONE_OF(1, any_size(SPLITSTACK_BATCH_BELLS), odd_number());
	ioctl(device, SPLITSTACK_IOC_ARM, &(struct splitstack_arm){ .batch = (uintptr_t)batch });
	batch->serial += below(2);
}

static void map_journal(const struct target *t __attribute__((unused)))
{
	struct splitstack_attach request = {
		.journal = (uintptr_t)map_page(SPLITSTACK_JOURNAL_OFFSET),
	};

	request.fd = below(4) ? epolls[below(EPOLLS)] : any_descriptor();
	ioctl(device, SPLITSTACK_IOC_ATTACH, &request);
}

static void use_epoll(const struct target *t __attribute__((unused)))
{
	struct epoll_event event = { .events = EPOLLIN | ONE_OF(0, EPOLLET, odd_number()) };
	int epoll = epolls[below(EPOLLS)], fresh;

	syscall(SYS_epoll_ctl, epoll, ONE_OF(EPOLL_CTL_ADD, EPOLL_CTL_ADD, below(4)),
		any_descriptor(), &event);
	syscall(SYS_epoll_pwait, epoll, &event, 1, 0, NULL, 0);
	if (below(16))
		return;
	fresh = syscall(SYS_epoll_create1, 0);
	dup2(fresh, epoll);
	close(fresh);
}

static int any_flags(void)
{
	static const int flags[] = {
		MSG_SPLITSTACK_REST, MSG_SPLITSTACK_ACK, MSG_MORE, MSG_PEEK, MSG_WAITALL, MSG_TRUNC,
		MSG_EOR, MSG_CONFIRM, MSG_ERRQUEUE, MSG_SPLITSTACK_DATAGRAMS,
	};

	return (below(8) ? MSG_SPLITSTACK : 0) | (below(16) ? MSG_DONTWAIT : 0) |
	       some_of(flags, COUNT(flags), 6);
}

static void *any_buffer(const struct target *t)
{
	return below(8) ? buffer : (void *)ONE_OF(0, (long)t->control);
}

static void call_send(const struct target *t)
{
	bool tcp = is_tcp[t->index];

	syscall(SYS_sendto, t->fd, any_buffer(t), any_size(tcp ? BUFFER_SIZE : DATAGRAM_MAX),
		any_flags() & ~(tcp ? 0 : MSG_MORE), NULL, 0);
}

static void send_vector(const struct target *t)
{
	struct iovec parts[4];
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = below(COUNT(parts) + 1) };

	for (size_t i = 0; i < COUNT(parts); i++)
		parts[i] = (struct iovec) { any_buffer(t), any_size(DATAGRAM_MAX / COUNT(parts)) };
	syscall(SYS_sendmsg, t->fd, &message, (any_flags() & ~MSG_MORE) | MSG_SPLITSTACK_DATAGRAMS);
}

static void call_receive(const struct target *t)
{
	syscall(SYS_recvfrom, t->fd, any_buffer(t), any_size(BUFFER_SIZE), any_flags(), NULL, NULL);
}

static void ring_doorbell(const struct target *t)
{
	syscall(SYS_sendto, t->fd, NULL, 0, any_flags() | MSG_SPLITSTACK, NULL, 0);
}

/* As the library would, though heedless of the send buffer's limit. */
static void commit(__u64 *word, uint32_t bound)
{
	__u64 old = __atomic_load_n(word, __ATOMIC_ACQUIRE);
	uint32_t most = bound - (uint32_t)old, to = old + (below(2) ? most : any_size(most));

	if (!(old & SPLITSTACK_GONE))
		__sync_bool_compare_and_swap(word, old, old >> 32 << 32 | to);
}

static void produce(const struct target *t)
{
	commit(&t->control->tx.produced, t->control->tx.acked + (t->layout.tx_size >> below(8)));
	if (below(4))
		ring_doorbell(t);
}

static void consume(const struct target *t)
{
	commit(&t->control->rx.consumed, t->control->rx.produced);
	if (below(2))
		ring_doorbell(t);
}

static void borrow(const struct target *t)
{
	uint32_t from = t->control->rx.consumed - ONE_OF(0, any_size(1 << 18), odd_number());
	uint64_t count = ONE_OF(0, 1, odd_number());

	t->control->rx.loans = count << SPLITSTACK_LOANS_SHIFT | from;
	t->control->tx.lent = !below(4);
	consume(t);
}

static void use_shortcut(const struct target *t)
{
	const struct splitstack_control *peer = (void *)slot_address(view_of[t->index]);

	if (below(2))
		commit(&t->control->tx.produced, peer->rx.taken + (t->layout.tx_size >> below(8)));
	else if (t->control->rx.taken)
		commit(&t->control->rx.taken, peer->tx.produced);
	if (below(2))
		ring_doorbell(t);
}

/* Keeps packets going until the peer has heard them and agreed. */
static bool await_view(const struct target *t, struct splitstack_join *request)
{
	for (int i = 0; ioctl(device, SPLITSTACK_IOC_JOIN, request); i++) {
		if (i == JOIN_ATTEMPTS ||
		    (errno != EINPROGRESS && request->pairing != SPLITSTACK_PAIRING_PEER))
			return false;
		commit(&t->control->tx.produced, t->control->tx.acked + 1);
		syscall(SYS_sendto, t->fd, NULL, 0, MSG_SPLITSTACK, NULL, 0);
		usleep(JOIN_PAUSE_US);
	}
	return true;
}

/* The view moves into a slot's place, and so meets the same abuse. */
static void join(const struct target *t)
{
	int view = (slot_of[t->index] + 1 + below(SLOTS - 1)) % SLOTS;
	struct splitstack_join request = { .fd = t->fd };

	if (!is_local[t->index] || !await_view(t, &request) || request.length > SLOT_SPACE)
		return;
	mremap((void *)(uintptr_t)request.address, request.length, request.length,
	       MREMAP_MAYMOVE | MREMAP_FIXED, slot_address(view));
	view_of[t->index] = view;
	has_joined[t->index] = true;
	for (int i = below(JOIN_ATTEMPTS); i; i--) {
		use_shortcut(t);
		usleep(JOIN_PAUSE_US);
	}
}

static void watch(const struct target *t)
{
	struct splitstack_word words[3];
	struct splitstack_watch request = {
		.words = ONE_OF((long)words, (long)words, (long)t->control, 0),
		.count = below(8) ? below(COUNT(words) + 1) : odd_number(),
		.spin_us = any_size(1000),
	};

	for (size_t i = 0; i < COUNT(words); i++)
		words[i] = (struct splitstack_word) {
			.address = ONE_OF((long)slot_address(below(SLOTS)), (long)buffer,
					  odd_number(), -PAGE),
		};
	ioctl(device, SPLITSTACK_IOC_WATCH, &request);
}

static void spoil_commit_word(const struct target *t)
{
	__u64 *words[] = {
		&t->control->tx.produced, &t->control->rx.consumed, &t->control->rx.taken,
	};
	__u64 *word = words[below(COUNT(words))];

	*word = ONE_OF(*word + (int32_t)odd_number(), *word ^ SPLITSTACK_GONE, odd_number());
}

static void spoil_control(const struct target *t)
{
	for (int i = any_size(64); i >= 0; i--)
		((uint32_t *)t->control)[below(sizeof(*t->control) / 4)] = odd_number();
}

/* The next record of a UDP ring is where the module reads what it wrote. */
static void spoil_rings(const struct target *t)
{
	uint32_t next = t->control->rx.consumed & (t->layout.rx_size - 1) & ~3U;
	uint32_t *record = (void *)t->control + t->layout.rx_offset + next;
	uint32_t *rings = (void *)t->control + PAGE;

	record[any_size(sizeof(struct splitstack_datagram) / 4)] = odd_number();
	for (int i = any_size(1024); i; i--)
		rings[below(t->layout.length - PAGE) / 4] = odd_number();
}

static void set_option(const struct target *t)
{
	static const int options[][2] = {
		{ SOL_SOCKET, SO_SNDBUF }, { SOL_SOCKET, SO_RCVBUF }, { SOL_SOCKET, SO_RCVLOWAT },
		{ SOL_SOCKET, SO_TIMESTAMP }, { SOL_SOCKET, SO_KEEPALIVE }, { SOL_IP, IP_TOS },
		{ SOL_IP, IP_PKTINFO }, { SOL_IPV6, IPV6_RECVPKTINFO }, { SOL_TCP, TCP_NODELAY },
		{ SOL_TCP, TCP_CORK }, { SOL_TCP, TCP_QUICKACK }, { SOL_TCP, TCP_NOTSENT_LOWAT },
		{ SOL_TCP, TCP_WINDOW_CLAMP }, { SOL_TCP, TCP_MAXSEG }, { SOL_UDP, UDP_GRO },
		{ SOL_SOCKET, SO_TIMESTAMPNS }, { SOL_SOCKET, SO_RXQ_OVFL },
	};
	const int *option = options[below(COUNT(options))];
	int value = odd_number();

	setsockopt(t->fd, option[0], option[1], &value, sizeof(value));
	/* Left set, many of them would keep the session in the kernel for good. */
	if (below(8)) {
		call_receive(t);
		setsockopt(t->fd, option[0], option[1], &(int){ 0 }, sizeof(int));
	}
}

static void look(const struct target *t)
{
	poll(&(struct pollfd){ .fd = t->fd, .events = POLLIN | POLLOUT }, 1, 0);
	ioctl(t->fd, ONE_OF(SIOCINQ, SIOCOUTQ, SIOCOUTQNSD, SIOCATMARK), buffer);
}

static void close_alias(const struct target *t)
{
	close(dup(t->fd));
}

static void end_socket(const struct target *t)
{
	if (!progress->may_end)
		return;
	switch (below(8)) {
	case 0:
		_exit(0);
	case 1 ... 2:
		syscall(SYS_connect, t->fd, &(struct sockaddr){ .sa_family = AF_UNSPEC },
			sizeof(struct sockaddr));
		break;
	case 3 ... 4:
		shutdown(t->fd, below(3));
		break;
	default:
		dup2(device, t->fd);
	}
}

static void any_call(const struct target *t)
{
	const struct hostile_call *call = &hostile_calls[below(hostile_call_count)];
	unsigned int barred = HOSTILE_HOOKED | (progress->may_end ? 0 : HOSTILE_LASTS) |
			      (progress->is_audited[t->index] ? HOSTILE_SENDS : 0);

	if (!(call->traits & barred))
		hostile_call_make(call, &named[t->index]);
}

static void meet_limit(const struct target *t)
{
	struct splitstack_query query = { .fd = t->fd };

	if (is_limited && progress->limit == HOSTILE_FAULTS)
		hostile_fault_arm(1 + below(FAULT_DEPTH));
	if (!ioctl(device, SPLITSTACK_IOC_QUERY, &query) && query.migrations &&
	    accept(t->fd, NULL, NULL) < 0 && errno == hostile_limit_error(progress->limit))
		progress->refused |= 1U << progress->limit;
}

static void act(void);

static void fork_and_act(const struct target *t __attribute__((unused)))
{
	static bool is_child;
	pid_t child = is_child ? -1 : fork();

	if (child > 0)
		while (waitpid(child, NULL, 0) < 0)
			;
	if (child)
		return;
	is_child = true;
	ualarm(INTERRUPT_US, INTERRUPT_US);
	for (int i = below(40); i; i--)
		act();
	_exit(0);
}

/* Most actions are fair, so that there is traffic for the others to upset. */
static const struct {
	void (*run)(const struct target *t);
	unsigned int weight;
} actions[] = {
	{ migrate, 200 }, { produce, 150 }, { consume, 100 }, { look, 60 }, { ring_doorbell, 40 },
	{ call_send, 60 }, { call_receive, 80 }, { random_ioctl, 60 }, { spoil_rings, 60 },
	{ spoil_commit_word, 25 }, { spoil_control, 20 }, { replace_slot, 35 },
	{ abuse_mapping, 15 }, { set_option, 20 }, { close_alias, 10 }, { end_socket, 40 },
	{ list_sessions, 15 }, { recall_sessions, 10 }, { switch_host, 5 }, { enrol, 15 },
	{ try_self, 3 },
	{ spin, 15 }, { map_journal, 6 }, { use_epoll, 20 }, { send_vector, 20 }, { borrow, 25 },
	{ ring_bells, 20 }, { arm_batch, 20 }, { fork_and_act, 2 }, { join, 150 },
	{ use_shortcut, 100 }, { watch, 10 }, { any_call, 100 }, { meet_limit, 30 },
	{ map_by_call, 8 }, { migrate_served, 60 }, { attach, 6 },
};

static size_t choose_action(void)
{
	unsigned int total = 0;
	size_t chosen = 0;

	for (size_t i = 0; i < COUNT(actions); i++) {
		total += actions[i].weight;
		if (below(total) < actions[i].weight)
			chosen = i;
	}
	return chosen;
}

static void perform(void (*run)(const struct target *t), int index)
{
	int slot = slot_of[index];
	struct target t = { index, sockets[index], (void *)slot_address(slot), layouts[slot] };

	if (!sigsetjmp(next_action, 0))
		run(&t);
}

static void act(void)
{
	int index = below(HOSTILE_SOCKETS);

	perform(actions[choose_action()].run, index);
	progress->actions++;
}

/* Once the threads run, a shortcut seldom has the time to form. */
static void pair_in_peace(int index)
{
	for (int i = 0; i < JOIN_ATTEMPTS && !has_joined[index]; i++) {
		struct splitstack_query query = { .fd = sockets[index] };

		ioctl(device, SPLITSTACK_IOC_QUERY, &query);
		if (!query.migrated || i % 4 == 3) {
			close(dup(sockets[index]));
			syscall(SYS_recvfrom, sockets[index], buffer, BUFFER_SIZE, MSG_DONTWAIT,
				0, 0);
			perform(migrate, index);
		}
		perform(join, index);
	}
}

static void hand_over_in_peace(int index)
{
	for (int i = 0; i < HANDOVER_CALLS; i++) {
		syscall(SYS_sendto, sockets[index], buffer, 1, MSG_DONTWAIT, 0, 0);
		syscall(SYS_recvfrom, sockets[index], buffer, BUFFER_SIZE, MSG_DONTWAIT, 0, 0);
		if (!(i % JOIN_ATTEMPTS))
			usleep(JOIN_PAUSE_US);
	}
}

static void *act_for_ever(void *seed)
{
	/* A later thread's stack could land in a hole that this one made in the arena. */
	bool is_chosen = pthread_barrier_wait(&started) == PTHREAD_BARRIER_SERIAL_THREAD;

	seed_thread((uintptr_t)seed, 1);
	if (is_chosen) {
		hostile_limit_enter(progress->limit);
		is_limited = true;
	}
	for (;;)
		act();
	return NULL;
}

static void on_signal(int number, siginfo_t *info, void *context __attribute__((unused)))
{
	if (number == SIGALRM)
		return;
	/* A signal for whose details the kernel found no memory comes without its address. */
	if (progress->limit == HOSTILE_FAULTS && info->si_code == SI_USER)
		siglongjmp(next_action, 1);
	if ((size_t)((char *)info->si_addr - arena) >= SLOTS * SLOT_SPACE)
		errx(1, "the client got signal %d, code %d, for %p, under limit %d", number,
		     info->si_code, info->si_addr, progress->limit);
	siglongjmp(next_action, 1);
}

static void keep_sockets(const int fd[HOSTILE_SOCKETS])
{
	int first = 0;

	for (int i = 0; i < HOSTILE_SOCKETS; i++) {
		socklen_t len = sizeof(int);
		struct sockaddr_in6 own, peer;
		int type = 0;

		getsockopt(fd[i], SOL_SOCKET, SO_TYPE, &type, &len);
		is_tcp[i] = type == SOCK_STREAM;
		/* Over loopback, the two addresses differ in their ports alone. */
		len = sizeof(own);
		getsockname(fd[i], &own, &len);
		getpeername(fd[i], &peer, &len);
		sockets[i] = fcntl(fd[i], F_DUPFD, 100);
		named[i] = (struct hostile_socket) { sockets[i], peer, len };
		peer.sin6_port = own.sin6_port;
		is_local[i] = !memcmp(&own, &peer, len);
		first = first ?: sockets[i];
	}
	close_range(STDERR_FILENO + 1, first - 1, 0);
}

static void prepare(const int fd[HOSTILE_SOCKETS])
{
	struct sigaction action = {
		.sa_sigaction = on_signal,
		.sa_flags = SA_SIGINFO | SA_NODEFER,
	};

	keep_sockets(fd);
	device = open(SPLITSTACK_DEVICE, O_RDWR);
	handle = mmap(NULL, PAGE, PROT_NONE, MAP_SHARED, device, SPLITSTACK_HANDLE_OFFSET);
	arena = reserve(NULL, SLOTS * SLOT_SPACE);
	for (int i = 0; i < EPOLLS; i++)
		epolls[i] = syscall(SYS_epoll_create1, 0);
	hostile_call_prepare();
	/* Only a process that is dumpable owns its files in /proc. */
	if (handle == MAP_FAILED || arena == MAP_FAILED || setuid(HOSTILE_USER) ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL) || prctl(PR_SET_DUMPABLE, 1))
		err(1, "set up the client");
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGBUS, &action, NULL);
	sigaction(SIGALRM, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	for (int i = 0; i < SLOTS; i++)
		map_slot(i);
}

/* Ends the calls that block. */
static _Noreturn void interrupt_for_ever(pthread_t threads[THREADS])
{
	for (;;) {
		usleep(INTERRUPT_US);
		for (int i = 0; i < THREADS; i++)
			pthread_kill(threads[i], SIGALRM);
	}
}

pid_t hostile_start(const int fd[HOSTILE_SOCKETS], unsigned int seed,
		    struct hostile_progress *shared)
{
	pthread_t threads[THREADS];
	pid_t child = fork();

	if (child < 0)
		err(1, "fork");
	if (child)
		return child;
	progress = shared;
	seed_thread(seed, 0);
	prepare(fd);
	if (progress->is_attached && attach_self(SPLITSTACK_IOC_ATTACHMENT_ADD))
		err(1, "attach the client");
	for (int i = 0; i < HOSTILE_SOCKETS; i++)
		if (is_local[i])
			(progress->is_attached ? hand_over_in_peace : pair_in_peace)(i);
	pthread_barrier_init(&started, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, act_for_ever,
				   (void *)(uintptr_t)below(UINT32_MAX)))
			errx(1, "pthread_create");
	interrupt_for_ever(threads);
}
