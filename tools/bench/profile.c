// SPDX-License-Identifier: MIT
/*
 * The breakdown: sample the kernel's call chain, and charge each sample to the innermost function
 * on it that is known to belong to a layer. Helpers, such as locks and allocators, are thus
 * charged to the layer that called them.
 */
#include <fnmatch.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench.h"
#include "tools/util.h"

#define RING_SIZE (4 << 20)

/*
 * One clock would fall into step with a loop, whatever its period, because the time that a sample
 * takes depends on where it is taken. Together these tick at intervals as good as random.
 */
static const uint64_t periods_ns[] = { 401987, 463219, 524287, 590209, 655373, 718813, 786433 };

/* The shell's extended wildcards. The last that matches wins. */
static const struct {
	enum layer layer;
	const char *pattern;
} boundaries[] = {
	{ LAYER_ENTRY, "@(__x64_sys_*|__arm64_sys_*|ss_trap_*)" },
	{ LAYER_ENTRY, "@(_copy_*_iter|skb_copy_@(bits|datagram_iter)|csum_and_copy_*|ss_ring_*)" },
	{ LAYER_TRANSPORT, "?(__|ss_)@(tcp|udp)*" },
	{ LAYER_IP, "@(?(__)ip?(6|v4|v6)_*|inet6_csk_xmit|ss_dst_*|ss_egress*)" },
	{ LAYER_IP, "@(__dev_*_xmit|veth_*|__netif_*|net_rx_action|?(__)do_softirq*)" },
	{ LAYER_FILTER, "@(nf_hook_slow*|sk_filter_trim_cap|ss_filter*|ss_ingress*)" },
	{ LAYER_FILTER, "@(__inet?(6)_lookup_established|?(__)udp*lookup*|ss_lookup*|ss_flow_*)" },
	{ LAYER_WAKE_UP, "@(__wake_up*|try_to_wake_up|?(__)schedule?(_timeout))" },
	{ LAYER_WAKE_UP, "@(sock_def_readable|sk_wait_data|__skb_wait_for_more_packets|ss_wait*)" },
};

/* Work below one of these is receiving, even if it happens within the other end's send. */
static const char receive_functions[] = "@(*_sys_recv*|?(__)do_softirq*|__netif_receive_skb*)";

struct symbol {
	uint64_t address;
	char *name;		/* NULL once the next two are known */
	enum layer layer;	/* LAYER_COUNT for none */
	bool receives;
};

/* PERF_SAMPLE_TID and PERF_SAMPLE_CALLCHAIN */
struct sample {
	struct perf_event_header header;
	pid_t pid, tid;
	uint64_t depth;
	uint64_t chain[UINT16_MAX / sizeof(uint64_t)];
};

static struct symbol *symbols;
static size_t symbol_count;
static struct perf_event_mmap_page *ring;
static int leader = -1;

static int symbol_compare(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static void symbols_load(void)
{
	FILE *file = fopen("/proc/kallsyms", "re"), *table;
	char line[1024], *rest, *bytes;
	size_t size;

	table = open_memstream(&bytes, &size);
	if (!file || !table)
		die("cannot read /proc/kallsyms: %m");
	while (fgets(line, sizeof(line), file)) {
		struct symbol symbol = { .address = strtoull(line, &rest, 16) };

		if (!symbol.address || (rest[1] != 't' && rest[1] != 'T'))
			continue;
		/* The compiler's suffixes start with a dot. */
		symbol.name = xcalloc(strlen(rest), 1);
		memcpy(symbol.name, rest + 3, strcspn(rest + 3, ".\t\n"));
		symbol_count += fwrite(&symbol, sizeof(symbol), 1, table);
	}
	fclose(file);
	if (fclose(table) || !symbol_count)
		die("--breakdown needs the addresses in /proc/kallsyms; see kernel.kptr_restrict");
	symbols = (struct symbol *)bytes;
	qsort(symbols, symbol_count, sizeof(*symbols), symbol_compare);
}

static void symbol_classify(struct symbol *symbol)
{
	symbol->layer = LAYER_COUNT;
	for (size_t i = 0; i < ARRAY_SIZE(boundaries); i++)
		if (!fnmatch(boundaries[i].pattern, symbol->name, FNM_EXTMATCH))
			symbol->layer = boundaries[i].layer;
	symbol->receives = !fnmatch(receive_functions, symbol->name, FNM_EXTMATCH);
	free(symbol->name);
	symbol->name = NULL;
}

static const struct symbol *symbol_find(uint64_t address)
{
	size_t low = 0, high = symbol_count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (symbols[middle].address <= address)
			low = middle;
		else
			high = middle;
	}
	if (symbols[low].name)
		symbol_classify(&symbols[low]);
	return &symbols[low];
}

static void profile_add(struct bench_profile *profile, const struct sample *sample)
{
	enum direction direction = DIRECTION_SEND;
	enum layer layer = LAYER_COUNT;

	for (uint64_t i = 0; i < sample->depth; i++) {
		const struct symbol *symbol;

		if (sample->chain[i] >= (uint64_t)PERF_CONTEXT_MAX)
			continue;
		symbol = symbol_find(sample->chain[i]);
		if (layer == LAYER_COUNT)
			layer = symbol->layer;
		if (symbol->receives)
			direction = DIRECTION_RECEIVE;
	}
	if (layer == LAYER_COUNT)
		profile->user++;
	else
		profile->layers[direction][layer]++;
	profile->total++;
}

/* An event that followed the workers would add to the cost of each switch between them. */
static int profile_open(uint64_t period_ns)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_ns,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN,
		.exclude_callchain_user = 1,
		.disabled = leader < 0,
	};
	long event = syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(), leader,
			     PERF_FLAG_FD_CLOEXEC);

	if (event < 0)
		die("cannot sample the CPU for --breakdown, which takes root: %m");
	return (int)event;
}

void bench_profile_init(void)
{
	leader = profile_open(periods_ns[0]);
	ring = mmap(NULL, getpagesize() + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, leader, 0);
	if (ring == MAP_FAILED)
		die("cannot map the samples' ring: %m");
	for (size_t i = 1; i < ARRAY_SIZE(periods_ns); i++)
		if (ioctl(profile_open(periods_ns[i]), PERF_EVENT_IOC_SET_OUTPUT, leader))
			die("cannot share the samples' ring: %m");
	symbols_load();
}

static void profile_control(unsigned long request)
{
	if (ioctl(leader, request, 0))
		die("cannot start or stop sampling: %m");
}

void bench_profile_start(void)
{
	profile_control(PERF_EVENT_IOC_ENABLE);
}

static void profile_peek(void *to, size_t length)
{
	const char *data = (const char *)ring + ring->data_offset;
	size_t offset = ring->data_tail % RING_SIZE;
	size_t first = length < RING_SIZE - offset ? length : RING_SIZE - offset;

	memcpy(mempcpy(to, data + offset, first), data, length - first);
}

/* The kernel does not touch the ring of a stopped event, so no barrier is needed. */
void bench_profile_stop(struct bench_profile *profile, pid_t client, pid_t server)
{
	static struct sample sample;

	profile_control(PERF_EVENT_IOC_DISABLE);
	for (; ring->data_tail < ring->data_head; ring->data_tail += sample.header.size) {
		profile_peek(&sample, sizeof(sample.header));
		profile_peek(&sample, sample.header.size);
		if (sample.header.type == PERF_RECORD_SAMPLE && sample.pid &&
		    (sample.pid == client || sample.pid == server))
			profile_add(profile, &sample);
	}
}
