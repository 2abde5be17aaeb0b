package manual

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

func TestAPageThatIsWrongFails(t *testing.T) {
	t.Parallel()
	for name, wrong := range map[string]struct{ markdown, hooks, want string }{
		"a flag":         {markdown: "```sh\nmemvigil version\nmemvigil check --strict\n```", want: "page.md:3: memvigil check --strict"},
		"in a pipe":      {markdown: "```bash\nmemvigil check none.yaml | cat\n```", want: "the exit status is 1"},
		"a server":       {markdown: "```sh\nmemvigil up --config none.yaml &\n```", want: "the server has ended"},
		"its output":     {markdown: "```sh\necho tea\n```\n\n```text\ncoffee\n```", want: "shows a line that was not printed"},
		"a hook":         {markdown: "```sh\ntrue\n```", hooks: "-- after true --\nfalse\ntrue\n", want: "a hook failed at: false"},
		"no failure":     {markdown: "```sh\ntrue\n```", hooks: "-- exits 1 true --\n", want: "should be 1"},
		"an unused hook": {markdown: "```sh\ntrue\n```", hooks: "-- after false --\n", want: "no further command"},
	} {
		t.Run(name, func(t *testing.T) {
			p := parsePage("page.md", []byte(wrong.markdown))
			script, err := newScript(p, txtar.Parse([]byte(wrong.hooks)))
			if err == nil {
				err = newSite(t).follow(p, script)
			}
			if err == nil || !strings.Contains(err.Error(), wrong.want) {
				t.Errorf("got %v; want %q", err, wrong.want)
			}
		})
	}
}

func TestOnlyTheTestsOwnAddressesAreLeft(t *testing.T) {
	s := newSite(t)
	server, other := s.address("7411"), s.address("7412")
	for text, want := range map[string]string{
		"curl http://localhost:7411/v1":            "curl http://" + server + "/v1",
		"--listen 0.0.0.0:7411 --listen :7412":     "--listen " + server + " --listen " + other,
		"--listen 10.0.0.1:7412 --data /var/lib/x": "--listen " + other + " --data " + s.root + "/var/lib/x",
		`{"offset":7411} user:7411`:                `{"offset":7411} user:7411`,
	} {
		if got := s.localise(text); got != want {
			t.Errorf("%s became %s; want %s", text, got, want)
		}
	}
}
