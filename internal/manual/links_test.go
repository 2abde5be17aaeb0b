package manual

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// target returns the file and the anchor of a link, or no file for a link to another site.
func (p *page) target(link string) (file, anchor string) {
	switch u := must(url.Parse(link)); {
	case u.Scheme != "":
		return "", ""
	case u.Path == "":
		return p.path, u.Fragment
	default:
		return path.Join(path.Dir(p.path), u.Path), u.Fragment
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, p := range pages() {
		for _, link := range p.links {
			file, anchor := p.target(link.text)
			if _, err := os.Stat(filepath.Join(repository, file)); err != nil {
				t.Errorf("%s: %s: there is no %s", p.at(link.line), link.text, file)
			} else if to := pageAt(file); to != nil && anchor != "" && !slices.Contains(to.anchors, anchor) {
				t.Errorf("%s: %s: %s has no such heading", p.at(link.line), link.text, file)
			}
		}
	}
}

func TestTheContentsListEveryPage(t *testing.T) {
	list := pageAt(contents)
	for _, p := range pages() {
		listed := slices.ContainsFunc(list.links, func(link excerpt) bool {
			file, _ := list.target(link.text)
			return file == p.path
		})
		if !listed && p != list {
			t.Errorf("%s lacks %s", contents, p.path)
		}
	}
}

func TestEverySetUpHasItsPage(t *testing.T) {
	check(t, fs.WalkDir(os.DirFS("testdata"), ".", func(file string, _ fs.DirEntry, err error) error {
		name, ok := strings.CutSuffix(file, ".txtar")
		if ok && !slices.ContainsFunc(pages(), func(p *page) bool { return p.name() == name }) {
			t.Errorf("testdata/%s is for no page", file)
		}
		return err
	}))
}
