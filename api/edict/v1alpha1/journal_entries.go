package v1alpha1

import (
	"encoding/json"
	"strings"
)

// JournalEntries are stored as one text with a line of JSON for each entry, because an API
// server spends time on every field of a status that it writes, whether that has changed or not.
type JournalEntries []HistoryEntry

// MarshalJSON gives a string.
func (entries JournalEntries) MarshalJSON() ([]byte, error) {
	var text strings.Builder
	lines := json.NewEncoder(&text)
	for i := range entries {
		if err := lines.Encode(&entries[i]); err != nil {
			return nil, err
		}
	}
	return json.Marshal(text.String())
}

// UnmarshalJSON leaves out a line that it cannot read. An error would keep the hub from listing any ClusterSummary.
func (entries *JournalEntries) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	*entries = nil
	for line := range strings.Lines(text) {
		var entry HistoryEntry
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Event != "" && !entry.Time.IsZero() {
			*entries = append(*entries, entry)
		}
	}
	return nil
}
