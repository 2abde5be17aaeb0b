package mcp

import "fmt"

// arguments reads a call's arguments as strictly as the server's schemas do,
// and keeps the first fault. A call that cannot be read cannot be ledgered.
type arguments struct{ err error }

func (a *arguments) fail(field, want string) {
	if a.err == nil {
		a.err = fmt.Errorf("invalid arguments: %q must be %s", field, want)
	}
}

func (a *arguments) text(o object, field string) string {
	text, ok := o[field].(string)
	if !ok {
		a.fail(field, "a string")
	}
	return text
}

func (a *arguments) texts(o object, field string) []string {
	return listOf[string](a, o, field, "an array of strings")
}

func (a *arguments) objects(o object, field string) []object {
	return listOf[object](a, o, field, "an array of objects")
}

func (a *arguments) relation(o object) item {
	return item{Type: relation, From: a.text(o, "from"), To: a.text(o, "to"), RelationType: a.text(o, "relationType")}
}

func (a *arguments) entity(o object) item {
	a.texts(o, "observations")
	return item{Type: entity, Name: a.text(o, "name"), EntityType: a.text(o, "entityType"), Observations: o["observations"]}
}

func listOf[T any](a *arguments, o object, field, want string) []T {
	values, ok := o[field].([]any)
	list := make([]T, len(values))
	for i := 0; ok && i < len(values); i++ {
		list[i], ok = values[i].(T)
	}
	if !ok {
		a.fail(field, want)
	}
	return list
}
