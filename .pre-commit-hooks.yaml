- id: trueup-check
  name: trueup check
  description: Lint each Corefile and rehearse it on a real CoreDNS.
  entry: trueup check --allow-missing
  language: python
  files: '(?i)((^|[/._-])corefile|\.(ya?ml|json))$'
  types: [text]
