# Drains a node when its spot instance is taken back, or its Auto Scaling group scales in.
name: drain
clusters:
  prod: {eks: prod}
triggers:
  - name: drain
    match:
      source: [aws.ec2, aws.autoscaling]
      detail-type: [EC2 Spot Instance Interruption Warning, EC2 Instance-terminate Lifecycle Action]
    # A spot instance has two minutes.
    run: {rhai: {file: drain.rhai}, timeout: 115s}
