// SPDX-License-Identifier: MIT
/* The benchmark's results for programs. splitstack(1) describes the fields. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "bench.h"
#include "commands.h"

static void json_print_string(const char *text)
{
	putchar('"');
	for (; *text; text++) {
		unsigned char c = *text;

		if (c < ' ' || c > '~' || c == '"' || c == '\\')
			printf("\\u%04x", c);
		else
			putchar(c);
	}
	putchar('"');
}

static void json_print_figures(const struct bench_result *result, enum stack stack)
{
	const struct bench_figures *figures = &result->figures[stack];

	printf("     \"%s\": {\"samples\": %zu, \"median_ns\": %" PRIu64, stack_names[stack],
	       figures->samples, figures->median_ns);
	if (result->what.test == TEST_BULK)
		printf(", \"bytes_per_second\": %.0f", bench_bytes_per_second(figures));
	else if (result->what.mode != MODE_ONE_THREAD)
		printf(", \"p99_ns\": %" PRIu64 ", \"p999_ns\": %" PRIu64 ", \"lost\": %" PRIu64,
		       figures->p99_ns, figures->p999_ns, figures->lost);
	puts("},");
}

static void json_print_result(const struct bench_result *result)
{
	const struct bench_case *what = &result->what;

	printf("    {\"test\": \"%s\", \"protocol\": \"%s\", \"mode\": \"%s\", \"size\": %u,",
	       test_names[what->test], protocol_names[what->protocol], mode_names[what->mode],
	       what->size);
	if (what->test == TEST_BULK)
		printf(" \"bytes\": %d,", BENCH_BULK_BYTES);
	putchar('\n');
	for (enum stack stack = 0; stack < STACK_COUNT; stack++)
		json_print_figures(result, stack);
	printf("     \"ratio\": %.4f, \"carried\": %.4f}", bench_ratio(result),
	       bench_share(result));
}

void bench_json_print(const struct bench_rig *rig, const struct bench_options *options,
		      const struct bench_result *results, size_t count)
{
	struct utsname system = {};

	uname(&system);
	printf("{\n  \"version\": \"%s\",\n  \"kernel_release\": ", COMMAND_VERSION);
	json_print_string(system.release);
	printf(",\n  \"ip_version\": %d,\n  \"server\": ", rig->ipv6 ? 6 : 4);
	if (options->host)
		json_print_string(rig->server_address.text);
	else
		fputs("null", stdout);
	printf(",\n  \"firewall\": %s", options->firewall ? "true" : "false");
	printf(",\n  \"conntrack\": %s", options->conntrack ? "true" : "false");
	printf(",\n  \"results\": [\n");
	for (size_t i = 0; i < count; i++) {
		json_print_result(&results[i]);
		puts(i + 1 < count ? "," : "");
	}
	puts("  ]\n}");
}
