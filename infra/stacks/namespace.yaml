AWSTemplateFormatVersion: "2010-09-09"
Description: A namespace that lives as long as this stack

Parameters:
  Cluster: {Type: String}
  Namespace: {Type: String}

Resources:
  Team:
    Type: Custom::KubefnRun
    Properties:
      ServiceToken: {Fn::ImportValue: {Fn::Sub: "kubefn-${Cluster}-ServiceToken"}}
      ServiceTimeout: 300
      OnCreate:
        cluster: {eks: {Ref: Cluster}}
        input: {Ref: Namespace}
        rhai: 'print(kube::apply(#{apiVersion: "v1", kind: "Namespace", metadata: #{name: input}}).metadata.uid)'
      OnDelete:
        cluster: {eks: {Ref: Cluster}}
        kubectl: [delete, namespace, {Ref: Namespace}, --ignore-not-found]

Outputs:
  Uid: {Value: {Fn::GetAtt: [Team, Result]}}
