// A small web service: each request renders a cart and keeps it in a cache of bounded size.
// Its argument is how many kB of every request it keeps for good. It prints its port.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"math/rand"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
)

type item struct {
	ID   int
	Text string
}

func main() {
	leakKB, _ := strconv.Atoi(os.Args[1])
	var lock sync.Mutex
	var lost [][]byte
	cache := map[string][]byte{}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cart := make([]item, 50+rand.Intn(200))
		for i := range cart {
			cart[i] = item{rand.Int(), strings.Repeat("x", 100+rand.Intn(100))}
		}
		body, _ := json.Marshal(cart)

		lock.Lock()
		cache[r.URL.Path] = body
		if leakKB > 0 {
			lost = append(lost, bytes.Repeat(body[:1000], leakKB))
		}
		lock.Unlock()
		fmt.Fprintln(w, len(body))
	})))
}
