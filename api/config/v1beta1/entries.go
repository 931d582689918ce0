package v1beta1

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// ObjectEntries are stored as one text with a line for each object, because an API server
// spends time on every field of a status that it writes, whether that has changed or not.
//
// A line has the columns group, version, kind, namespace, name, digest, fingerprint and stamp,
// with "-" for none. Whatever else the entry holds follows as a JSON object.
type ObjectEntries []ObjectEntry

const (
	entryColumns = 8
	emptyColumn  = "-"
	usualLine    = 160
)

func (e *ObjectEntry) columns() [entryColumns]*string {
	return [...]*string{&e.Group, &e.Version, &e.Kind, &e.Namespace, &e.Name, &e.Digest, &e.Fingerprint, &e.Stamp}
}

// fitsColumn is false for what has to go into the JSON, such as an RBAC name with a space.
func fitsColumn(value string) bool {
	for i := range len(value) {
		if value[i] <= ' ' {
			return false
		}
	}
	return value != "" && value != emptyColumn
}

// MarshalJSON gives a string.
func (entries ObjectEntries) MarshalJSON() ([]byte, error) {
	var text strings.Builder
	text.Grow(len(entries) * usualLine)
	// Neighbours mostly have the same JSON, which is slow to make.
	var rest, previous ObjectEntry
	var tail []byte
	for _, rest = range entries {
		for i, column := range rest.columns() {
			if i > 0 {
				text.WriteByte(' ')
			}
			if fitsColumn(*column) {
				text.WriteString(*column)
				*column = ""
			} else {
				text.WriteString(emptyColumn)
			}
		}
		if tail == nil || !reflect.DeepEqual(&rest, &previous) {
			var err error
			if tail, err = json.Marshal(&rest); err != nil {
				return nil, err
			}
			previous = rest
		}
		if string(tail) != "{}" {
			text.WriteByte(' ')
			text.Write(tail)
		}
		text.WriteByte('\n')
	}
	return json.Marshal(text.String())
}

// UnmarshalJSON leaves out a line that it cannot read. An error would keep the hub from
// listing any ClusterSummary, and an entry that is lost deletes nothing.
func (entries *ObjectEntries) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	*entries = slices.Grow(ObjectEntries(nil), strings.Count(text, "\n"))
	// Neighbours mostly have the same JSON, which is slow to read.
	var rest ObjectEntry
	var tail string
	for line := range strings.SplitSeq(text, "\n") {
		fields := strings.SplitN(line, " ", entryColumns+1)
		if len(fields) < entryColumns {
			continue
		}
		var entry ObjectEntry
		if len(fields) > entryColumns {
			if fields[entryColumns] == tail && tail != "" {
				rest.DeepCopyInto(&entry)
			} else if json.Unmarshal([]byte(fields[entryColumns]), &entry) != nil {
				continue
			}
			rest, tail = entry, fields[entryColumns]
		}
		for i, column := range entry.columns() {
			if fields[i] != emptyColumn {
				*column = fields[i]
			}
		}
		if entry.Kind != "" && entry.Name != "" {
			*entries = append(*entries, entry)
		}
	}
	if len(*entries) == 0 {
		*entries = nil
	}
	return nil
}
