package consumer_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/memvigil/memvigil/consumer"
)

// A verdict and the cursor are saved together, so each is saved once, whenever the program dies.
func ExampleReader_Cursor() {
	var db *sql.DB // yours
	ctx := context.Background()

	cursor := consumer.Start
	if err := db.QueryRowContext(ctx, `SELECT cursor FROM place`).Scan(&cursor); err != nil {
		log.Fatal(err)
	}
	verdicts, err := consumer.Open(ctx, consumer.Config{Brokers: []string{"localhost:9092"}, TopicPrefix: "memvigil."}, cursor)
	if err != nil {
		log.Fatal(err)
	}
	defer verdicts.Close()
	for {
		v, err := verdicts.Next(ctx)
		if err == nil {
			_, err = db.ExecContext(ctx, `WITH saved AS (INSERT INTO verdicts VALUES ($1, $2, $3, $4)) UPDATE place SET cursor = $5`,
				v.ID, v.Kind, v.Store, v.Key, verdicts.Cursor())
		}
		if err != nil {
			log.Print(err)
			return
		}
	}
}

func Example() {
	// A deployment in which somebody has changed the key prefs of the store mem.
	brokers, prefix, stop := consumer.Tampered()
	defer stop()
	ctx, cfg := context.Background(), consumer.Config{Brokers: brokers, TopicPrefix: prefix}

	verdicts, err := consumer.Open(ctx, cfg, consumer.Start)
	if err != nil {
		log.Fatal(err)
	}
	defer verdicts.Close()
	v, err := verdicts.Next(ctx)
	fmt.Println(v.Kind, v.Store, v.Key, err)

	quarantine, err := consumer.Watch(ctx, cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer quarantine.Close()
	if err := quarantine.Wait(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(quarantine.Held("mem", "prefs", ""))
	fmt.Println(quarantine.Held("mem", "notes", ""))
	// Output:
	// divergence mem prefs <nil>
	// true <nil>
	// false <nil>
}
