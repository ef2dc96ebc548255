// Leaks with each request. It opens its own socket, and finishes its requests at SIGTERM or SIGINT.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

func main() {
	start := fmt.Sprint(os.Getpid(), "-", time.Now().UnixNano())
	var lock sync.Mutex
	var leaked [][]byte
	server := &http.Server{Addr: os.Args[1], Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		lock.Lock()
		leaked = append(leaked, bytes.Repeat([]byte{1}, 512*1024))
		lock.Unlock()
		time.Sleep(50 * time.Millisecond)
		fmt.Fprint(w, start)
	})}

	stop, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	go func() {
		if err := server.ListenAndServe(); err != http.ErrServerClosed {
			log.Fatal(err)
		}
	}()
	<-stop.Done()
	server.Shutdown(context.Background())
}
