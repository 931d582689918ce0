package helm

import (
	"bytes"
	"encoding/json"

	kjson "k8s.io/apimachinery/pkg/util/json"

	edictobject "github.com/edict/edict/internal/kube/object"
)

// specStandIn holds the place of a spec in a head. It is valid JSON, so a head decodes like any object.
const specStandIn = `"spec":"-"`

// largeCRD is a CRD in two parts. Its schemas are most of a chart's bytes and the same for
// every cluster, so they are parsed once, and only the head is decoded to be marked.
type largeCRD struct {
	// head is the JSON of the CRD, with specStandIn.
	head []byte
	spec json.RawMessage
	// served is what the hub needs of the spec, without the schemas.
	served edictobject.CRD
}

// split sets o.large if o is a CRD. One that is malformed stays whole, and the API server says what is wrong with it.
func (o *object) split() {
	var fields map[string]json.RawMessage
	large := &largeCRD{}
	if !o.isCRD() || json.Unmarshal(o.body, &fields) != nil || fields["spec"] == nil || kjson.Unmarshal(o.body, &large.served) != nil {
		return
	}
	for i := range large.served.Spec.Versions {
		large.served.Spec.Versions[i].Schema.OpenAPIV3Schema = nil
	}
	large.spec, fields["spec"] = fields["spec"], json.RawMessage(`"-"`)
	if large.head = []byte(edictobject.JSON(fields)); bytes.Count(large.head, []byte(specStandIn)) == 1 {
		o.large = large
	}
}

// withHead gives the CRD with other metadata.
func (l largeCRD) withHead(head *object) *object {
	whole := *head
	l.head = head.body
	whole.large, whole.body = &l, bytes.Replace(head.body, []byte(specStandIn), append([]byte(`"spec":`), l.spec...), 1)
	return &whole
}
