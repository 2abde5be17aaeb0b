package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// Window is how far a request's timestamp may be from the handler's clock.
	Window = 5 * time.Minute
	// SignatureHeader is on requests and replies.
	SignatureHeader = "webhook-signature"

	idHeader        = "webhook-id"
	timestampHeader = "webhook-timestamp"

	maxSecrets                     = 8
	minSecretBytes, maxSecretBytes = 24, 64
)

// Secrets all sign, and any of them verifies, so that one can be replaced while both sides run.
type Secrets [][]byte

// Secrets are ASCII, so dropping marks and zeros reads UTF-16 too.
var plain = strings.NewReplacer("\xef\xbb\xbf", "", "\xff\xfe", "", "\xfe\xff", "", "\x00", "", "\r\n", "\n", "\r", "\n")

// ParseSecrets reads secrets in the Standard Webhooks form, with white space
// between them. A # begins a comment.
func ParseSecrets(text string) (secrets Secrets, err error) {
	for n, line := range strings.Split(plain.Replace(plain.Replace(text)), "\n") {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(line) {
			digits, marked := strings.CutPrefix(word, "whsec_")
			secret, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(digits, "="))
			if !marked || err != nil || len(secret) < minSecretBytes || len(secret) > maxSecretBytes {
				return nil, fmt.Errorf(`line %d: a secret is whsec_ and then %d to %d bytes in base64; make one with: echo "whsec_$(openssl rand -base64 32)"`,
					n+1, minSecretBytes, maxSecretBytes)
			}
			secrets = append(secrets, secret)
		}
	}
	if len(secrets) == 0 {
		return nil, errors.New("there is no secret")
	} else if len(secrets) > maxSecrets {
		return nil, fmt.Errorf("there are %d secrets, and the limit is %d", len(secrets), maxSecrets)
	}
	return secrets, nil
}

// Attempt names one delivery of a request, as its headers spell it.
type Attempt struct{ ID, Timestamp string }

// AttemptOf reads a request's headers. A full stop in either would let one
// signed text pass for another, such as a reply for a request.
func AttemptOf(h http.Header) (a Attempt, at time.Time, ok bool) {
	a = Attempt{h.Get(idHeader), h.Get(timestampHeader)}
	seconds, err := strconv.ParseInt(a.Timestamp, 10, 64)
	return a, time.Unix(seconds, 0), err == nil && a.ID != "" && !strings.Contains(a.ID, ".")
}

// SetHeaders is the reverse of AttemptOf.
func (a Attempt) SetHeaders(h http.Header) {
	h.Set(idHeader, a.ID)
	h.Set(timestampHeader, a.Timestamp)
}

// Request is what a request's signature covers ahead of its body.
func (a Attempt) Request() string { return a.ID + "." + a.Timestamp + "." }

// Reply is what a reply's signature covers ahead of its body.
func (a Attempt) Reply(status int) string { return "reply." + a.Request() + strconv.Itoa(status) + "." }

// Sign returns the signature header.
func (s Secrets) Sign(head string, body []byte) string {
	return strings.Join(s.signatures(head, body), " ")
}

// Verify reports whether any signature in header is by any of the secrets.
func (s Secrets) Verify(header, head string, body []byte) bool {
	given := strings.Fields(header)
	return slices.ContainsFunc(s.signatures(head, body), func(want string) bool {
		return slices.ContainsFunc(given, func(got string) bool { return hmac.Equal([]byte(got), []byte(want)) })
	})
}

func (s Secrets) signatures(head string, body []byte) (all []string) {
	for _, secret := range s {
		mac := hmac.New(sha256.New, secret)
		mac.Write([]byte(head))
		mac.Write(body)
		all = append(all, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	return all
}
