package mcp

import (
	"fmt"
	"slices"
)

// plan is what a writing call should do, worked out as the server will.
type plan struct {
	arguments
	secret secret
	graph  *graph
	// next is what each key that the call names should hold afterwards.
	next map[string][]item
	// basis is the keys whose present content the call relies on, each with the call's own name for it.
	basis map[string]string
	// structured and said are its result. They hold nothing but the call's own words.
	structured object
	said       string
	// refusal is the error that the server would give.
	refusal error
}

var planners = map[string]func(*plan, object){
	"create_entities":     func(p *plan, args object) { p.create(args, "entities", p.entity) },
	"create_relations":    func(p *plan, args object) { p.create(args, "relations", p.relation) },
	"add_observations":    (*plan).addObservations,
	"delete_observations": (*plan).deleteObservations,
	"delete_entities":     (*plan).deleteEntities,
	"delete_relations":    (*plan).deleteRelations,
}

func newPlan(s secret, g *graph, tool string, args object) *plan {
	p := &plan{secret: s, graph: g, next: map[string][]item{}, basis: map[string]string{}}
	planners[tool](p, args)
	return p
}

// rely returns the key of i, and what it holds so far in the call.
func (p *plan) rely(i item) (key string, items []item) {
	key = p.secret.key(i)
	p.basis[key] = describe(i)
	if _, touched := p.next[key]; !touched {
		p.next[key] = slices.Clone(p.graph.items[key])
	}
	return key, p.next[key]
}

func describe(i item) string {
	if i.Type == relation {
		return fmt.Sprintf("the relation %s %s %s", encode(i.From), encode(i.RelationType), encode(i.To))
	}
	return fmt.Sprintf("the entity %s", encode(i.Name))
}

// create adds a name twice if the call has it twice: the server looks only at the file.
func (p *plan) create(args object, field string, read func(object) item) {
	created := []item{}
	for _, o := range p.objects(args, field) {
		i := read(o)
		if key, items := p.rely(i); p.graph.items[key] == nil {
			p.next[key], created = append(items, i), append(created, i.shown())
		}
	}
	p.echo(field, created)
}

func (p *plan) addObservations(args object) {
	type result struct {
		EntityName string `json:"entityName"`
		Added      []any  `json:"addedObservations"`
	}
	results := []result{}
	for _, o := range p.objects(args, "observations") {
		r := result{p.text(o, "entityName"), []any{}}
		contents := p.texts(o, "contents")
		_, items := p.rely(named(r.EntityName))
		if len(items) == 0 {
			p.refusal = fmt.Errorf("%s was not found", describe(named(r.EntityName)))
			continue
		}
		had, _ := items[0].Observations.([]any)
		for _, content := range contents {
			if !slices.Contains(had, any(content)) {
				r.Added = append(r.Added, content)
			}
		}
		items[0].Observations, results = append(append([]any{}, had...), r.Added...), append(results, r)
	}
	p.echo("results", results)
}

func (p *plan) deleteObservations(args object) {
	for _, o := range p.objects(args, "deletions") {
		unwanted := p.texts(o, "observations")
		if _, items := p.rely(named(p.text(o, "entityName"))); len(items) > 0 {
			had, _ := items[0].Observations.([]any)
			items[0].Observations = slices.DeleteFunc(append([]any{}, had...), func(v any) bool { return among(unwanted, v) })
		}
	}
	p.deleted("Observations")
}

// deleteEntities relies on nothing, so that what is withheld can be deleted.
func (p *plan) deleteEntities(args object) {
	names := p.texts(args, "entityNames")
	for _, name := range names {
		p.next[p.secret.key(named(name))] = nil
	}
	for key, items := range p.graph.items {
		if among(names, items[0].From) || among(names, items[0].To) {
			p.next[key] = nil
		}
	}
	p.deleted("Entities")
}

func (p *plan) deleteRelations(args object) {
	for _, o := range p.objects(args, "relations") {
		p.next[p.secret.key(p.relation(o))] = nil
	}
	p.deleted("Relations")
}

func among(texts []string, value any) bool {
	text, ok := value.(string)
	return ok && slices.Contains(texts, text)
}

func (p *plan) echo(field string, list any) {
	p.structured, p.said = object{field: list}, string(encodeIndented(list, "  "))
}

func (p *plan) deleted(what string) {
	p.said = what + " deleted successfully"
	p.structured = object{"success": true, "message": p.said}
}
