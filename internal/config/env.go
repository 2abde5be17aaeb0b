package config

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

const envPrefix = "MEMVIGIL_"

var (
	notInEnvName = regexp.MustCompile(`[^A-Z0-9]`)
	envSection   = regexp.MustCompile(`^MEMVIGIL_(KAFKA|SECRET|SNAPSHOTS|STORES|VAULT)_`)
	// Kubernetes sets such variables for a service whose name begins with ours.
	serviceLink = regexp.MustCompile(`_(SERVICE_HOST$|SERVICE_PORT|PORT$|PORT_\d)`)
)

// envName is the variable that overrides a setting.
func envName(path string) string {
	return envPrefix + notInEnvName.ReplaceAllString(strings.ToUpper(path), "_")
}

// applyEnv applies the variables that name a setting. An empty one is not set.
func (l *loader) applyEnv(env []string) {
	settings := map[string][][]string{}
	l.eachSetting(reflect.TypeFor[Config](), nil, func(path []string) {
		name := envName(strings.Join(path, "."))
		settings[name] = append(settings[name], path)
	})
	for _, pair := range slices.Sorted(slices.Values(env)) {
		name, value, _ := strings.Cut(pair, "=")
		switch paths := settings[name]; {
		case value == "" || !strings.HasPrefix(name, envPrefix):
		case len(paths) == 0:
			l.unknownEnv(name, slices.Sorted(maps.Keys(settings)))
		case len(paths) > 1:
			l.failAt(name, "fits more than one store; rename one of them")
		default:
			l.override(paths[0], value, name)
		}
	}
}

// unknownEnv refuses what was surely meant as a setting. Other programs, and
// our own commands, have variables with the same prefix.
func (l *loader) unknownEnv(name string, known []string) {
	for i := range known {
		known[i] = strings.TrimPrefix(known[i], envPrefix)
	}
	switch near := nearest(strings.TrimPrefix(name, envPrefix), known); {
	case near != "":
		l.failAt(name, "unknown setting; did you mean "+envPrefix+near+"?")
	case name == envPrefix+"BROKERS":
		l.failAt(name, "unknown setting; did you mean "+envName("kafka.brokers")+"?")
	case strings.HasPrefix(name, envName("sinks.")) && !serviceLink.MatchString(name):
		l.failAt(name, "unknown setting, or a sink that is not in the file")
	case envSection.MatchString(name) && !serviceLink.MatchString(name):
		l.failAt(name, "unknown setting, or a store that is not in the file")
	}
}

// eachSetting visits the path of every setting that one piece of text can set.
func (l *loader) eachSetting(t reflect.Type, path []string, visit func([]string)) {
	if isSwitch(t) {
		visit(path)
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t.Kind() == reflect.Struct:
		for name, index := range fieldsOf(t) {
			l.eachSetting(t.FieldByIndex(index).Type, append(slices.Clone(path), name), visit)
		}
	case t == reflect.TypeOf(l.cfg.Stores):
		for name := range l.cfg.Stores {
			l.eachSetting(t.Elem(), append(slices.Clone(path), name), visit)
		}
	case t == reflect.TypeOf(l.cfg.Sinks):
		for name := range l.cfg.Sinks {
			l.eachSetting(t.Elem(), append(slices.Clone(path), name), visit)
		}
	case t.Kind() == reflect.Map:
	case t.Kind() != reflect.Slice || t.Elem().Kind() == reflect.String:
		visit(path)
	}
}

func (l *loader) override(path []string, text, origin string) {
	setting := strings.Join(path, ".")
	maps.DeleteFunc(l.origins, func(at, _ string) bool { return strings.HasPrefix(at, setting+"[") })
	l.origins[setting] = origin
	if err := setPath(reflect.ValueOf(&l.cfg).Elem(), path, text); err != nil {
		l.fail(setting, "%v", err)
	}
}

func setPath(v reflect.Value, path []string, text string) error {
	switch {
	case len(path) == 0:
		return setText(v, text)
	case v.Kind() == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return setPath(v.Elem(), path, text)
	case v.Kind() == reflect.Map:
		key, item := reflect.ValueOf(path[0]), reflect.New(v.Type().Elem()).Elem()
		item.Set(v.MapIndex(key))
		defer v.SetMapIndex(key, item)
		return setPath(item, path[1:], text)
	default:
		return setPath(v.FieldByIndex(fieldsOf(v.Type())[path[0]]), path[1:], text)
	}
}
