# The network plugin, with prefix delegation. Deleting this object leaves the software running.
apiVersion: aws.trueup.dev/v1alpha1
kind: Addon
metadata:
  name: vpc-cni
spec:
  clusterName: demo
  name: vpc-cni
  resolveConflicts: OVERWRITE
  configurationValues: |
    env:
      ENABLE_PREFIX_DELEGATION: "true"
  tags:
    team: platform
