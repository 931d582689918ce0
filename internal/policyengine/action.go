package policyengine

import (
	"slices"
	"strings"
)

// What a policy or an exception does to a request that it matches.
const (
	Enforces = "Enforce"
	Audits   = "Audit"
	// EnforcesInPart is a policy of which some rules or namespaces are only audited.
	EnforcesInPart = "EnforceInPart"
	// Modifies is a policy that mutates or generates, and refuses nothing.
	Modifies = "Modify"
	// Defines is a template or a native policy, whose constraints or bindings have the action.
	Defines = "Define"
	Exempts = "Exempt"
)

// Action is empty for an object that is neither a policy nor an exception.
func Action(body map[string]any) string {
	kind := kindOf(body)
	spec, _ := body["spec"].(map[string]any)
	var refuses []bool
	switch _, role := Of(kind); {
	case role == None:
		return ""
	case role == Exception:
		return Exempts
	case kind.Group == templateGroup, kind.Group == nativeGroup && !strings.HasSuffix(kind.Kind, "Binding"):
		return Defines
	case kind.Group == legacyGroup:
		refuses = legacyRefusals(spec)
	case kind.Group == constraintGroup:
		scoped := slices.ContainsFunc(tables(spec["scopedEnforcementActions"]), func(s map[string]any) bool { return s["action"] == "deny" })
		action := spec["enforcementAction"]
		refuses = []bool{action == nil || action == "deny" || action == "scoped" && scoped}
	case strings.Contains(kind.Kind, "Validating"):
		actions, _ := spec["validationActions"].([]any)
		refuses = []bool{len(actions) == 0 || slices.Contains(actions, any("Deny"))}
	}
	switch some, notAll := slices.Contains(refuses, true), slices.Contains(refuses, false); {
	case some && notAll:
		return EnforcesInPart
	case some:
		return Enforces
	case notAll:
		return Audits
	}
	return Modifies
}

// legacyRefusals has an entry for each check and each of its overrides.
func legacyRefusals(spec map[string]any) (refuses []bool) {
	for _, check := range legacyChecks(spec) {
		action, overrides := check["failureAction"], tables(check["failureActionOverrides"])
		if action == nil {
			action, overrides = spec["validationFailureAction"], append(overrides, tables(spec["validationFailureActionOverrides"])...)
		}
		for _, o := range append(overrides, map[string]any{"action": action}) {
			refuses = append(refuses, o["action"] == "Enforce" || o["action"] == "enforce")
		}
	}
	return refuses
}

// legacyChecks gives the parts of a policy's rules that can refuse a request.
func legacyChecks(spec map[string]any) (checks []map[string]any) {
	for _, rule := range tables(spec["rules"]) {
		if validate, _ := rule["validate"].(map[string]any); len(validate) > 0 {
			checks = append(checks, validate)
		}
		checks = append(checks, tables(rule["verifyImages"])...)
	}
	return checks
}

func tables(list any) (found []map[string]any) {
	items, _ := list.([]any)
	for _, item := range items {
		if table, ok := item.(map[string]any); ok {
			found = append(found, table)
		}
	}
	return found
}

// Audit changes a policy in place, so that it reports what it would refuse. It tells whether there was anything to change.
func Audit(body map[string]any) bool {
	spec, _ := body["spec"].(map[string]any)
	if !Refuses(body) {
		return false
	} else if spec == nil {
		spec = map[string]any{}
		body["spec"] = spec
	}
	switch kindOf(body).Group {
	case legacyGroup:
		spec["validationFailureAction"] = "Audit"
		delete(spec, "validationFailureActionOverrides")
		for _, check := range legacyChecks(spec) {
			if check["failureAction"] != nil {
				check["failureAction"] = "Audit"
			}
			delete(check, "failureActionOverrides")
		}
		for _, rule := range tables(spec["rules"]) {
			for _, images := range tables(rule["verifyImages"]) {
				// Kyverno refuses an audit that would change the image.
				images["mutateDigest"] = false
			}
		}
	case constraintGroup:
		spec["enforcementAction"] = "dryrun"
		delete(spec, "scopedEnforcementActions")
	default:
		spec["validationActions"] = []any{"Audit"}
	}
	return true
}

// Webhooks are those of all engines that have any.
func Webhooks() (all []*Webhook) {
	for _, engine := range engines() {
		if webhook := engine.Webhook(); webhook != nil {
			all = append(all, webhook)
		}
	}
	return all
}
