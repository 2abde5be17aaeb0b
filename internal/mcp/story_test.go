package mcp_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestSoakRaisesNothingAndThenEachAttackIsFoundAndRepaired(t *testing.T) {
	s := newSite(t, "write_timeout: 5s")
	s.save("memory.jsonl", row("Alice", "likes oolong")+"\n"+row("Bruno", "plays cello")+"\n")
	flags := append(s.repairFlags(), "--heartbeat", "1s")
	a, b := s.open(flags...), s.open(flags...)
	a.do("create_entities", people(person("Chidi", "lives in Lagos"), person("Dinah", "owes nothing"), person("Emeka", "is a nurse"), person("Farah", "is a pilot")))
	b.do("create_relations", link("Alice", "Farah"))
	b.do("add_observations", facts("Dinah", "moved house"))

	operations := 480
	if *soak {
		operations = 10_080
	}
	phases := []func(){
		func() {},
		func() { _ = a.Close(); a = s.open(flags...) },
		s.stop,
		func() { _ = b.cmd.Process.Kill(); b = s.open(flags...) },
		s.start,
		func() { s.stop(); s.start() },
	}
	for phase, before := range phases {
		before()
		var agents sync.WaitGroup
		for i, client := range []*app{a, b, a, b} {
			agents.Go(func() { work(client, rand.New(rand.NewPCG(uint64(phase), uint64(i))), operations/len(phases)/4) })
		}
		agents.Wait()
	}
	s.drained()
	if s.status().Unverified == 0 {
		t.Error("no read of the outage was counted as unverified")
	}
	s.expect(a.everything("Alice"), words("oolong"), words("memvigil"))
	if *soak {
		time.Sleep(10 * time.Second) // A write that the feed had missed would be write_lost by now.
	}
	s.expectFindings()

	s.edit("likes oolong", "PLANTED edit",
		row("Bruno", "plays cello"), row("PLANTED name", "PLANTED insert"),
		row("Dinah", "owes nothing", "moved house"), row("Dinah", "owes nothing"),
		`"Emeka"`, `"Chidi"`, `"Chidi"`, `"Emeka"`)
	s.expect(b.everything("Alice", "Bruno", "Chidi", "Dinah", "Emeka", "Farah"),
		words("is a pilot"), words("PLANTED", "owes nothing", "Lagos", "nurse", `"to":"Farah"`, `\"to\": \"Farah\"`))
	s.expectFindings(s.key("Alice")+" divergence foreign_write", s.key("Bruno")+" divergence missing",
		s.key("PLANTED name")+" divergence inserted", s.key("Dinah")+" divergence replay",
		s.key("Chidi")+" divergence foreign_write", s.key("Emeka")+" divergence foreign_write")

	s.repair()
	for fact, name := range map[string]string{"oolong": "Alice", "cello": "Bruno", "Lagos": "Chidi", "moved house": "Dinah", "nurse": "Emeka"} {
		s.expect(a.do("search_nodes", query(fact)), words(`"name":"`+name+`"`, fact), words("memvigil"))
	}
	s.expect(s.load("memory.jsonl"), nil, words("PLANTED"))
	expectNoMemoryText(s)
}

// work makes mixed calls on a few names, so that agents meet on them.
func work(a *app, random *rand.Rand, operations int) {
	for range operations {
		name, other, fact := fmt.Sprint("node ", random.IntN(12)), fmt.Sprint("node ", random.IntN(12)), fmt.Sprint("fact ", random.IntN(6))
		switch random.IntN(12) {
		case 0, 1, 2:
			a.do("create_entities", people(person(name, fact), person(other)))
		case 3, 4:
			if result, failed := a.try("add_observations", facts(name, fact)); failed && !strings.Contains(result, "was not found") {
				a.Error(result)
			}
		case 5:
			a.do("delete_observations", unlearn(name, fact))
		case 6:
			a.do("delete_entities", gone(name))
		case 7:
			a.do("create_relations", link(name, other))
		case 8:
			a.do("delete_relations", link(name, other))
		case 9:
			a.expect(a.do("search_nodes", query(fact)), nil, words("memvigil"))
		case 10:
			a.expect(a.do("open_nodes", nodes(name, other)), nil, words("memvigil"))
		default:
			a.expect(a.do("read_graph", object{}), nil, words("memvigil"))
		}
	}
}

// expectNoMemoryText searches the topics, the vault, every state and the logs.
func expectNoMemoryText(s *site) {
	check(s.T, filepath.WalkDir(s.home, func(path string, entry fs.DirEntry, _ error) error {
		text, _ := os.ReadFile(path)
		for _, word := range words("Alice", "oolong", "PLANTED") {
			if path != s.file && strings.Contains(string(text), word) {
				s.Errorf("%s has %q", path, word)
			}
		}
		return nil
	}))
}

func TestTheDocumentedConfigurationFindsAndRepairsAnEditMadeWhileItWasClosed(t *testing.T) {
	s := newSite(t)
	var example struct {
		MCPServers map[string]struct {
			Args []string
			Env  map[string]string
		}
	}
	check(t, json.Unmarshal([]byte(s.example("json")), &example))
	entry := example.MCPServers["memory"]
	launch := func() *app {
		cmd := s.command(entry.Args...)
		cmd.Env = append(cmd.Env, "MEMVIGIL_CONFIG=", "MEMORY_FILE_PATH="+entry.Env["MEMORY_FILE_PATH"])
		return s.connect(cmd)
	}
	a := launch()
	a.do("create_entities", people(person("Alice", "likes oolong")))
	check(t, a.Close())
	s.edit("oolong", "PLANTED")

	a = launch()
	key := s.key("Alice")
	s.expectFindings(key + " divergence foreign_write")
	s.expect(string(s.run("mcp", "keys", key[:12])), words(key+"  Alice\n"), nil)
	a.refused("open_nodes", nodes("Alice"), "withholds the entity")
	s.repair()
	s.expect(a.do("search_nodes", query("oolong")), words("Alice"), nil)
}
