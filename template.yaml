AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: kubefn - Kubernetes automation with nothing running in the cluster

Parameters:
  Architecture:
    Type: String
    AllowedValues: [arm64, x86_64]
    Default: arm64
  MemorySize:
    Description: In MB. A rhai script may use half of it.
    Type: Number
    MinValue: 128
    MaxValue: 10240
    Default: 512
  Shell:
    Description: A shell command is trusted code with the function's role. "off" refuses them.
    Type: String
    AllowedValues: ["on", "off"]
    Default: "on"

Resources:
  Run:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties:
        Binary: kubefn-lambda
    Properties:
      Description: Runs a kubectl command, a rhai script or a bash script on a cluster
      CodeUri: .
      Handler: run
      Runtime: provided.al2023
      Architectures: [!Ref Architecture]
      MemorySize: !Ref MemorySize
      Timeout: 900
      Environment:
        Variables:
          KUBEFN_SHELL: !Ref Shell
      # A command that failed halfway must not be started again behind its sender's back.
      EventInvokeConfig:
        MaximumRetryAttempts: 0

Outputs:
  RunFunctionArn:
    Value: !GetAtt Run.Arn
