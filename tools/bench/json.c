// SPDX-License-Identifier: MIT
/* The benchmark's results for programs. splitstack-bench(1) describes the fields. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "bench.h"
#include "tools/commands.h"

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

static void json_print_profile(const struct bench_figures *figures)
{
	static const char *const directions[DIRECTION_COUNT] = { "send", "receive" };
	static const char *const layers[LAYER_COUNT] = {
		"entry_ns", "transport_ns", "ip_ns", "filter_ns", "wake_up_ns",
	};
	const struct bench_profile *profile = &figures->profile;

	printf(",\n      \"breakdown\": {\"samples\": %" PRIu64 ", \"user_ns\": %" PRIu64,
	       profile->total, bench_part_ns(figures, profile->user));
	for (enum direction direction = 0; direction < DIRECTION_COUNT; direction++) {
		printf(",\n       \"%s\": {", directions[direction]);
		for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
			printf("%s\"%s\": %" PRIu64, layer ? ", " : "", layers[layer],
			       bench_part_ns(figures, profile->layers[direction][layer]));
		putchar('}');
	}
	putchar('}');
}

static void json_print_gain(const struct bench_result *result, enum stack stack)
{
	printf(", \"ratio\": %.4f, \"carried\": %.4f", bench_ratio(result, stack),
	       bench_share(&result->figures[stack]));
}

static void json_print_figures(const struct bench_result *result, enum stack stack)
{
	const struct bench_figures *figures = &result->figures[stack];

	printf(",\n     \"%s\": {\"samples\": %zu, \"median_ns\": %" PRIu64,
	       bench_stacks[stack].name, figures->samples, figures->median_ns);
	if (result->what.test == TEST_BULK)
		printf(", \"bytes_per_second\": %.0f", bench_bytes_per_second(figures));
	else if (result->what.mode != MODE_ONE_THREAD)
		printf(", \"p99_ns\": %" PRIu64 ", \"p999_ns\": %" PRIu64 ", \"lost\": %" PRIu64,
		       figures->p99_ns, figures->p999_ns, figures->lost);
	json_print_gain(result, stack);
	if (figures->profile.total)
		json_print_profile(figures);
	putchar('}');
}

static void json_print_result(const struct bench_result *result)
{
	const struct bench_case *what = &result->what;

	printf("    {\"test\": \"%s\", \"protocol\": \"%s\", \"mode\": \"%s\", \"size\": %u,",
	       test_names[what->test], protocol_names[what->protocol], mode_names[what->mode],
	       what->size);
	if (what->test == TEST_BULK)
		printf(" \"bytes\": %d", BENCH_BULK_BYTES);
	else
		printf(" \"burst\": %u", what->burst);
	if (result->stacks & MEMBER(STACK_LIBRARY))
		json_print_gain(result, STACK_LIBRARY);
	for (enum stack stack = 0; stack_seek(result->stacks, &stack); stack++)
		json_print_figures(result, stack);
	putchar('}');
}

static void json_print_parts(const char *key, const struct mirror *mirror, bool left_out)
{
	const char *separator = "";

	printf(",\n  \"%s\": [", key);
	for (const struct mirror_part *part = mirror->parts; part; part = part->next) {
		if (!part->failure == left_out)
			continue;
		printf("%s{\"name\": ", separator);
		json_print_string(part->name);
		if (part->failure) {
			fputs(", \"cause\": ", stdout);
			json_print_string(part->failure);
		}
		putchar('}');
		separator = ", ";
	}
	putchar(']');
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
	printf(",\n  \"loopback\": %s", options->loopback ? "true" : "false");
	printf(",\n  \"firewall\": %s", options->firewall ? "true" : "false");
	printf(",\n  \"conntrack\": %s", options->conntrack ? "true" : "false");
	json_print_parts("copied", &rig->mirror, false);
	json_print_parts("left_out", &rig->mirror, true);
	printf(",\n  \"results\": [\n");
	for (size_t i = 0; i < count; i++) {
		json_print_result(&results[i]);
		puts(i + 1 < count ? "," : "");
	}
	puts("  ]\n}");
}
