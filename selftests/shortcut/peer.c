// SPDX-License-Identifier: GPL-2.0
/* What one end of a shortcut can do to the other. End 0 misbehaves, through its mappings. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/compat.h"
#include "selftests/support/local.h"

#define SECONDS	300
#define SECRET	0x5e

FIXTURE(peer) {
	struct local l;
	struct splitstack_control *own;	/* end 0's slot */
	char *view;			/* its view of end 1's */
	size_t view_len;
};

/* The mapping with this name whose control block has committed @sent bytes since the last look. */
static char *find_mapping(const char *name, struct local *l, int end, size_t *len)
{
	struct { char *at; size_t len; __u64 word; } found[64];
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[256], *last;
	int count = 0;

	while (fgets(line, sizeof(line), maps) && count < (int)ARRAY_SIZE(found)) {
		/* The library's handle cannot be read. */
		if (!strstr(line, name) || strstr(line, " ---s ") ||
		    sscanf(line, "%p-%p", &found[count].at, &last) != 2)
			continue;
		found[count].len = last - found[count].at;
		found[count].word = ((struct splitstack_control *)found[count].at)->tx.produced;
		count++;
	}
	fclose(maps);
	local_say(l, end, 1);
	local_hear(l, !end, 1);
	for (int i = 0; i < count; i++) {
		*len = found[i].len;
		if (((struct splitstack_control *)found[i].at)->tx.produced == found[i].word + 1)
			return found[i].at;
	}
	errx(1, "no mapping of %s", name);
}

/* Leaves the process with spare slots whose rings are full of another connection's bytes. */
static void use_slots_for_secrets(const struct network *net)
{
	char secret[1024];
	int fd[2];

	memset(secret, SECRET, sizeof(secret));
	pair_create(net, AF_INET, SOCK_STREAM, fd);
	socket_keep_to_packets(fd[0]);	/* so that the secret passes through every ring */
	if (!socket_migrate(fd[0]) || !socket_migrate(fd[1]))
		errx(1, "cannot migrate");
	for (int turn = 0; turn < 100; turn++)
		if (write(fd[turn % 2], secret, sizeof(secret)) != sizeof(secret) ||
		    recv(fd[!(turn % 2)], secret, sizeof(secret), MSG_WAITALL) != sizeof(secret))
			err(1, "pass the secret");
	close(fd[0]);
	close(fd[1]);
}

static void find_mappings(struct _test_data_peer *self)
{
	size_t len;

	local_reach(&self->l, SPLITSTACK_PAIRING_PAIRED);
	self->own = (void *)find_mapping("/dev/splitstack", &self->l, 0, &len);
	self->view = find_mapping("splitstack-view", &self->l, 1, &self->view_len);
}

FIXTURE_SETUP(peer)
{
	local_build(&self->l, BY_LOOPBACK);
	use_slots_for_secrets(&self->l.net);
	local_connect(&self->l, AF_INET);
	find_mappings(self);
}

FIXTURE_TEARDOWN(peer)
{
}

static bool holds_run(const char *data, size_t len, char byte)
{
	char run[16];

	memset(run, byte, sizeof(run));
	return memmem(data, len, run, sizeof(run));
}

TEST_F_TIMEOUT(peer, sees_only_what_was_sent_to_it, SECONDS)
{
	struct splitstack_buffer draft;

	EXPECT_EQ(4096 + 2 * listing_find(self->l.fd[1]).tx_size, self->view_len);
	ASSERT_EQ(0, splitstack_reserve(self->l.fd[1], &draft, 1000));
	memset(draft.data, SECRET, draft.len);
	EXPECT_FALSE(holds_run(self->view, self->view_len, SECRET));
	ASSERT_EQ(1000, splitstack_commit(self->l.fd[1], &draft, 0, NULL, 0));
	EXPECT_TRUE(holds_run(self->view, self->view_len, SECRET));
}

TEST_F_TIMEOUT(peer, cannot_write_pin_stretch_or_bequeath_its_view, SECONDS)
{
	int memory = open("/proc/self/mem", O_RDWR), zero = open("/dev/zero", O_RDONLY), ends[2];
	struct iovec page = { self->view, 4096 };
	pid_t child;

	EXPECT_EQ(-EFAULT, outcome(read(zero, self->view, 1)));
	EXPECT_EQ(-EACCES, outcome(mprotect(self->view, 4096, PROT_READ | PROT_WRITE)));
	EXPECT_EQ(-EIO, outcome(pwrite(memory, "", 1, (off_t)self->view)));
	ASSERT_EQ(0, pipe(ends));
	EXPECT_EQ(-EFAULT, outcome(vmsplice(ends[1], &page, 1, 0)));
	EXPECT_EQ(MAP_FAILED,
		  mremap(self->view, self->view_len, 2 * self->view_len, MREMAP_MAYMOVE));
	EXPECT_EQ(-1, remap_file_pages(self->view, 4096, 0, self->view_len / 4096, 0));
	EXPECT_EQ(-1, madvise(self->view, self->view_len, MADV_DOFORK));
	child = fork();
	if (!child)
		_exit(!msync(self->view, 4096, MS_ASYNC));
	EXPECT_TRUE(exits_well(child));
	local_converse(&self->l);
}

static bool is_blank(const volatile char *data, size_t len)
{
	while (len && !data[len - 1])
		len--;
	return !len;
}

TEST_F_TIMEOUT(peer, goes_blind_with_the_recall_wherever_it_hides_its_view, SECONDS)
{
	char *place = mmap(NULL, self->view_len, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT_EQ(place, mremap(self->view, self->view_len, self->view_len,
				MREMAP_MAYMOVE | MREMAP_FIXED, place));
	ASSERT_NE(MAP_FAILED, mmap(self->view, self->view_len, PROT_READ,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	ASSERT_FALSE(is_blank(place, self->view_len));
	ASSERT_EQ(0, splitstack_return(self->l.fd[1]));
	ASSERT_TRUE(EVENTUALLY(is_blank(place, self->view_len)));
	local_reach(&self->l, SPLITSTACK_PAIRING_PAIRED);
	EXPECT_TRUE(is_blank(place, self->view_len));
}

TEST_F_TIMEOUT(peer, that_claims_more_than_its_ring_holds_is_a_reset, SECONDS)
{
	self->own->tx.produced += listing_find(self->l.fd[0]).tx_size + 1;
	EXPECT_EQ(-ECONNRESET, outcome(receive_byte(self->l.fd[1])));
}

/* Or a blocking read that follows a poll would hang. */
TEST_F_TIMEOUT(peer, that_takes_back_what_was_reported_is_a_reset, SECONDS)
{
	struct local *l = &self->l;

	for (int way = 0; way < 3; way++) {
		struct pollfd entry = { .fd = l->fd[1], .events = POLLIN };

		local_say(l, 0, 1);
		ASSERT_EQ(1, way == 0 ? poll(&entry, 1, 0) :
			     way == 1 ? syscall(SYS_poll, &entry, 1, 0) :
					observe_queue(l->fd[1], SIOCINQ));
		self->own->tx.produced--;
		EXPECT_EQ(-ECONNRESET, outcome(receive_byte(l->fd[1])));
		local_connect(l, AF_INET);
		find_mappings(self);
	}
}

TEST_F_TIMEOUT(peer, cannot_change_what_a_peek_has_seen, SECONDS)
{
	uint32_t size = listing_find(self->l.fd[0]).tx_size;
	char seen[10];

	local_say(&self->l, 0, sizeof(seen));
	ASSERT_EQ((long)sizeof(seen), recv(self->l.fd[1], seen, sizeof(seen), MSG_PEEK));
	memset((char *)self->own + 4096, SECRET, size);
	local_hear(&self->l, 1, sizeof(seen));
}

TEST_F_TIMEOUT(peer, that_reads_what_was_never_sent_is_a_reset, SECONDS)
{
	self->own->rx.taken++;
	EXPECT_EQ(-ECONNRESET, outcome(send(self->l.fd[1], "", 1, MSG_NOSIGNAL)));
}

/* Small numbers are as likely as large ones. */
static uint32_t any_size(uint64_t *random, uint32_t limit)
{
	return checked_random(random, (limit >> checked_random(random, 32)) + 1);
}

static void scribble(struct splitstack_control *control, uint64_t *random)
{
	uint32_t *words[] = {
		(uint32_t *)&control->tx.produced, (uint32_t *)&control->rx.taken,
		(uint32_t *)control + checked_random(random, sizeof(*control) / 4),
	};

	*words[checked_random(random, ARRAY_SIZE(words))] += any_size(random, INT32_MAX) - 2;
}

/* Every call of the other end returns, and a bystander's stream stays exact. */
TEST_F_TIMEOUT(peer, that_scribbles_harms_only_their_connection, SECONDS)
{
	static char data[CHECKED_RUN_MAX];
	uint64_t random = checked_seed();
	struct local *l = &self->l, bystander = *l;

	local_connect(&bystander, AF_INET);
	for (int round = 0; round < 100; round++) {
		for (int i = 0; i < 50; i++) {
			size_t len = any_size(&random, sizeof(data));

			scribble(self->own, &random);
			observe_events(l->fd[1], POLLIN | POLLOUT, 0);
			recv(l->fd[1], data, len, MSG_DONTWAIT | (i & MSG_PEEK));
			send(l->fd[1], data, len, MSG_DONTWAIT | MSG_NOSIGNAL);
		}
		local_reach(&bystander, SPLITSTACK_PAIRING_PAIRED);
		/* The library believes its own slot, and would keep it mapped or reuse it early. */
		self->own->rx.loans = 0;
		self->own->busy = 1;
		close(l->fd[0]);
		close(l->fd[1]);
		local_connect(l, AF_INET);
		find_mappings(self);
	}
}

TEST_HARNESS_MAIN
