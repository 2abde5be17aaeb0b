package sink

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

const (
	ocsfVersion      = "1.3.0"
	findings         = 2
	detectionFinding = 2004
)

// term is a value of one of OCSF's enumerations.
type term struct {
	id      int
	caption string
}

var ocsfSeverities = map[string]term{
	schemas.SeverityInfo: {1, "Informational"}, schemas.SeverityWarning: {3, "Medium"}, schemas.SeverityCritical: {5, "Critical"},
}

// ocsf appends a Detection Finding for each notice to a file.
type ocsf struct{ file string }

func (o ocsf) send(_ context.Context, n *notice) error {
	line, err := json.Marshal(finding(n))
	if err != nil {
		return err
	}
	return appendLine(o.file, line)
}

func finding(n *notice) object {
	activity, status, severity := term{1, "Create"}, term{1, "New"}, ocsfSeverities[n.Severity]
	switch {
	case n.Retracted:
		activity, status = term{3, "Close"}, term{3, "Suppressed"}
	case n.Event == incident.Closed:
		activity, status = term{3, "Close"}, term{4, "Resolved"}
	}
	metadata := object{"version": ocsfVersion, "uid": n.id, "product": object{"name": "memvigil", "vendor_name": "memvigil"}}
	if n.Test {
		metadata["labels"] = []string{"test"}
	}
	info := object{
		"uid": n.round, "title": n.Title, "desc": n.Text, "created_time": millis(n.Opened), "first_seen_time": millis(n.Began),
		"types": slices.Concat([]string{n.Cause.Kind}, largest(n.Kinds, maxListed)),
	}
	if n.Console != "" {
		info["src_url"] = n.Console
	}
	resources := []object{}
	for _, store := range largest(n.Stores, maxListed) {
		resources = append(resources, object{"name": store, "type": "memory store"})
	}
	event := object{
		"category_uid": findings, "category_name": "Findings", "class_uid": detectionFinding, "class_name": "Detection Finding",
		"activity_id": activity.id, "activity_name": activity.caption,
		"type_uid": detectionFinding*100 + activity.id, "type_name": "Detection Finding: " + activity.caption,
		"severity_id": severity.id, "severity": severity.caption, "status_id": status.id, "status": status.caption,
		"time": millis(n.at), "start_time": millis(n.Began), "message": n.Title,
		"metadata": metadata, "finding_info": info, "resources": resources, "unmapped": n,
		"remediation": object{"desc": "Run: " + n.Command, "references": []string{n.Runbook}},
	}
	if n.Ended != 0 {
		event["end_time"] = millis(n.Ended)
	}
	return event
}

func millis(t schemas.Time) int64 { return t.Time().UnixMilli() }
