/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SELFTESTS_REPAIR_H
#define SELFTESTS_REPAIR_H

#include <stdint.h>

/* Connects two bound sockets with no handshake, each stream starting at @first_seq. */
void repair_connect(const int fd[2], uint32_t first_seq);

#endif
