# Keeps an ECR pull secret fresh in each namespace labelled ecr=true. A password lasts 12 hours.
# Deploy with -p CommandPolicyArns=arn:aws:iam::aws:policy/AmazonEC2ContainerRegistryPullOnly.
name: ecr
clusters:
  prod: {eks: prod}
schedules:
  - name: refresh
    every: 4h
    retries: 3
    run:
      shell: {file: refresh.sh}
      env: {REGISTRY: 123456789012.dkr.ecr.us-east-1.amazonaws.com}
