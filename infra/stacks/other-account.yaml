AWSTemplateFormatVersion: "2010-09-09"
Description: In the account of another EKS cluster, a role for kubefn to name as that cluster's roleArn

Parameters:
  Cluster: {Type: String}
  FunctionRoleArns: {Type: CommaDelimitedList, Description: The outputs of the kubefn stack that end in RoleArn.}

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {AWS: {Ref: FunctionRoleArns}}}]
      Policies:
        - PolicyName: describe
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: eks:DescribeCluster
                Resource: {Fn::Sub: "arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${Cluster}"}
  Access:
    Type: AWS::EKS::AccessEntry
    Properties:
      ClusterName: {Ref: Cluster}
      PrincipalArn: {Fn::GetAtt: [Role, Arn]}
      AccessPolicies:
        - PolicyArn: {Fn::Sub: "arn:${AWS::Partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"}
          AccessScope: {Type: cluster}

Outputs:
  RoleArn: {Value: {Fn::GetAtt: [Role, Arn]}, Description: Add it to the kubefn stack's ClusterRoleArns.}
