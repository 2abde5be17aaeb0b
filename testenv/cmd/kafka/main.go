// Command kafka serves testenv's broker to tests in other languages.
//
// It prints the broker's address, and removes the broker at the first line of
// its input, or when that ends, as it does when its parent dies.
package main

import (
	"bufio"
	"context"
	"fmt"
	"os"

	"github.com/memvigil/memvigil/testenv"
)

func main() {
	broker, err := testenv.StartKafka(context.Background(), testenv.KafkaOptions{})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer broker.Stop()
	fmt.Println(broker.Brokers[0])
	bufio.NewScanner(os.Stdin).Scan()
}
