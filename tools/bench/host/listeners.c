// SPDX-License-Identifier: MIT
/*
 * Stands in for a DHCP client and an LLDP daemon. It returns once their packet sockets are
 * open on a device, and leaves a child that holds them until it is killed.
 */
#include <unistd.h>

#include "listeners.h"

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: bench-listeners DEVICE");
	listener_open_dhcp(argv[1]);
	listener_open_lldp(argv[1]);
	if (daemon(0, 0))
		err(1, "cannot go into the background");
	return pause();
}
