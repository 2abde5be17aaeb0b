// Package e2e holds the tests that run the real programs against a real
// Postgres and a real Kafka broker.
package e2e
