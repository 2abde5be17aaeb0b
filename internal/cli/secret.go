package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/seal"
	"github.com/memvigil/memvigil/schemas"
)

// maxSealedLine limits a line that "secret open" reads.
const maxSealedLine = 4 << 20

// Secret is the commands that work with the secret key, with no server.
type Secret struct {
	Init SecretInit `cmd:"" default:"withargs" help:"Make the key file. This is the default."`
	Open SecretOpen `cmd:"" help:"Show the real names behind sealed ones."`
	Seal SecretSeal `cmd:"" help:"Show a key, a source or a hash as the topics have it."`
}

// SecretPlace is the flags of every secret command.
type SecretPlace struct {
	Config  string `short:"c" placeholder:"FILE" env:"MEMVIGIL_CONFIG" help:"YAML configuration file."`
	KeyFile string `placeholder:"FILE" help:"The key file, in place of the configuration's secret.key_file."`
}

func (p SecretPlace) path() (string, error) {
	if p.KeyFile != "" {
		return p.KeyFile, nil
	}
	cfg, err := config.Peek(Place{Config: p.Config}.source())
	switch {
	case err != nil:
		return "", err
	case cfg.Secret == nil || cfg.Secret.KeyFile == "":
		return "", errors.New("no secret key is configured: give --key-file, or give --config a file with secret.key_file")
	}
	return cfg.Secret.KeyFile, nil
}

func (p SecretPlace) key() (*seal.Key, error) {
	path, err := p.path()
	if err != nil {
		return nil, err
	}
	return seal.Load(&config.Secret{KeyFile: path, Names: true})
}

// SecretInit makes the key.
type SecretInit struct{ SecretPlace }

// Help implements kong.HelpProvider.
func (*SecretInit) Help() string {
	return `It overwrites nothing. Run it as the user that runs memvigil, and before the first start: a log keeps the key that it was begun with.

Example:

  memvigil secret --config memvigil.yaml`
}

// Run implements the command.
func (c *SecretInit) Run(console *Console) error {
	path, err := c.path()
	if err == nil {
		err = seal.Create(path)
	}
	if err != nil {
		return err
	}
	key, err := seal.Load(&config.Secret{KeyFile: path})
	if err == nil {
		_, err = fmt.Fprintf(console.Out, "Made %s, with the fingerprint %s.\nBack it up, apart from the log: a log that is begun with it cannot be used without it.\n",
			word(path), key.Fingerprint())
	}
	return err
}

// SecretOpen opens names.
type SecretOpen struct {
	Names []string `arg:"" optional:"" help:"Sealed names. With none, standard input is copied with each one in it opened."`
	SecretPlace
}

// Help implements kong.HelpProvider.
func (*SecretOpen) Help() string {
	return `Names are written as they would be inside a JSON string, so JSON Lines stay valid. The exit status is 1 if the key does not open one.

Examples:

  memvigil secret open '~Zx3…Qw.' --config memvigil.yaml
  memvigil secret open --key-file secret.key < verdicts.jsonl`
}

// Run implements the command.
func (c *SecretOpen) Run(console *Console) error {
	key, err := c.key()
	if err != nil {
		return err
	}
	in, shut := console.In, 0
	if len(c.Names) > 0 {
		in = strings.NewReader(strings.Join(c.Names, "\n"))
	}
	open := func(sealed string) string {
		name, ok := key.Open(sealed)
		if !ok {
			shut++
		}
		return inJSON(name)
	}
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	for lines.Buffer(nil, maxSealedLine); lines.Scan(); {
		line := lines.Text()
		if len(c.Names) > 0 && !seal.Sealed.MatchString(line) {
			shut++
		}
		if _, err := fmt.Fprintln(console.Out, seal.Sealed.ReplaceAllStringFunc(line, open)); err != nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("a line is over the limit of %d MiB", maxSealedLine>>20)
	case err == nil && shut > 0:
		return fmt.Errorf("the key %s did not seal %s, left as given", key.Fingerprint(), count(shut, "name"))
	default:
		return err
	}
}

func inJSON(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // Every string has a JSON form.
	safe := harmless([]byte(quoted.String()))
	return string(safe[1 : len(safe)-1])
}

// SecretSeal seals a name or a hash.
type SecretSeal struct {
	Name string `arg:"" help:"A key or a source."`
	Hash bool   `help:"It is a content hash."`
	SecretPlace
}

// Help implements kong.HelpProvider.
func (*SecretSeal) Help() string {
	return `Use it to search the topics, or to compare a plain hash with one in a verdict.

Example:

  memvigil secret seal user:42 --config memvigil.yaml`
}

// Run implements the command.
func (c *SecretSeal) Run(console *Console) error {
	key, err := c.key()
	if err != nil {
		return err
	}
	sealed := key.Name(c.Name)
	if c.Hash {
		plain, err := schemas.ParseHash(c.Name)
		if err != nil {
			return fmt.Errorf("the hash %w", err)
		}
		sealed = key.Hash(plain).String()
	}
	_, err = io.WriteString(console.Out, sealed+"\n")
	return err
}

func secretText(s *config.Secret) string {
	if s.Names {
		return s.KeyFile + " hides hashes and names"
	}
	return s.KeyFile + " hides hashes, but not names"
}
