#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The largest ring, overfilled.
# shellcheck source=scripts/netns.sh
. "$(dirname "$0")/../../scripts/netns.sh"

SPLITSTACK_RING=256M exec "$build/selftests/udp/capture_ring" -t sent_equals_received_plus_counted
