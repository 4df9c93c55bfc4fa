# The operator's role, for Pod Identity. First run:
#   trueup iam-policy --controllers coredns,dns > trueup-policy.json

data "aws_iam_policy_document" "trueup_trust" {
  statement {
    actions = ["sts:AssumeRole", "sts:TagSession"]
    principals {
      type        = "Service"
      identifiers = ["pods.eks.amazonaws.com"]
    }
  }
}

resource "aws_iam_role" "trueup" {
  name               = "trueup"
  assume_role_policy = data.aws_iam_policy_document.trueup_trust.json
}

resource "aws_iam_role_policy" "trueup" {
  role   = aws_iam_role.trueup.id
  policy = file("${path.module}/trueup-policy.json")
}

resource "aws_eks_pod_identity_association" "trueup" {
  cluster_name    = "production"
  namespace       = "trueup-system"
  service_account = "trueup"
  role_arn        = aws_iam_role.trueup.arn
}
