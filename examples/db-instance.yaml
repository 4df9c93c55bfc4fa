# An encrypted, private PostgreSQL. RDS keeps the password, and the endpoint goes to a ConfigMap.
apiVersion: aws.trueup.dev/v1alpha1
kind: DBInstance
metadata:
  name: orders
spec:
  dbInstanceIdentifier: orders
  dbInstanceClass: db.t4g.medium
  engine: postgres
  engineVersion: "16"
  allocatedStorage: 50
  maxAllocatedStorage: 400
  masterUsername: orders
  manageMasterUserPassword: true
  exportEndpoint:
    kind: ConfigMap
    name: orders-db
  tags:
    - key: team
      value: shop
