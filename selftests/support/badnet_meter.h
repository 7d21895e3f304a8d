/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SELFTESTS_BADNET_METER_H
#define SELFTESTS_BADNET_METER_H

/*
 * The traffic of full/badnet_goodput.sh, between two named namespaces that have
 * the addresses of pair.h. The arguments are:
 *
 *	SENDER RECEIVER ALGORITHM bulk|turns SECONDS PLAIN_FLOWS MIGRATED_FLOWS apart|together
 *
 * The flows start in turn during the warm-up, a tenth of SECONDS, or all at once.
 * Prints the goodput of each group in kbit/s, and then the percentages of the
 * second group's bytes that the library sent and read.
 */
int meter_main(int argc, char **argv);

#endif
