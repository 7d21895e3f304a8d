# SPDX-License-Identifier: GPL-2.0
# Round-trip time against size, from the series that "report" writes.
#
# usage: gnuplot -c latency.gnuplot NAME TITLE

set terminal svg size 960,720 font "sans,12" background "white" noenhanced
set output ARG1.".svg"

stacks = 8
# One colour for each stack, in the order of the columns; the library's lines are solid.
colours = "#000000 #999999 #e69f00 #cc79a7 #0072b2 #56b4e9 #009e73 #d55e00"
do for [i = 1:stacks] {
	dashes = i <= 4 ? 2 : 1
	set linetype i linecolor rgb word(colours, i) linewidth 1.5 pointtype i pointsize 0.6 \
		dashtype dashes
}

set xlabel "bytes"
set ylabel "microseconds"
set xrange [0:1500]
set yrange [0:*]
set grid ytics linecolor rgb "#dddddd"
set key below horizontal maxcolumns 4 samplen 2 font ",10"
set bmargin 6.5

set multiplot layout 2,2 title "Round trip, ".ARG2.", emulated"
do for [protocol in "tcp udp"] {
	do for [mode in "spinning sleeping"] {
		series = sprintf("%s-%s-%s.dat", ARG1, protocol, mode)
		present = ""
		do for [i = 2:stacks + 1] {
			if (system(sprintf("awk 'NR == 2 { print $%d }' %s", i, series)) ne "NaN") {
				present = present." ".i
			}
		}
		set title sprintf("%s, %s", protocol eq "tcp" ? "TCP" : "UDP", mode)
		plot for [i in present] series using 1:(column(i + 0)) with linespoints \
			linetype i - 1 title columnhead(i + 0)
	}
}
