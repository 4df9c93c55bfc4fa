# An SSO role that may view the namespaces shop and dev-*. EKS fills in the type and the username.
apiVersion: aws.trueup.dev/v1alpha1
kind: AccessEntry
metadata:
  name: developers
spec:
  clusterName: demo
  principalARN: arn:aws:iam::111122223333:role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Developer_0123456789abcdef
  accessPolicies:
    - policyARN: arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy
      accessScope:
        type: namespace
        namespaces: [shop, dev-*]
  tags:
    team: web
