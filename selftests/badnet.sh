#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Some cases of badnet.c in eager mode, which the library chooses as it starts.
# full/badnet_long.sh runs them all.
# shellcheck source=scripts/netns.sh
. "$(dirname "$0")/../scripts/netns.sh"

exec "$splitstack" run --eager -- "$build/selftests/badnet" -v loss_1_in_10 -v reordering \
	-v ecn_marks -v everything -v shrinking_mtu -v own_link_flaps
