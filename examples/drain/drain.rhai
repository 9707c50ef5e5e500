let instance = input.detail["instance-id"] ?? input.detail.EC2InstanceId;
let node = kube::list("nodes").find(|node| node.spec?.providerID?.ends_with(`/${instance}`) ?? false);

// Another cluster's instance is that cluster's to let go.
if node == () { return; }

try {
    kube::drain(node.metadata.name, #{force: true, deleteEmptyDirData: true, timeout: "100s"});
} catch (error) {
    // The instance goes either way.
    if error.reason != "Timeout" { throw error; }
    print(error.message);
}
if "LifecycleActionToken" in input.detail {
    aws::complete_lifecycle_action(input.detail, "CONTINUE");
}
