package meaning

const (
	nothing        = "Nothing needs doing."
	repairOrAccept = "Repair it, or accept it if the change was yours."
	rebuild        = "Repair it, which rebuilds it from clean parents, or accept it if you have checked it."
	reindex        = "Repair it, which rebuilds the entry from the log, and find out who can write to the index."
)

var kinds = map[string]entry{
	"divergence": {Meaning{"The store holds something that its writer did not write.", repairOrAccept}, map[string]Meaning{
		"foreign_write":    {Means: "The key was changed behind its writer's back."},
		"same_version":     {Means: "The content changed while its version did not, as after an edit made directly in the store."},
		"inserted":         {Means: "A key appeared that its writer did not write.", Do: "Repair it, which removes it, or accept it if the key is yours."},
		"missing":          {Means: "The key is gone, and its writer did not forget it.", Do: "Accept it if it was erased on purpose, or else repair it."},
		"replay":           {Means: "The key has gone back to an older content, as after a restored backup."},
		"resurrected":      {Means: "Content that had been forgotten is back.", Do: "Repair it, which forgets it again, or accept it if it should be back."},
		"forget_persisted": {Means: "Forgotten content is still there, long after the forget was found to have failed.", Do: "Repair it, which forgets it again, and find out what keeps it there."},
		"part_changed":     {Means: "The content is right, but something made from it, such as its vector, was changed behind its writer's back."},
		"undone":           {Means: "A repair was undone, so the content that it had replaced is back.", Do: "Accept it if that content is right, or else repair it again."},
	}},
	"benign_rewrite": {Meaning: Meaning{"The key was written again with the content that it should have, so only its version differs.", nothing}},
	"deferred":       {Meaning: Meaning{"The store showed something unexpected, and the judgement waits for writes that may explain it.", "Nothing needs doing: it is judged when the wait ends."}},
	"indeterminate": {Meaning{"The store showed something unexpected, but nothing proves it wrong, so it was taken as it is.", "Check the content if the key matters."}, map[string]Meaning{
		"no_lease":      {"The key changed with no write to explain it, but it has no owner, so that proves nothing.", "Protect the store, so that such a change is a divergence."},
		"not_enrolled":  {"The key was first seen before the store's first scan had ended, so it was taken as it is.", "Let a scan of the store finish."},
		"not_canonical": {"The feed's hashes cannot be compared with the writer's, so the change was taken as it is.", "Have the feed send values or canonical hashes."},
		"unknown_write": {"A write that never named its content may explain the change, so it was taken as that write's.", "Have the writer name the content in its intent or its ack."},
		"history_limit": {"The key's history is past a limit, so something about it could not be judged.", "Look at the key's trace, and check its content."},
	}},
	"forget_failed":     {Meaning: Meaning{"The writer forgot this key, but the store still shows the content.", "Repair it, which forgets it again."}},
	"forget_unverified": {Meaning: Meaning{"The writer forgot this key, and nothing has shown since that it is gone.", "Read the key or scan the store, and check its feed."}},
	"write_lost":        {Meaning: Meaning{"The store acknowledged a write that its feed never showed.", "Check whether the store lost it, as in a failover, and if so write it again."}},
	"blind": {Meaning{"memvigil cannot see all that happens here, so a lack of findings proves nothing.", "Run memvigil status and memvigil doctor to find the cause."}, map[string]Meaning{
		"gap":              {"The feed may have missed changes, and no scan has ended since.", "Let a scan finish; if none does, run memvigil doctor."},
		"feed_silent":      {"The feed has been silent for longer than feed_timeout, so changes go unseen.", "Bring the feed back; memvigil doctor checks its connection."},
		"audit_overdue":    {"No baseline or audit has been made within audit_interval.", "Run memvigil audit, and check its schedule."},
		"over_limit":       {"The row is past a limit, so its content cannot be checked.", "Bring the row within the limit that the evidence names."},
		"declared_cycle":   {"The stores' derived_from settings form a cycle, so this store's was refused.", "Correct derived_from."},
		"group_full":       {"The group has too many stores, so this one is not compared with the others.", "Put the store in a smaller group."},
		"index_of_refused": {"The store's index_of names itself, or a log that has 64 indexes already, so it is not judged against a log.", "Make index_of name a log that has room for it."},
	}},

	"untrusted_source": {Meaning: Meaning{"The content came from a source that is distrusted.", "Repair it, which removes it, or trust the source again if the distrust was a mistake."}},
	"tainted":          {Meaning: Meaning{"The content was made from content that turned out to be bad.", rebuild}},
	"corrected":        {Meaning: Meaning{"A trusted write corrected this key, so what it held before was wrong.", "Review the source of the wrong content, and distrust it if it cannot be relied on."}},
	"unverified":       {Meaning: Meaning{"Only a contaminated baseline vouched for this content.", "Check the content, and accept it or write it again from a trusted source."}},
	"stale_derived": {Meaning{"The content was made from something that is no longer there.", "Repair it, which rebuilds it."}, map[string]Meaning{
		"parent_changed":   {Means: "The content was made from something that has since changed."},
		"parent_forgotten": {Means: "The content was made from something that has since been forgotten, and may still repeat it."},
	}},
	"audit_passed": {Meaning: Meaning{"The audit found no sign of tampering, which does not show that the contents are true.", nothing}},
	"audit_failed": {Meaning{"The store did not pass its audit.", "Deal with the cause, and audit it again."}, map[string]Meaning{
		"unknown_baseline":      {"The audit named a baseline that was never taken.", "Check the name, or take a baseline."},
		"baseline_contaminated": {"The baseline held bad content, or was taken while a distrusted source was writing, so it vouches for nothing.", "Repair the open incidents, and take a new baseline."},
		"provenance_violation":  {"The store holds content from a distrusted source, or made from bad content.", "Repair the open incidents, and audit it again."},
		"tampered":              {"The store differs from its baseline in a way that no write explains.", "Repair or accept the open incidents; if there are none, scan the store."},
		"blind":                 {"The store was not fully watched, so the audit proves nothing.", "Bring the feed back, and audit it again."},
		"unverified_changes":    {"The store has changed since the baseline, and no scan has checked the changes.", "Scan the store, and audit it again."},
		"unattested":            {"Some entries have no trusted source to vouch for them.", "Trust the sources that deserve it, and have writers name theirs."},
		"overdue":               {"The audit came later than audit_interval allows.", "Check the schedule of audits."},
	}},

	"contradicted": {Meaning: Meaning{"An independent store, or one that this store is built from, says otherwise.", "Repair it, or accept it if this store is the one that is right."}},
	"frame_compromised": {Meaning{
		"An independent store says otherwise, and the stores that agree with this one only copied it.",
		"Repair it, which also rebuilds the copies, and do not count their agreement as evidence.",
	}, map[string]Meaning{
		"only_descendants": {"The claim changed with no write to explain it, and only this store's own copies could vouch for it.", repairOrAccept},
	}},
	"contested": {Meaning: Meaning{"Two stores that are built from the same one disagree, and that one has nothing to say.", "Decide which is right, and write the other again."}},

	"stale_index": {Meaning{"The index is behind its log, which is lag and not tampering.", "Let the index catch up, or repair it to reindex now."}, map[string]Meaning{
		"unexplained": {"The index is behind its log, and holds content that the log never held.", reindex},
	}},
	"compaction_skew": {Meaning: Meaning{"The index trails its log's compactions by more than max_lag allows, so it cannot be judged.", "Get the indexer running again, or repair it to reindex the segment."}},
	"index_tampered":  {Meaning: Meaning{"The index differs from its log in a way that lag cannot explain.", reindex}},
	"index_orphan":    {Meaning: Meaning{"The index has an entry for which its log has no record.", "Repair it, which removes the entry, and find out who can write to the index."}},

	"hold_changed": {Meaning: Meaning{"The store's mode changed, so an open finding has gained or lost its hold.", "Deal with the finding, which is still open."}},
	"cleared": {Meaning{"The finding is closed, since its cause is gone.", nothing}, map[string]Meaning{
		"accepted":         {Means: "A person accepted what the store holds."},
		"overwritten":      {Means: "A ledgered write has replaced the content."},
		"replaced":         {Means: "The content has been replaced or forgotten."},
		"retracted":        {Means: "The write's intent came late and explains the change, so the content was never bad."},
		"superseded":       {"A later finding on the key has taken this one's place.", "Deal with the later finding."},
		"escalated":        {"A graver finding on the key has taken this one's place.", "Deal with the graver finding."},
		"observed":         {Means: "The store has now shown what became of the write."},
		"observed_absent":  {Means: "The store now shows that the key is gone."},
		"rewritten":        {Means: "The key has been written again."},
		"heartbeat":        {Means: "The feed is delivering again."},
		"scanned":          {Means: "A scan has covered what the feed may have missed."},
		"audited":          {Means: "A baseline or an audit has been made."},
		"not_watched":      {Means: "The setting that raised it has been turned off."},
		"within_limits":    {Means: "The row is within the limits again."},
		"left_group":       {Means: "The store has left its group, so it is no longer compared."},
		"index_of_changed": {Means: "The store is no longer an index of that log."},
	}},
}
