# Syncs when a bundle of manifests lands in S3. Turn on the bucket's EventBridge notifications.
name: bundle
clusters:
  prod: {eks: prod}
triggers:
  - name: release
    match:
      source: [aws.s3]
      detail-type: [Object Created]
      detail: {bucket: {name: [releases]}, object: {key: [shop.tar.gz]}}
    run:
      timeout: 10m
      guard: {maxDeletes: 20}
      # Always the newest object, since events may arrive out of order.
      sync: {application: shop, manifests: {s3: "s3://releases/shop.tar.gz"}, prune: true, wait: true}
