self-hosted-runner:
  labels: [cuda, hip]
