package streams

import "github.com/segmentio/kafka-go"

// PartitionOf returns the partition that Java's Kafka producer picks for a key:
// its murmur2 hash modulo partitions, which must be positive.
func PartitionOf(key string, partitions int) int {
	numbers := smallNumbers
	if partitions > len(numbers) {
		numbers = sequence(partitions)
	}
	balancer := kafka.Murmur2Balancer{Consistent: true}
	return balancer.Balance(kafka.Message{Key: []byte(key)}, numbers[:partitions]...)
}

// smallNumbers spares PartitionOf an allocation: the balancer wants a list.
var smallNumbers = sequence(1024)

func sequence(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
