// SPDX-License-Identifier: MIT
/* The command line of splitstack bench. */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"
#include "tools/util.h"

#define DEFAULT_PORT 7460
#define DEFAULT_COUNT 8000
#define DEFAULT_ONE_THREAD_COUNT 2000
#define COUNT_MAX 10000000

const char *const test_names[TEST_COUNT] = { "round-trip", "bulk", "send" };
const char *const protocol_names[PROTOCOL_COUNT] = { "tcp", "udp" };
const char *const mode_names[MODE_COUNT] = { "spinning", "sleeping", "one-thread" };

enum {
	OPTION_TEST = UCHAR_MAX + 1,
	OPTION_PROTOCOL,
	OPTION_SIZES,
	OPTION_MODE,
	OPTION_COUNT,
	OPTION_INSTRUCTIONS,
	OPTION_FIREWALL,
	OPTION_CONNTRACK,
	OPTION_JSON,
	OPTION_CLIENT,
	OPTION_SERVER,
	OPTION_BIND,
	OPTION_PORT,
	OPTION_IPV6,
	OPTION_STACKS,
	OPTION_PEERS,
	OPTION_BURST,
	OPTION_BREAKDOWN,
	OPTION_LOOPBACK,
	OPTION_SHORTCUT,
	OPTION_BARE,
};

/* Options as members of a set. */
#define GIVEN(option) (1U << ((option) - OPTION_TEST))

static const struct option long_options[] = {
	{ "test", required_argument, NULL, OPTION_TEST },
	{ "protocol", required_argument, NULL, OPTION_PROTOCOL },
	{ "sizes", required_argument, NULL, OPTION_SIZES },
	{ "mode", required_argument, NULL, OPTION_MODE },
	{ "count", required_argument, NULL, OPTION_COUNT },
	{ "instructions", no_argument, NULL, OPTION_INSTRUCTIONS },
	{ "firewall", no_argument, NULL, OPTION_FIREWALL },
	{ "conntrack", no_argument, NULL, OPTION_CONNTRACK },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "client", required_argument, NULL, OPTION_CLIENT },
	{ "server", no_argument, NULL, OPTION_SERVER },
	{ "bind", required_argument, NULL, OPTION_BIND },
	{ "port", required_argument, NULL, OPTION_PORT },
	{ "ipv6", no_argument, NULL, OPTION_IPV6 },
	{ "stacks", required_argument, NULL, OPTION_STACKS },
	{ "peers", no_argument, NULL, OPTION_PEERS },
	{ "burst", required_argument, NULL, OPTION_BURST },
	{ "breakdown", no_argument, NULL, OPTION_BREAKDOWN },
	{ "loopback", no_argument, NULL, OPTION_LOOPBACK },
	{ "shortcut", no_argument, NULL, OPTION_SHORTCUT },
	{ "bare", no_argument, NULL, OPTION_BARE },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static const char bench_usage[] =
	"Usage: splitstack bench [OPTION]...\n"
	"       splitstack bench --client HOST [OPTION]...\n"
	"       splitstack bench --server [--bind ADDRESS] [--port PORT] [--ipv6]\n"
	"       splitstack bench capture [OPTION]...  (see its own --help)\n"
	"Measure the library beside kernel sockets, by default between two new network\n"
	"namespaces, which takes root. They get copies of this host's firewall rules, packet\n"
	"sockets and qdisc; the report says what was copied and what was left out.\n\n"
	"  --test round-trip|bulk    only this test\n"
	"  --test send               instead, the time in each send of a steady TCP stream\n"
	"  --protocol tcp|udp        only this protocol\n"
	"  --mode spinning|sleeping  only this way of waiting\n"
	"  --sizes BYTES[,BYTES]...  of round trips (default 1, 100, 512, 1024 and a full\n"
	"                            packet; for TCP also 16384, 65536 and 262144)\n"
	"  --count N                 round trips for each figure (default 8000, or 2000 with\n"
	"                            --instructions; fewer of long messages)\n"
	"  --burst N                 send N messages in each round trip before reading any\n"
	"  --stacks NAME[,NAME]...   what to compare with the kernel: library (the default),\n"
	"                            busy-poll, io-uring, af-xdp, one-packet, batched, direct,\n"
	"                            bystander, shortcut, af-unix, memory, copying,\n"
	"                            zero-copy, outboard, sockmap, module, handover, or only\n"
	"                            kernel\n"
	"  --peers                   the stacks from library to direct in that list\n"
	"  --loopback                use the loopback device of one namespace, not veth\n"
	"  --shortcut                TCP over loopback beside shortcut, handover, af-unix,\n"
	"                            sockmap and memory\n"
	"  --breakdown               also give each layer's cost, with both ends on one CPU\n"
	"  --ipv6                    use IPv6\n"
	"  --bare                    copy nothing from this host\n"
	"  --firewall                the same, and load a small nftables filter\n"
	"  --conntrack               the same, and have it track connections\n"
	"  --instructions            one thread drives both ends; under QEMU's -icount shift=0\n"
	"                            the nanoseconds reported are guest instructions\n"
	"  --json                    print JSON instead of tables\n"
	"  --client HOST             measure against the server on HOST\n"
	"  --server                  serve clients, one at a time, until interrupted\n"
	"  --bind ADDRESS            listen only on ADDRESS\n"
	"  --port PORT               control port; data uses the next two (default 7460)\n";

static int parse_either(const char *flag, const char *text, const char *const *names)
{
	for (int i = 0; i < 2; i++)
		if (!strcmp(text, names[i]))
			return i;
	die_usage("%s must be '%s' or '%s', not '%s'", flag, names[0], names[1], text);
}

static int parse_test(const char *text)
{
	for (int test = 0; test < TEST_COUNT; test++)
		if (!strcmp(text, test_names[test]))
			return test;
	die_usage("--test must be 'round-trip', 'bulk' or 'send', not '%s'", text);
}

static void parse_sizes(struct bench_options *options, const char *text)
{
	char *list = xasprintf("%s", text), *rest = list;

	for (options->size_count = 0; rest; options->size_count++) {
		if (options->size_count == BENCH_SIZES_MAX)
			die_usage("--sizes takes %d sizes at most", BENCH_SIZES_MAX);
		options->sizes[options->size_count] =
			parse_number("each of --sizes", strsep(&rest, ","), 1, BENCH_SIZE_MAX);
	}
	free(list);
}

static void parse_stacks(struct bench_options *options, const char *text)
{
	char *list = xasprintf("%s", text), *rest = list;

	while (rest) {
		const char *name = strsep(&rest, ",");
		enum stack stack = 0;

		while (strcmp(name, bench_stacks[stack].name) != 0)
			if (++stack == STACK_COUNT)
				die_usage("--stacks: no stack '%s'; see 'splitstack bench --help'",
					  name);
		options->stacks |= MEMBER(stack);
	}
	free(list);
}

static void parse_value(struct bench_options *options, int option, const char *value)
{
	switch (option) {
	case OPTION_TEST:
		options->test = parse_test(value);
		break;
	case OPTION_PROTOCOL:
		options->protocol = parse_either("--protocol", value, protocol_names);
		break;
	case OPTION_MODE:
		options->mode = parse_either("--mode", value, mode_names);
		break;
	case OPTION_SIZES:
		parse_sizes(options, value);
		break;
	case OPTION_STACKS:
		parse_stacks(options, value);
		break;
	case OPTION_PEERS:
		options->stacks |= MEMBER(STACK_BYSTANDER) - 1;
		break;
	case OPTION_SHORTCUT:
		options->stacks |= MEMBER(STACK_SHORTCUT) | MEMBER(STACK_AF_UNIX) |
				   MEMBER(STACK_MEMORY) | MEMBER(STACK_SOCKMAP) |
				   MEMBER(STACK_HANDOVER);
		break;
	case OPTION_BURST:
		options->burst = parse_number("--burst", value, 1, BENCH_BURST_MAX);
		break;
	case OPTION_COUNT:
		options->count = parse_number("--count", value, 1, COUNT_MAX);
		break;
	case OPTION_PORT:
		options->port = parse_number("--port", value, 1, UINT16_MAX - STACK_REMOTE_COUNT);
		break;
	case OPTION_CLIENT:
		options->host = value;
		break;
	case OPTION_BIND:
		options->bind = value;
		break;
	default:
		break;
	}
}

static void refuse_with(const char *flag, unsigned int refused)
{
	for (const struct option *other = long_options; other->val >= OPTION_TEST; other++)
		if (refused & GIVEN(other->val))
			die_usage("--%s cannot be used with %s", other->name, flag);
}

static void check_sizes(const struct bench_options *options)
{
	unsigned int largest = options->size_count ? 0 : BENCH_MTU;

	for (size_t i = 0; i < options->size_count; i++)
		if (options->sizes[i] > largest)
			largest = options->sizes[i];
	if (options->burst > 1 && largest * options->burst > BENCH_BUFFERED_MAX)
		die_usage("a burst holds %d bytes at most; lower --burst or --sizes",
			  BENCH_BUFFERED_MAX);
	if (options->protocol == PROTOCOL_UDP && largest > BENCH_BUFFERED_MAX)
		die_usage("--protocol udp takes --sizes of %d at most", BENCH_BUFFERED_MAX);
}

static void check_combination(const struct bench_options *options, unsigned int given)
{
	if (options->server)
		refuse_with("--server", given & ~(GIVEN(OPTION_SERVER) | GIVEN(OPTION_BIND) |
						  GIVEN(OPTION_PORT) | GIVEN(OPTION_IPV6)));
	else if (options->bind)
		die_usage("--bind needs --server");
	if (options->host)
		refuse_with("--client", given & (GIVEN(OPTION_INSTRUCTIONS) |
						 GIVEN(OPTION_FIREWALL) | GIVEN(OPTION_CONNTRACK) |
						 GIVEN(OPTION_STACKS) | GIVEN(OPTION_PEERS) |
						 GIVEN(OPTION_BREAKDOWN) | GIVEN(OPTION_LOOPBACK) |
						 GIVEN(OPTION_SHORTCUT) | GIVEN(OPTION_BARE)));
	if (options->loopback && options->stacks & (MEMBER(STACK_BUSY_POLL) | MEMBER(STACK_AF_XDP)))
		die_usage("busy-poll and af-xdp need veth, and cannot run over loopback");
	if (options->breakdown && options->mode == MODE_SPINNING)
		die_usage("--mode spinning cannot be used with --breakdown");
	check_sizes(options);
	if (given & GIVEN(OPTION_INSTRUCTIONS))
		refuse_with("--instructions", given & GIVEN(OPTION_MODE));
	if (options->test == TEST_BULK)
		refuse_with("--test bulk", given & (GIVEN(OPTION_SIZES) | GIVEN(OPTION_COUNT) |
						    GIVEN(OPTION_BURST)));
	if (options->test == TEST_SEND)
		refuse_with("--test send", given & (GIVEN(OPTION_MODE) | GIVEN(OPTION_BURST) |
						    GIVEN(OPTION_INSTRUCTIONS) |
						    GIVEN(OPTION_BREAKDOWN)));
	if (options->protocol == PROTOCOL_UDP && (given & GIVEN(OPTION_SHORTCUT)))
		die_usage("--protocol udp cannot be used with --shortcut");
	if (options->protocol == PROTOCOL_UDP && options->test > TEST_ROUND_TRIP)
		die_usage("--protocol udp cannot be used with --test %s",
			  test_names[options->test]);
}

static void apply_switches(struct bench_options *options, unsigned int given)
{
	options->server = given & GIVEN(OPTION_SERVER);
	options->ipv6 = given & GIVEN(OPTION_IPV6);
	options->count_is_given = given & GIVEN(OPTION_COUNT);
	options->bare = given & GIVEN(OPTION_BARE);
	options->conntrack = given & GIVEN(OPTION_CONNTRACK);
	options->firewall = options->conntrack || (given & GIVEN(OPTION_FIREWALL));
	options->loopback = given & (GIVEN(OPTION_LOOPBACK) | GIVEN(OPTION_SHORTCUT));
	if ((given & GIVEN(OPTION_SHORTCUT)) && options->protocol == BENCH_ANY)
		options->protocol = PROTOCOL_TCP;
	options->json = given & GIVEN(OPTION_JSON);
	options->breakdown = given & GIVEN(OPTION_BREAKDOWN);
	if (options->breakdown && options->mode == BENCH_ANY)
		options->mode = MODE_SLEEPING;
	/* The bystander is a kernel socket measured beside the library's sessions. */
	if (!options->stacks || options->stacks & MEMBER(STACK_BYSTANDER))
		options->stacks |= MEMBER(STACK_LIBRARY);
	options->stacks |= MEMBER(STACK_KERNEL);
	if (!(given & GIVEN(OPTION_INSTRUCTIONS)))
		return;
	options->mode = MODE_ONE_THREAD;
	if (options->test == BENCH_ANY)
		options->test = TEST_ROUND_TRIP;
	if (!options->count_is_given)
		options->count = DEFAULT_ONE_THREAD_COUNT;
}

void bench_options_parse(struct bench_options *options, int argc, char **argv)
{
	unsigned int given = 0;
	int option;

	*options = (struct bench_options){
		.test = BENCH_ANY,
		.protocol = BENCH_ANY,
		.mode = BENCH_ANY,
		.burst = 1,
		.count = DEFAULT_COUNT,
		.port = DEFAULT_PORT,
	};
	while ((option = getopt_long(argc, argv, "+:h", long_options, NULL)) != -1) {
		if (option == 'h') {
			fputs(bench_usage, stdout);
			exit(EXIT_SUCCESS);
		}
		if (option < OPTION_TEST)
			die_option("bench", option, argv);
		parse_value(options, option, optarg);
		given |= GIVEN(option);
	}
	if (optind < argc)
		die_usage("unexpected argument '%s'; see 'splitstack bench --help'", argv[optind]);
	apply_switches(options, given);
	check_combination(options, given);
}
