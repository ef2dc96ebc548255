// Leaks 1 MiB for each request, answers after os.Args[2] ms, and does not handle SIGTERM.
package main

import (
	"bytes"
	"net/http"
	"os"
	"time"
)

func main() {
	delay, _ := time.ParseDuration(os.Args[2] + "ms")
	kept := make(chan []byte, 1<<16)
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		os.Stdout.WriteString("+")
		kept <- bytes.Repeat([]byte{1}, 1<<20)
		time.Sleep(delay)
		os.Stdout.WriteString("-")
		w.Write([]byte("ok"))
	})))
}
