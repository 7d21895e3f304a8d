// SPDX-License-Identifier: MIT
/*
 * Copying the host's firewall. Its rules would not admit the benchmark's traffic, so the copy
 * accepts wherever they would stop a packet. A packet still passes every rule before that one.
 */
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mirror.h"
#include "process.h"
#include "tools/util.h"

#define SEPARATORS " \t\n,;{}\""

struct dialect {
	const char *accept;
	const char *drop;
	const char *with_arguments[2];	/* verdicts that take the rest of the line */
};

static const struct dialect nftables = { "accept", "drop", { "reject", "queue" } };
static const struct dialect iptables = { "ACCEPT", "DROP", { "REJECT", "NFQUEUE" } };

/* A quoted string, a word or a separator. */
static size_t token_length(const char *text)
{
	size_t length = 1;

	if (*text != '"')
		return strcspn(text, SEPARATORS) ?: 1;
	while (text[length] && text[length] != '"' && text[length] != '\n')
		length += text[length] == '\\' && text[length + 1] ? 2 : 1;
	return length + (text[length] == '"');
}

static bool token_is(const char *text, size_t length, const char *word)
{
	return length == strlen(word) && !strncmp(text, word, length);
}

/* To be freed. */
static char *rules_disarm(const char *text, const struct dialect *dialect)
{
	char *copy = xcalloc(strlen(text) + 1, 2), *end = copy;

	for (size_t length; *text; text += length) {
		length = token_length(text);
		if (token_is(text, length, dialect->with_arguments[0]) ||
		    token_is(text, length, dialect->with_arguments[1])) {
			length = strcspn(text, "\n");
			end = stpcpy(end, dialect->accept);
		} else if (token_is(text, length, dialect->drop)) {
			end = stpcpy(end, dialect->accept);
		} else {
			end = mempcpy(end, text, length);
		}
	}
	return copy;
}

static char *iptables_copy(const struct mirror *mirror, const struct mirror_part *part)
{
	(void)mirror;
	return TOOL_FAILURE(part->text, part->loader);
}

/* nft refuses some rules unless the devices that they name exist. These stay down. */
static char *nftables_copy(const struct mirror *mirror, const struct mirror_part *part)
{
	for (const struct if_nameindex *device = mirror->devices; device->if_name; device++)
		if (strstr(part->text, device->if_name) && !if_nametoindex(device->if_name))
			IP("link", "add", "name", device->if_name, "type", "veth",
			   "peer", "name", "stand-in%d");
	return TOOL_FAILURE(part->text, "nft", "--file", "-");
}

/* Gives the rules, to be freed. @backend is "nft" or "legacy". */
static char *iptables_survey(struct mirror *mirror, const char *backend)
{
	char *tool = xasprintf("%s-%s", mirror->ipv6 ? "ip6tables" : "iptables", backend);
	char *saver = xasprintf("%s-save", tool), *rules = TOOL_OUTPUT(saver);

	if (strstr(rules, "\nCOMMIT\n")) {
		struct mirror_part *part = mirror_add(mirror, xasprintf("the rules of %s", tool));

		part->copy = iptables_copy;
		part->loader = xasprintf("%s-restore", tool);
		part->text = rules_disarm(rules, &iptables);
	}
	free(saver);
	free(tool);
	return rules;
}

/* nft also lists the tables of iptables-nft, which are in @saved, but cannot load them all. */
static void nftables_survey(struct mirror *mirror, const char *family, const char *name,
			    const char *saved)
{
	char *heading = xasprintf("\n*%s\n", name), *rules;
	bool is_saved = !strcmp(family, mirror->ipv6 ? "ip6" : "ip") && strstr(saved, heading);
	struct mirror_part *part;

	free(heading);
	if (is_saved || !strcmp(family, mirror->ipv6 ? "ip" : "ip6"))
		return;
	part = mirror_add(mirror, xasprintf("the nftables table %s %s", family, name));
	rules = TOOL_OUTPUT("nft", "list", "table", family, name);
	part->copy = nftables_copy;
	part->text = rules_disarm(rules, &nftables);
	if (!*rules)
		part->failure = xasprintf("nft cannot list it");
	free(rules);
}

void mirror_survey_rules(struct mirror *mirror)
{
	char *saved = iptables_survey(mirror, "nft");
	char *tables = TOOL_OUTPUT("nft", "list", "tables"), *rest = tables;
	char family[16], name[256];

	free(iptables_survey(mirror, "legacy"));
	while (rest)
		if (sscanf(strsep(&rest, "\n"), "table %15s %255s", family, name) == 2)
			nftables_survey(mirror, family, name, saved);
	free(tables);
	free(saved);
}
