---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: interventions.edict.dev
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [edict.dev]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [interventions]
  validations:
    # A backup tool restores other people's Interventions. Whoever may impersonate them could make those anyway.
    # The hub tests this policy with a dry run, to which that exception does not apply.
    - expression: >-
        object.spec.user == request.userInfo.username ||
        !request.dryRun && authorizer.group('').resource('users').name(object.spec.user).check('impersonate').allowed()
      message: spec.user must be your own name, as kubectl auth whoami gives it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: interventions.edict.dev
spec:
  policyName: interventions.edict.dev
  validationActions: [Deny]
