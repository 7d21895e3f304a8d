# SPDX-License-Identifier: GPL-2.0
# The library's gain against the size of a reply, from the series that "report" writes.

set terminal svg size 720,440 font "sans,12" background "white" noenhanced
set output "gain.svg"

set title "A request and its reply over veth, in instructions"
set xlabel "size of the reply"
set ylabel "kernel over library; above 1 is faster"
set logscale x 2
set xrange [1:2**20]
set xtics ("1" 1, "16" 16, "256" 256, "1 KiB" 2**10, "4 KiB" 2**12, "16 KiB" 2**14, \
	"64 KiB" 2**16, "256 KiB" 2**18, "1 MiB" 2**20) font ",10"
set yrange [0:*]
set grid ytics linecolor rgb "#dddddd"

plot 1 linecolor rgb "#000000" dashtype 2 title "kernel", \
	"gain.dat" with linespoints linecolor rgb "#0072b2" linewidth 1.5 pointtype 7 \
	pointsize 0.5 title "library"
