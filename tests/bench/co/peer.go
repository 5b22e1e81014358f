// SPDX-License-Identifier: MIT

// The cases of ours.c, with goroutines. Usage: peer CASE THREADS; prints nanoseconds an operation.
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"time"
)

const (
	batch       = 1000
	yielders    = 16
	branches    = 10
	connections = 64
	messageSize = 64
)

func check(ok bool) {
	if !ok {
		log.Fatal("wrong result")
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Runs count copies of work, and waits for them.
func together(count int, work func()) {
	var group sync.WaitGroup
	group.Add(count)
	for i := 0; i < count; i++ {
		go func() { work(); group.Done() }()
	}
	group.Wait()
}

func spawn(count, atOnce int) {
	var group sync.WaitGroup
	results := make([]int, atOnce)
	for done := 0; done < count; done += atOnce {
		group.Add(atOnce)
		for i := range results {
			go func(i, n int) { results[i] = n + 1; group.Done() }(i, done+i)
		}
		group.Wait()
		for i, result := range results {
			check(result == done+i+1)
		}
	}
}

func yield(count int) {
	together(yielders, func() {
		for i := 0; i < count/yielders; i++ {
			runtime.Gosched()
		}
	})
}

func roundTrip(count, capacity int) {
	there, back := make(chan int, capacity), make(chan int, capacity)
	go func() {
		for n := range there {
			back <- n + 1
		}
	}()
	for i := 0; i < count; i++ {
		there <- i
		check(<-back == i+1)
	}
	close(there)
}

func sum(first, count int) (total int) {
	if count == 1 {
		return first
	}
	var group sync.WaitGroup
	var sums [branches]int
	group.Add(branches)
	for i := range sums {
		go func(i int) {
			sums[i] = sum(first+i*(count/branches), count/branches)
			group.Done()
		}(i)
	}
	group.Wait()
	for _, part := range sums {
		total += part
	}
	return total
}

func serve(peer net.Conn) {
	buffer := make([]byte, 4096)
	for {
		size, err := peer.Read(buffer)
		if err != nil {
			return
		}
		_, err = peer.Write(buffer[:size])
		must(err)
	}
}

func echo(count int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	go func() {
		for i := 0; i < connections; i++ {
			peer, err := listener.Accept()
			must(err)
			go serve(peer)
		}
	}()
	together(connections, func() {
		sent, got := make([]byte, messageSize), make([]byte, messageSize)
		server, err := net.Dial("tcp", listener.Addr().String())
		must(err)
		for i := 0; i < count/connections; i++ {
			sent[0] = byte(i)
			_, err = server.Write(sent)
			must(err)
			_, err = io.ReadFull(server, got)
			must(err)
			check(bytes.Equal(sent, got))
		}
		server.Close()
	})
}

var cases = map[string]struct {
	count int
	run   func(count int)
}{
	"spawn":      {500000, func(n int) { spawn(n, 1) }},
	"batch":      {500000, func(n int) { spawn(n, batch) }},
	"yield":      {2000000, yield},
	"buffered":   {500000, func(n int) { roundTrip(n, 1) }},
	"rendezvous": {500000, func(n int) { roundTrip(n, 0) }},
	"tree":       {1000000, func(n int) { check(sum(0, n) == n*(n-1)/2) }},
	"echo":       {32000, echo},
}

func main() {
	chosen := cases[os.Args[1]]
	threads, err := strconv.Atoi(os.Args[2])
	must(err)
	runtime.GOMAXPROCS(threads)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	start := time.Now()
	chosen.run(chosen.count)
	fmt.Printf("%.1f\n", float64(time.Since(start).Nanoseconds())/float64(chosen.count))
}
