# A private, versioned bucket that outlives its manifest. S3 encrypts it and blocks public access by default.
apiVersion: aws.trueup.dev/v1alpha1
kind: Bucket
metadata:
  name: assets
  annotations:
    trueup.dev/deletion-policy: retain
spec:
  name: example-com-assets
  versioning:
    status: Enabled
  lifecycle:
    rules:
      - id: old-versions
        status: Enabled
        filter: {}
        noncurrentVersionExpiration:
          noncurrentDays: 30
  tagging:
    tagSet:
      - key: team
        value: web
