// SPDX-License-Identifier: MIT
#include <glob.h>
#include <linux/if_ether.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "program.h"
#include "reader.h"
#include "util.h"

#define LINE_MAX_BYTES	256

/* As the kernel cuts them short. */
static const char *const captures[] = { "tcpdump", "dumpcap", "tshark", "ngrep", NULL };
static const char *const dhcp_clients[] = {
	"dhclient", "dhcpcd", "udhcpc", "systemd-network", "NetworkManager", "connmand", NULL
};

/* 0 if no process that this user can see has it. */
static uint32_t reader_find_owner(const char *inode)
{
	char *wanted = xasprintf("socket:[%s]", inode), link[LINE_MAX_BYTES];
	uint32_t pid = 0;
	glob_t files = {};

	glob("/proc/[1-9]*/fd/*", GLOB_NOSORT, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc && !pid; i++) {
		ssize_t length = readlink(files.gl_pathv[i], link, sizeof(link));

		if (length == (ssize_t)strlen(wanted) && !memcmp(link, wanted, length))
			pid = strtoul(files.gl_pathv[i] + strlen("/proc/"), NULL, 10);
	}
	globfree(&files);
	free(wanted);
	return pid;
}

static bool reader_is_among(const char *name, const char *const *names)
{
	while (*names && strcmp(*names, name) != 0)
		names++;
	return *names;
}

static const char *reader_remedy(const char *name)
{
	if (!name)
		return "as root, splitstack doctor names its process";
	if (reader_is_among(name, captures))
		return "stop the capture when it has what you need";
	if (reader_is_among(name, dhcp_clients))
		return "leave the DHCP client running, but keep it off devices that need no lease";
	return "if that program has no need of these packets, keep it to another device or stop it";
}

static void reader_tell(const char *kind, const char *inode, const char *reads, const char *where,
			reader_fn *visit)
{
	uint32_t pid = reader_find_owner(inode);
	char *name = pid ? process_name(pid) : NULL;
	char *owner = name ? xasprintf("%s (process %u)", name, pid) :
			     xasprintf("a process out of sight (inode %s)", inode);
	char *text = xasprintf("a %s socket of %s reads %s on %s", kind, owner, reads, where);

	visit(text, reader_remedy(name));
	free(text);
	free(owner);
	free(name);
}

static bool reader_see_packet(const char *line, bool with_taps, reader_fn *visit)
{
	char protocol[8], index[16], inode[24], device[IF_NAMESIZE];
	const char *reads;
	unsigned long type;

	if (sscanf(line, "%*s %*s %*s %7s %15s %*s %*s %*s %23s", protocol, index, inode) != 3)
		return false;
	type = strtoul(protocol, NULL, 16);
	reads = type == ETH_P_IP ? "IPv4" : type == ETH_P_IPV6 ? "IPv6" :
		type == ETH_P_ALL && with_taps ? "all packets" : NULL;
	if (!reads || *index == '-')	/* that is for a device which has gone */
		return false;
	reader_tell("packet", inode, reads,
		    if_indextoname(strtoul(index, NULL, 10), device) ?: "every device", visit);
	return true;
}

/* Its protocol stands where a port would. */
static bool reader_see_raw(const char *line, bool with_taps, reader_fn *visit)
{
	char protocol[8], inode[24];
	unsigned long number;

	if (sscanf(line, "%*s %*[^:]:%7s %*s %*s %*s %*s %*s %*s %*s %23s", protocol, inode) != 2)
		return false;
	number = strtoul(protocol, NULL, 16);
	/* A shortcut is TCP's. */
	if (number != IPPROTO_TCP && (number != IPPROTO_UDP || with_taps))
		return false;
	reader_tell("raw", inode, number == IPPROTO_TCP ? "TCP" : "UDP", "every device", visit);
	return true;
}

int readers_visit(bool with_taps, reader_fn *visit)
{
	static const char *const paths[] = {
		"/proc/net/packet", "/proc/net/raw", "/proc/net/raw6"
	};
	char line[LINE_MAX_BYTES];
	int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		FILE *file = fopen(paths[i], "re");

		while (file && fgets(line, sizeof(line), file))
			count += (i ? reader_see_raw : reader_see_packet)(line, with_taps, visit);
		if (file)
			fclose(file);
	}
	return count;
}
