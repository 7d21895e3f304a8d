// SPDX-License-Identifier: MIT
/* Migrates a TCP session, uses it and returns it, with the library. Link with -lsplitstack. */
#include <inttypes.h>
#include <stdio.h>

#include "loopback.h"
#include "userlib/libsplitstack.h"

int main(void)
{
	struct splitstack_info info;
	char reply[8] = "";
	int fd[2];

	loopback_pair(fd);
	if (splitstack_migrate(fd[0]))
		err(1, "migrate");

	/* The library takes these calls. */
	if (send(fd[0], "hello", 5, 0) != 5)
		err(1, "send");
	loopback_echo(fd[1], 5);
	if (recv(fd[0], reply, sizeof(reply) - 1, 0) < 0)
		err(1, "receive");

	if (splitstack_return(fd[0]) || splitstack_query(fd[0], &info, sizeof(info)))
		err(1, "return and query");
	printf("%s: carried %" PRIu64 " bytes out and %" PRIu64 " in\n", reply, info.tx_bytes,
	       info.rx_bytes);
	printf("now in the kernel: %s\n", splitstack_reason_text(info.reason));
	return 0;
}
