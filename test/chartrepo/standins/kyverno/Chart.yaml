apiVersion: v2
name: kyverno
version: 3.9.0
description: A stand-in for Kyverno's chart, for sandboxes. It has Kyverno's kinds and enforces nothing.
