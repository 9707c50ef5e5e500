- name: an interruption drains
  event: {id: "1", source: aws.ec2, detail-type: EC2 Spot Instance Interruption Warning, detail: {instance-id: i-1}}
  expect: {triggers: [drain], inputs: [{detail: {instance-id: i-1}}]}
- name: a mere recommendation does not
  event: {id: "2", source: aws.ec2, detail-type: EC2 Instance Rebalance Recommendation, detail: {instance-id: i-1}}
  expect: {triggers: []}
