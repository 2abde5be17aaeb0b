package ingest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/ingest/access"
)

// TokenLine is a line of the listing of tokens.
type TokenLine struct {
	Type string `json:"type"`
	access.Token
}

// LineToken is the type of a TokenLine.
const LineToken = "token"

// Revocation is the body of POST /v1/tokens/revoke.
type Revocation struct {
	// Token is a name, an id or the digest of a secret.
	Token string `json:"token"`
}

func (r *Role) getTokens(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	q, refused := parseQuery(req.URL.RawQuery, []string{"all"}, grant)
	if refused == nil {
		refused = r.within(req.Context(), r.gate.registry.CatchUp)
	}
	if refused != nil {
		return refused
	}
	tokens := slices.DeleteFunc(r.gate.registry.List(), func(t access.Token) bool { return t.State != access.Active && !q.all })
	s := newStream(r, w, q)
	s.run(req.Context(), func() error {
		for _, t := range tokens {
			if err := writeAll(s, TokenLine{LineToken, t}); err != nil {
				return err
			}
		}
		return writeAll(s, EndLine{Type: LineEnd, Count: len(tokens)})
	})
	return nil
}

func (r *Role) postToken(w http.ResponseWriter, req *http.Request, _ access.Grant) *refusal {
	var spec access.Spec
	if refused := r.readObject(w, req, &spec); refused != nil {
		return refused
	}
	if err := spec.Check(time.Now()); err != nil {
		return refuse(http.StatusBadRequest, err.Error())
	}
	if r.gate.keyring.Holds(spec.SHA256) {
		return refuseField(http.StatusConflict, "sha256", "is that of a token in a file")
	}
	return r.changeTokens(req.Context(), w, func(ctx context.Context, by access.Deed) (access.Token, error) {
		return r.gate.registry.Create(ctx, spec, by)
	})
}

func (r *Role) postRevoke(w http.ResponseWriter, req *http.Request, _ access.Grant) *refusal {
	var asked Revocation
	if refused := r.readObject(w, req, &asked); refused != nil {
		return refused
	}
	return r.changeTokens(req.Context(), w, func(ctx context.Context, by access.Deed) (access.Token, error) {
		return r.gate.registry.Revoke(ctx, asked.Token, by)
	})
}

func (r *Role) changeTokens(ctx context.Context, w http.ResponseWriter, change func(context.Context, access.Deed) (access.Token, error)) *refusal {
	who, _ := ctx.Value(actorKey{}).(actor)
	ctx, cancel := context.WithTimeout(ctx, r.limits.appendWait)
	defer cancel()
	t, err := change(ctx, access.Deed{Actor: who.name, Note: who.note})
	switch {
	case errors.Is(err, access.ErrConflict):
		return refuse(http.StatusConflict, err.Error())
	case errors.Is(err, access.ErrNoToken):
		return refuse(http.StatusNotFound, err.Error())
	case err != nil:
		return unavailable(err)
	}
	slog.Info("a token is "+t.State, "name", t.Name, "id", t.ID, "role", t.Role, "actor", who.name)
	writeJSON(w, http.StatusOK, TokenLine{LineToken, t})
	return nil
}
