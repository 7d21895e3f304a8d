#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A million random calls, over the eight kinds of pair. The seeds lie beyond the
# quick run's; SPLITSTACK_SEED picks others.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

exec "$build/selftests/differential" -s "${SPLITSTACK_SEED:-1000}" -n 125000
