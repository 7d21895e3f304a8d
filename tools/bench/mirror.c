// SPDX-License-Identifier: MIT
/* The survey of the host, its link and its qdisc. mirror.h has the plan. */
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mirror.h"
#include "process.h"
#include "tools/device.h"
#include "tools/util.h"
#include "userlib/base/names.h"

struct mirror_part *mirror_add(struct mirror *mirror, char *name)
{
	struct mirror_part **end = &mirror->parts;

	while (*end)
		end = &(*end)->next;
	*end = xcalloc(1, sizeof(**end));
	(*end)->name = name;
	return *end;
}

/* What the module finds in the caller's namespace that keeps packets off the direct path. */
static uint32_t mirror_detours(void)
{
	int device = device_require(NULL);
	struct splitstack_host host = device_host(device, 0);

	close(device);
	return host.tx_detours | host.rx_detours;
}

/* That of the default route, or else of the first. */
static char *route_device(bool ipv6)
{
	const char *version = ipv6 ? "-6" : "-4";
	char *routes = TOOL_OUTPUT("ip", version, "route", "show", "default"), *word, *device;

	if (!strstr(routes, " dev ")) {
		free(routes);
		routes = TOOL_OUTPUT("ip", version, "route", "show");
	}
	word = strstr(routes, " dev ");
	word = word ? word + strlen(" dev ") : BENCH_DEVICE;
	device = xasprintf("%.*s", (int)strcspn(word, "\n "), word);
	free(routes);
	return device;
}

static char *qdisc_copy(const struct mirror *mirror, const struct mirror_part *part)
{
	return TOOL_FAILURE("", "tc", "qdisc", "add", "dev", mirror->device, "root", part->text);
}

static void mirror_survey_qdiscs(struct mirror *mirror)
{
	char *lines = TOOL_OUTPUT("tc", "qdisc", "show", "dev", mirror->device), *rest = lines;
	struct mirror_part *part;
	bool has_queue = false;
	char kind[IFNAMSIZ];

	while (rest && sscanf(strsep(&rest, "\n"), "qdisc %15s", kind) == 1) {
		if (!strcmp(kind, "ingress") || !strcmp(kind, "clsact")) {
			part = mirror_add(mirror, xasprintf("the tc filters of %s",
							    mirror->device));
			part->failure = xasprintf("they cannot be copied");
		} else if (!has_queue && strcmp(kind, "mq") != 0 && strcmp(kind, "noqueue") != 0) {
			has_queue = true;
			part = mirror_add(mirror, xasprintf("the qdisc %s of %s", kind,
							    mirror->device));
			part->copy = qdisc_copy;
			part->text = xasprintf("%s", kind);
		}
	}
	free(lines);
}

void mirror_survey(struct mirror *mirror)
{
	mirror->device = mirror->loopback ? xasprintf("lo") : route_device(mirror->ipv6);
	mirror->devices = if_nameindex();
	if (!mirror->devices)
		die("cannot list the network devices: %m");
	mirror->detours = mirror_detours();
	mirror_survey_rules(mirror);
	mirror_survey_sockets(mirror);
	mirror_survey_qdiscs(mirror);
	for (struct mirror_part *part = mirror->parts; part && mirror->refusal; part = part->next)
		part->failure = part->failure ?: xasprintf("%s", mirror->refusal);
}

/* Rules match a device by its name, so the link takes that of the host's, and keeps its own. */
void mirror_name_device(const struct mirror *mirror)
{
	if (if_nametoindex(mirror->device))
		return;
	IP("link", "set", BENCH_DEVICE, "name", mirror->device);
	IP("link", "property", "add", "dev", mirror->device, "altname", BENCH_DEVICE);
}

void mirror_copy(struct mirror *mirror)
{
	uint32_t missing;

	for (struct mirror_part *part = mirror->parts; part; part = part->next)
		if (!part->failure)
			part->failure = part->copy(mirror, part);

	/* The module also knows of what the survey does not look for, such as IPsec. */
	missing = mirror->detours & ~mirror_detours();
	mirror->detours = 0;
	for (uint32_t detour = 0; missing; detour++, missing >>= 1)
		if (missing & 1)
			mirror_add(mirror, xasprintf("a detour from the direct path"))->failure =
				xasprintf("on this host, %s", detour_name(detour)->meaning);
}
