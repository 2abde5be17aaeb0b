package mcp_test

import (
	"context"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

type object = map[string]any

// app is a client application with its own server.
type app struct {
	*site
	*sdk.ClientSession
	cmd *exec.Cmd
}

// open starts a proxy with those flags, on the real server.
func (s *site) open(flags ...string) *app {
	return s.connect(s.command(slices.Concat([]string{"mcp"}, flags, []string{"--", "node", serverScript()})...))
}

func (s *site) repairFlags() []string {
	return []string{"--send-values", "--callback-listen", s.callback, "--callback-secret-file", s.path("callback.secret")}
}

func (s *site) connect(cmd *exec.Cmd) *app {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "desk", Version: "1"}, nil).Connect(ctx, &sdk.CommandTransport{Command: cmd}, nil)
	check(s.T, err)
	s.Cleanup(func() { _ = session.Close() })
	return &app{s, session, cmd}
}

// try returns the whole result as JSON, so that a search of it covers every field.
func (a *app) try(tool string, arguments any) (result string, failed bool) {
	ctx, cancel := context.WithTimeout(a.Context(), patience)
	defer cancel()
	r, err := a.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return "protocol error: " + err.Error(), true
	}
	return string(must(json.Marshal(r))), r.IsError
}

func (a *app) do(tool string, arguments any) string {
	a.Helper()
	result, failed := a.try(tool, arguments)
	if failed {
		a.Errorf("%s failed: %s", tool, result)
	}
	return result
}

func (a *app) refused(tool string, arguments any, why string) string {
	a.Helper()
	result, failed := a.try(tool, arguments)
	if !failed || !strings.Contains(result, why) {
		a.Errorf("%s was not refused with %q: %s", tool, why, result)
	}
	return result
}

// everything is all that the model can get by any reading call.
func (a *app) everything(names ...string) string {
	a.Helper()
	resource, err := a.ReadResource(a.Context(), &sdk.ReadResourceParams{URI: "memory://knowledge-graph"})
	check(a.T, err)
	opened, _ := a.try("open_nodes", nodes(names...))
	return a.do("read_graph", object{}) + a.do("search_nodes", query("")) + opened + string(must(json.Marshal(resource)))
}

func (s *site) expect(text string, has, lacks []string) {
	s.Helper()
	for _, word := range slices.Concat(has, lacks) {
		if want := slices.Contains(has, word); strings.Contains(text, word) != want {
			s.Errorf("having %q should be %v: %.2000s", word, want, text)
		}
	}
}

func words(list ...string) []string { return append([]string{}, list...) }
func nodes(names ...string) object  { return object{"names": words(names...)} }
func query(text string) object      { return object{"query": text} }
func gone(names ...string) object   { return object{"entityNames": names} }

func person(name string, facts ...string) object {
	return object{"name": name, "entityType": "person", "observations": words(facts...)}
}

func people(list ...object) object { return object{"entities": list} }

func link(from, to string) object {
	return object{"relations": []object{{"from": from, "to": to, "relationType": "knows"}}}
}

func facts(name string, contents ...string) object {
	return object{"observations": []object{{"entityName": name, "contents": contents}}}
}

func unlearn(name string, contents ...string) object {
	return object{"deletions": []object{{"entityName": name, "observations": contents}}}
}

// row is an entity as the server saves it.
func row(name string, facts ...string) string {
	return `{"type":"entity","name":"` + name + `","entityType":"person","observations":` + string(must(json.Marshal(words(facts...)))) + "}"
}
