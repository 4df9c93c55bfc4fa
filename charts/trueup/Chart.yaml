apiVersion: v2
name: trueup
description: A Kubernetes operator for AWS that fails safely
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy and the CRDs' validation rules need 1.30. The -0 admits EKS's version suffix.
kubeVersion: ">=1.30.0-0"
