// SPDX-License-Identifier: MIT

// channel PUTTERS TAKERS SIZE stream|round-trip: print the seconds that a message, or a round trip,
// takes between goroutines. The work is that of tools/bench/traffic.c.
package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const capacity = 1024

type message[Rest any] struct {
	number uint64
	rest   Rest
}

func trial[Rest any](putters, takers, count uint64, roundTrip bool) float64 {
	out, back := make(chan message[Rest], capacity), make(chan message[Rest], capacity)
	var group sync.WaitGroup
	var total atomic.Uint64

	exchange := func(putter bool, index, step uint64) {
		var m message[Rest]
		var sum uint64
		for number := 1 + index; number <= count; number += step {
			if putter {
				m.number = number
				out <- m
				if roundTrip {
					m = <-back
					sum += m.number
				}
			} else if m = <-out; roundTrip {
				back <- m
			} else {
				sum += m.number
			}
		}
		total.Add(sum)
		group.Done()
	}

	group.Add(int(putters + takers))
	start := time.Now()
	for i := uint64(0); i < putters; i++ {
		go exchange(true, i, putters)
	}
	for i := uint64(0); i < takers; i++ {
		go exchange(false, i, takers)
	}
	group.Wait()
	if total.Load() != count*(count+1)/2 {
		panic("a message was lost or repeated")
	}
	return time.Since(start).Seconds()
}

func main() {
	putters, _ := strconv.ParseUint(os.Args[1], 10, 64)
	takers, _ := strconv.ParseUint(os.Args[2], 10, 64)
	run := map[string]func(uint64, uint64, uint64, bool) float64{
		"64":   trial[[64 - 8]byte],
		"4096": trial[[4096 - 8]byte],
	}[os.Args[3]]

	for count := uint64(1000); ; count *= 3 {
		if seconds := run(putters, takers, count, os.Args[4] == "round-trip"); seconds > 0.05 {
			fmt.Println(seconds / float64(count))
			return
		}
	}
}
