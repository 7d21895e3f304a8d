#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# PostgreSQL, which forks a process for each connection, under pgbench.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

PATH=/usr/lib/postgresql/15/bin:$PATH
export PGUSER=postgres

# The server refuses to be root. The device's group lets it use the module, and
# the capability lets it read a build below a private home directory.
as_postgres=(setpriv --reuid postgres --regid postgres --groups "$(stat -c %g /dev/splitstack)"
	--inh-caps +dac_read_search --ambient-caps +dac_read_search)

postgres_start()
{
	chown postgres "$tmp"
	"${as_postgres[@]}" initdb --no-sync --no-locale --auth trust "$tmp/data" >"$tmp/server.log"
	echo "host all all samenet trust" >>"$tmp/data/pg_hba.conf"
	serve tcp 5432 "${as_postgres[@]}" postgres -D "$tmp/data" -F -h "$address" -k "$tmp"
	wait_for 120 pg_isready --quiet --host "$tmp"
}

# query SQL, off the network
query()
{
	psql --no-psqlrc --host "$tmp" --tuples-only --no-align --command "$1"
}

# pgbench_balances ENDS LINK
pgbench_balances()
{
	local clients=4 transactions=200 moved column
	local accounts="select * from pgbench_accounts order by aid limit 20000"

	ends_create "$@"
	postgres_start
	pgbench --host "$tmp" --initialize --quiet 2>>"$tmp/server.log"
	as_client pgbench --host "$address" --no-vacuum --client $clients --jobs 2 \
		--transactions $transactions >"$tmp/report"
	expect_carried 90 "$(link_payload)"

	expect_equal "the number of transactions" "$(query "select count(*) from pgbench_history")" \
		$((clients * transactions))
	moved=$(query "select sum(delta) from pgbench_history")
	for column in accounts.abalance tellers.tbalance branches.bbalance; do
		expect_equal "the sum of $column" \
			"$(query "select sum(${column#*.}) from pgbench_${column%.*}")" "$moved"
	done

	query "$accounts" >"$tmp/accounts"
	as_client psql --no-psqlrc --host "$address" --tuples-only --no-align \
		--command "$accounts" >"$tmp/copy"
	expect_same_file "$tmp/copy" "$tmp/accounts"
}

run_cases {,"as_packets "}"pgbench_balances both veth4"
