package object

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
)

// Digest is a 128-bit digest of its parts, which is also a valid label value.
// Digests are stored, so the way in which they are made must not change.
func Digest(parts ...string) string {
	h := sha256.New()
	// One buffer serves all parts, where each would else be copied to the heap.
	var buffer [512]byte
	for _, part := range parts {
		h.Write(binary.AppendUvarint(buffer[:0], uint64(len(part))))
		for part != "" {
			n := copy(buffer[:], part)
			h.Write(buffer[:n])
			part = part[n:]
		}
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// JSON is the canonical text of decoded data or an API type, with sorted keys.
func JSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		// Only NaN and infinities get here; fmt sorts keys too.
		return fmt.Sprint(value)
	}
	return string(text)
}
