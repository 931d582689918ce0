apiVersion: v2
name: kyverno-policies
version: 3.9.0
description: A stand-in for the kyverno-policies chart, for sandboxes. It has two policies where the real one has the Pod Security Standards.
