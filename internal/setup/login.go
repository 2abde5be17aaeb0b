package setup

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
)

// roleMark is the comment by which uninstall knows a role as ours.
const roleMark = "made by memvigil init"

// Roles share one namespace across a cluster, so ours have the database's oid.
func (d *Database) feedRole() string   { return fmt.Sprintf("memvigil_%d", d.oid) }
func (d *Database) repairRole() string { return d.feedRole() + "_repair" }

func loginOf(dsn string) (user, password string) {
	cfg, err := pgx.ParseConfig(dsn)
	if err != nil || dsn == "" {
		return "", ""
	}
	return cfg.User, cfg.Password
}

// lockedOut names our roles that refuse the password in a DSN, as they do when init wrote a new one and its SQL was not run.
func (d *Database) lockedOut(ctx context.Context, dsns ...string) (roles []string) {
	const wrongPassword = "SQLSTATE 28P01"
	for _, dsn := range dsns {
		role, password := loginOf(dsn)
		if role != d.feedRole() && role != d.repairRole() || password == "" {
			continue
		}
		if own, err := Connect(ctx, dsn); err == nil {
			own.Close()
		} else if strings.Contains(err.Error(), wrongPassword) {
			roles = append(roles, role)
		}
	}
	return roles
}

var dsnPair = regexp.MustCompile(`([^\s=]+)\s*=\s*('(?:[^'\\]|\\.)*'|(?:[^\s\\]|\\.)*)`)

// withLogin puts a login of our own, which needs no quoting, in place of a DSN's.
func withLogin(dsn, user, password string) string {
	scheme, rest, isURL := strings.Cut(dsn, "://")
	if !isURL || scheme != "postgres" && scheme != "postgresql" {
		var pairs []string
		for _, pair := range dsnPair.FindAllStringSubmatch(dsn, -1) {
			if pair[1] != "user" && pair[1] != "password" {
				pairs = append(pairs, pair[0])
			}
		}
		return strings.Join(append(pairs, "user="+user, "password="+password), " ")
	}
	if login, _, _ := strings.Cut(rest, "/"); strings.Contains(login, "@") {
		rest = rest[strings.LastIndex(login, "@")+1:]
	}
	rest, query, _ := strings.Cut(rest, "?")
	separator := "?"
	for pair := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(pair, "=")
		if name, _ = url.QueryUnescape(name); name != "" && name != "user" && name != "password" {
			rest, separator = rest+separator+pair, "&"
		}
	}
	return fmt.Sprintf("%s://%s:%s@%s", scheme, user, password, rest)
}

// verifier is a password as Postgres stores it, so that neither the screen nor the server's log shows the password.
func verifier(password string) (string, error) {
	const rounds = 4096
	salt := []byte(rand.Text()[:16])
	salted, err := pbkdf2.Key(sha256.New, password, salt, rounds, sha256.Size)
	if err != nil {
		return "", err
	}
	key := func(label string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(label))
		return mac.Sum(nil)
	}
	stored, text := sha256.Sum256(key("Client Key")), base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", rounds, text(salt), text(stored[:]), text(key("Server Key"))), nil
}
