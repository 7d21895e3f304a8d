// SPDX-License-Identifier: GPL-2.0
/* The device as uapi/splitstack.h describes it: a bad request gets an errno and changes nothing. */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/observe.h"

#define RING		(1U << 17)
#define READ_WRITE	(PROT_READ | PROT_WRITE)

#define RESIZED(request, size) (((request) & ~IOCSIZE_MASK) | (size) << IOCSIZE_SHIFT)

#define EXPECT_ERRNO(error, call) do {				\
	int seen_ = (long)(call) == -1 ? errno : 0;		\
								\
	EXPECT_EQ(error, seen_);				\
} while (0)

/* Issues the request of that @name, with a structure of the given fields. */
#define LAYOUT(...)	REQUEST(LAYOUT, splitstack_layout, __VA_ARGS__)
#define MIGRATE(...)	REQUEST(MIGRATE, splitstack_migrate, __VA_ARGS__)
#define RETURN(...)	REQUEST(RETURN, splitstack_return, __VA_ARGS__)
#define QUERY(...)	REQUEST(QUERY, splitstack_query, __VA_ARGS__)
#define REQUEST(name, type, ...) \
	ioctl(self->device, SPLITSTACK_IOC_##name, &(struct type) { __VA_ARGS__ })

/* fd[0] is migrated into the first slot. The second is free, and fd[1] is in the kernel. */
FIXTURE(device) {
	struct network net;
	struct splitstack_layout layout;
	struct splitstack_control *control;
	struct splitstack_stats before;
	__u64 slot[2];
	int device;
	int fd[2];
};

static void *map_slot(const struct _test_data_device *self, const struct splitstack_layout *layout)
{
	return mmap(NULL, layout->length, READ_WRITE, MAP_SHARED, self->device,
		    layout->mmap_offset);
}

FIXTURE_SETUP(device)
{
	network_create(&self->net, LINK_LOOPBACK);
	pair_create(&self->net, AF_INET, SOCK_STREAM, self->fd);
	self->device = open(SPLITSTACK_DEVICE, O_RDWR);
	self->layout = (struct splitstack_layout) { .tx_size = RING, .rx_size = RING };
	ASSERT_EQ(0, ioctl(self->device, SPLITSTACK_IOC_LAYOUT, &self->layout));
	for (int i = 0; i < 2; i++) {
		self->slot[i] = (uintptr_t)map_slot(self, &self->layout);
		ASSERT_NE((uintptr_t)MAP_FAILED, self->slot[i]);
	}
	self->control = (void *)(uintptr_t)(self->slot[0] + self->layout.control_offset);
	ASSERT_EQ(0, MIGRATE(.fd = self->fd[0], .slot = self->slot[0]));
	self->before = observe_stats(&self->net, 0);
}

FIXTURE_TEARDOWN(device)
{
	network_destroy(&self->net);
}

static void expect_bytes(struct __test_metadata *_metadata, int fd, uint64_t offset, long len)
{
	char data[len];

	ASSERT_EQ(len, syscall(SYS_recvfrom, fd, data, len, MSG_WAITALL, NULL, NULL));
	EXPECT_TRUE(checked_match(data, len, offset));
}

/* Sends the start of the checked stream through the ring. */
static void ring_send(struct __test_metadata *_metadata, struct _test_data_device *self, size_t len)
{
	memcpy((void *)(uintptr_t)(self->slot[0] + self->layout.tx_offset), checked_bytes(0), len);
	__atomic_add_fetch(&self->control->tx.produced, len, __ATOMIC_SEQ_CST);
	ASSERT_EQ(0, syscall(SYS_sendto, self->fd[0], NULL, 0, MSG_SPLITSTACK, NULL, 0));
}

static void expect_no_change(struct __test_metadata *_metadata, struct _test_data_device *self)
{
	struct splitstack_stats now = observe_stats(&self->net, 0);

	EXPECT_EQ(0, memcmp(&now, &self->before, sizeof(now)));
	EXPECT_TRUE(socket_info(self->fd[0]).migrated);
	EXPECT_EQ(0U, socket_info(self->fd[1]).migrations);
	ring_send(_metadata, self, 100);
	expect_bytes(_metadata, self->fd[1], 0, 100);
	EXPECT_EQ(0, MIGRATE(.fd = self->fd[1], .slot = self->slot[1]));
}

TEST_F(device, unknown_request)
{
	char argument[256] = { 0 };

	EXPECT_ERRNO(ENOTTY, ioctl(self->device, _IO(SPLITSTACK_IOC_TYPE, 0xff), argument));
	EXPECT_ERRNO(ENOTTY, ioctl(self->device, SPLITSTACK_IOC_RETURN ^ IOC_INOUT, argument));
	EXPECT_ERRNO(ENOTTY, ioctl(self->device, SPLITSTACK_IOC_QUERY ^ 0x100, argument));
	expect_no_change(_metadata, self);
}

TEST_F(device, bad_pointer)
{
	struct splitstack_migrate *request = mmap(NULL, sizeof(*request), READ_WRITE,
						  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	EXPECT_ERRNO(EFAULT, ioctl(self->device, SPLITSTACK_IOC_LAYOUT, NULL));
	EXPECT_ERRNO(EFAULT, ioctl(self->device, SPLITSTACK_IOC_MIGRATE, NULL));
	EXPECT_ERRNO(EFAULT, ioctl(self->device, SPLITSTACK_IOC_RETURN, NULL));
	EXPECT_ERRNO(EFAULT, ioctl(self->device, SPLITSTACK_IOC_QUERY, NULL));
	EXPECT_ERRNO(EFAULT, ioctl(self->device, SPLITSTACK_IOC_STATS, NULL));
	/* A good request, but with nowhere to put the reply. */
	*request = (struct splitstack_migrate) { .fd = self->fd[1], .slot = self->slot[1] };
	ASSERT_EQ(0, mprotect(request, sizeof(*request), PROT_READ));
	EXPECT_ERRNO(EFAULT, ioctl(self->device, SPLITSTACK_IOC_MIGRATE, request));
	expect_no_change(_metadata, self);
}

static int call_by_socket(int fd, const void *handle, unsigned int request, void *argument)
{
	struct splitstack_call call = { (uintptr_t)handle, (uintptr_t)argument, request, 0 };

	return getsockopt(fd, SOL_IP, SPLITSTACK_SO_CALL, &call, &(socklen_t) { sizeof(call) });
}

/* fd[0] has the traps, and fd[1] reaches the module through netfilter. */
TEST_F(device, call_needs_a_handle)
{
	void *handle = mmap(NULL, 1, PROT_NONE, MAP_SHARED, self->device, SPLITSTACK_HANDLE_OFFSET);
	struct splitstack_query query = { .fd = self->fd[0] };

	for (int end = 0; end < 2; end++) {
		int fd = self->fd[end];

		EXPECT_EQ(0, call_by_socket(fd, handle, SPLITSTACK_IOC_QUERY, &query));
		EXPECT_EQ(1U, query.migrated);
		EXPECT_ERRNO(ENOTTY, call_by_socket(fd, handle, 0, &query));
		EXPECT_ERRNO(EFAULT, call_by_socket(fd, handle, SPLITSTACK_IOC_QUERY, NULL));
		EXPECT_ERRNO(ENODEV, call_by_socket(fd, NULL, SPLITSTACK_IOC_QUERY, &query));
		EXPECT_ERRNO(ENODEV, call_by_socket(fd, &query, SPLITSTACK_IOC_QUERY, &query));
		EXPECT_ERRNO(EINVAL, getsockopt(fd, SOL_IP, SPLITSTACK_SO_CALL, &query,
						&(socklen_t) { 8 }));
	}
	expect_no_change(_metadata, self);
}

TEST_F(device, emptied_slot_takes_no_session_and_does_not_fault)
{
	struct splitstack_layout layout = {
		.tx_size = RING, .rx_size = RING, .flags = SPLITSTACK_LAYOUT_OPTIONAL,
	};
	const struct splitstack_control *control;
	char *slot;

	ASSERT_EQ(0, ioctl(self->device, SPLITSTACK_IOC_LAYOUT, &layout));
	slot = map_slot(self, &layout);
	control = (void *)(slot + layout.control_offset);
	ASSERT_EQ(0, MIGRATE(.fd = self->fd[1], .slot = (uintptr_t)slot));
	ASSERT_EQ(0, RETURN(.fd = self->fd[1]));
	ASSERT_TRUE(EVENTUALLY(control->busy == SPLITSTACK_SLOT_EMPTIED));
	EXPECT_ERRNO(EBUSY, MIGRATE(.fd = self->fd[1], .slot = (uintptr_t)slot));
	memset(slot + layout.tx_offset, 0xff, layout.length - layout.tx_offset);
	EXPECT_EQ(SPLITSTACK_REASON_RETURNED, control->reason);
}

TEST_F(device, bad_descriptor)
{
	const struct { int fd, error; } cases[] = {
		{ -1, EBADF },
		{ 999, EBADF },
		{ self->device, ENOTSOCK },
		{ socket(AF_UNIX, SOCK_STREAM, 0), EPROTONOSUPPORT },
		{ socket(AF_INET, SOCK_RAW, IPPROTO_TCP), EPROTONOSUPPORT },
		{ socket(AF_INET6, SOCK_RAW, IPPROTO_UDP), EPROTONOSUPPORT },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_ERRNO(cases[i].error, MIGRATE(.fd = cases[i].fd, .slot = self->slot[1]));
		EXPECT_ERRNO(cases[i].error, RETURN(.fd = cases[i].fd));
		EXPECT_ERRNO(cases[i].error, QUERY(.fd = cases[i].fd));
	}
	expect_no_change(_metadata, self);
}

TEST_F(device, bad_ring_size)
{
	const __u32 sizes[] = { 0, SPLITSTACK_RING_MIN / 2, RING + 1, SPLITSTACK_RING_MAX * 2 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		EXPECT_ERRNO(EINVAL, LAYOUT(.tx_size = sizes[i], .rx_size = RING));
		EXPECT_ERRNO(EINVAL, LAYOUT(.tx_size = RING, .rx_size = sizes[i]));
	}
	EXPECT_EQ(0, LAYOUT(.tx_size = getpagesize(), .rx_size = SPLITSTACK_RING_MAX));
	expect_no_change(_metadata, self);
}

TEST_F(device, bad_field)
{
	__u64 slot = self->slot[1];
	int fd = self->fd[1];

	EXPECT_ERRNO(EINVAL, LAYOUT(.tx_size = RING, .rx_size = RING, .flags = 1U << 31));
	EXPECT_ERRNO(EINVAL, LAYOUT(.tx_size = RING, .rx_size = RING, .reserved = 1));
	EXPECT_ERRNO(EINVAL, MIGRATE(.fd = fd, .slot = slot, .flags = 1U << 31));
	EXPECT_ERRNO(EINVAL, MIGRATE(.fd = fd, .slot = slot, .spin_us = SPLITSTACK_SPIN_MAX + 1));
	EXPECT_ERRNO(ESTALE, MIGRATE(.fd = fd, .slot = slot, .cookie = -1ULL));
	EXPECT_ERRNO(EINVAL, RETURN(.fd = self->fd[0], .flags = 1U << 31));
	EXPECT_ERRNO(EINVAL, QUERY(.fd = fd, .flags = 1U << 31));
	EXPECT_ERRNO(EINVAL, QUERY(.fd = fd, .reserved = 1));
	expect_no_change(_metadata, self);
}

TEST_F(device, bad_slot)
{
	const __u64 wrong[] = { 0, -1ULL, (uintptr_t)self, self->slot[1] + getpagesize() };

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		EXPECT_ERRNO(EINVAL, MIGRATE(.fd = self->fd[1], .slot = wrong[i]));
	EXPECT_ERRNO(EBUSY, MIGRATE(.fd = self->fd[1], .slot = self->slot[0]));
	EXPECT_ERRNO(EBUSY, MIGRATE(.fd = self->fd[0], .slot = self->slot[0]));
	expect_no_change(_metadata, self);
}

TEST_F(device, bad_mapping)
{
	size_t length = self->layout.length, page = getpagesize();
	void *slot = (void *)(uintptr_t)self->slot[0];
	off_t offset = self->layout.mmap_offset;
	int device = self->device;

	EXPECT_ERRNO(EINVAL, mmap(NULL, length - page, READ_WRITE, MAP_SHARED, device, offset));
	EXPECT_ERRNO(EINVAL, mmap(NULL, length + page, READ_WRITE, MAP_SHARED, device, offset));
	EXPECT_ERRNO(EINVAL, mmap(NULL, length, READ_WRITE, MAP_PRIVATE, device, offset));
	EXPECT_ERRNO(EINVAL, mmap(NULL, length, READ_WRITE, MAP_SHARED, device, 0));
	EXPECT_ERRNO(EINVAL, mmap(NULL, length, READ_WRITE, MAP_SHARED, device, offset | 1L << 40));
	EXPECT_ERRNO(EINVAL, munmap(slot, page));
	EXPECT_ERRNO(EFAULT, mremap(slot, length, length + page, MREMAP_MAYMOVE));
	expect_no_change(_metadata, self);
}

TEST_F(device, shorter_structure)
{
	struct splitstack_migrate request = { .fd = self->fd[1], .slot = self->slot[1] };
	__u64 counters[2] = { 0, 77 };

	/* No release has had a shorter request than this one. */
	EXPECT_ERRNO(EINVAL, ioctl(self->device, RESIZED(SPLITSTACK_IOC_MIGRATE, 16), &request));
	EXPECT_ERRNO(EINVAL, ioctl(self->device, RESIZED(SPLITSTACK_IOC_RETURN, 0), &request));
	EXPECT_EQ(0, ioctl(self->device, RESIZED(SPLITSTACK_IOC_STATS, 8), counters));
	EXPECT_EQ(1U, counters[0]);
	EXPECT_EQ(77U, counters[1]);
	expect_no_change(_metadata, self);
}

TEST_F(device, longer_structure)
{
	struct {
		struct splitstack_migrate known;
		__u64 unknown;
	} request = { { .fd = self->fd[1], .slot = self->slot[1] }, 1 };
	struct {
		struct splitstack_stats known;
		__u64 unknown;
	} stats = { .unknown = 1 };
	unsigned long migrate = RESIZED(SPLITSTACK_IOC_MIGRATE, sizeof(request));

	EXPECT_ERRNO(E2BIG, ioctl(self->device, migrate, &request));
	EXPECT_EQ(0, ioctl(self->device, RESIZED(SPLITSTACK_IOC_STATS, sizeof(stats)), &stats));
	EXPECT_EQ(1U, stats.known.sessions);
	EXPECT_EQ(0U, stats.unknown);
	request.unknown = 0;
	EXPECT_EQ(0, ioctl(self->device, migrate, &request));
	EXPECT_TRUE(socket_info(self->fd[1]).migrated);
}

TEST_F(device, refusal_gives_its_reason)
{
	struct splitstack_layout small = { .tx_size = RING / 2, .rx_size = RING };
	struct splitstack_migrate request = { .slot = self->slot[1] };

	request.fd = socket(AF_INET, SOCK_STREAM, 0);
	EXPECT_ERRNO(EAGAIN, ioctl(self->device, SPLITSTACK_IOC_MIGRATE, &request));
	EXPECT_EQ((__u32)SPLITSTACK_REASON_STATE, request.reason);

	ASSERT_EQ(0, ioctl(self->device, SPLITSTACK_IOC_LAYOUT, &small));
	request.fd = self->fd[0];
	request.slot = (uintptr_t)map_slot(self, &small);
	EXPECT_ERRNO(EAGAIN, ioctl(self->device, SPLITSTACK_IOC_MIGRATE, &request));
	EXPECT_EQ((__u32)SPLITSTACK_REASON_RING, request.reason);

	self->before.refusals += 2;
	self->before.refused[SPLITSTACK_REASON_STATE]++;
	self->before.refused[SPLITSTACK_REASON_RING]++;
	expect_no_change(_metadata, self);
}

TEST_F(device, return_frees_the_slot_for_a_new_generation)
{
	__u64 word = self->control->rx.consumed;

	EXPECT_EQ(0, RETURN(.fd = self->fd[1]));
	EXPECT_TRUE(self->control->busy);
	EXPECT_EQ(0, RETURN(.fd = self->fd[0]));
	EXPECT_FALSE(self->control->busy);
	EXPECT_EQ((__u32)SPLITSTACK_REASON_RETURNED, self->control->reason);
	EXPECT_EQ(word | SPLITSTACK_GONE, self->control->rx.consumed);
	EXPECT_EQ(0, MIGRATE(.fd = self->fd[1], .slot = self->slot[0]));
	EXPECT_NE(word, self->control->rx.consumed);
	EXPECT_FALSE(self->control->rx.consumed & SPLITSTACK_GONE);
}

TEST_F(device, unmapping_loses_nothing)
{
	ASSERT_EQ(100, write(self->fd[1], checked_bytes(0), 100));
	ASSERT_EQ(POLLIN, observe_events(self->fd[0], POLLIN, OBSERVE_PATIENCE_MS));
	ASSERT_EQ(0, munmap((void *)(uintptr_t)self->slot[0], self->layout.length));
	close(self->device);
	expect_bytes(_metadata, self->fd[0], 0, 100);
}

/* The move is ignored: each stream goes on from where it really was. */
static void expect_corrupt(struct __test_metadata *_metadata, struct _test_data_device *self,
			   __u64 *word, int32_t move)
{
	ring_send(_metadata, self, 100);
	ASSERT_EQ(100, write(self->fd[1], checked_bytes(0), 100));
	ASSERT_TRUE(EVENTUALLY(observe_queue(self->fd[0], SIOCINQ) == 100));
	*word = (*word & ~(__u64)UINT32_MAX) | (__u32)(*word + move);
	EXPECT_FALSE(socket_info(self->fd[0]).migrated);
	EXPECT_EQ((__u32)SPLITSTACK_REASON_CORRUPT, self->control->reason);
	expect_bytes(_metadata, self->fd[0], 0, 100);
	ASSERT_EQ(100, write(self->fd[0], checked_bytes(100), 100));
	expect_bytes(_metadata, self->fd[1], 0, 200);
}

TEST_F(device, produced_moves_backwards)
{
	expect_corrupt(_metadata, self, &self->control->tx.produced, -1);
}

TEST_F(device, produced_leaves_the_ring)
{
	expect_corrupt(_metadata, self, &self->control->tx.produced, RING + 1);
}

TEST_F(device, consumed_moves_backwards)
{
	expect_corrupt(_metadata, self, &self->control->rx.consumed, -1);
}

TEST_F(device, consumed_passes_produced)
{
	expect_corrupt(_metadata, self, &self->control->rx.consumed, 101);
}

TEST_F(device, the_modules_fields_are_not_read_back)
{
	struct splitstack_control *control = self->control;

	control->tx.acked = RING / 2;
	control->tx.sent = RING / 2;
	control->tx.mss = 0;
	control->rx.produced = RING / 2;
	control->busy = 0;
	EXPECT_EQ(0, observe_events(self->fd[0], POLLIN, 0));
	EXPECT_ERRNO(EBUSY, MIGRATE(.fd = self->fd[1], .slot = self->slot[0]));
	expect_no_change(_metadata, self);
}

TEST_HARNESS_MAIN
