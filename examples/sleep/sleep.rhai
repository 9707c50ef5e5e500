const AWAKE = "kubefn.dev/awake-replicas";

for namespace in kube::list("namespaces", #{labels: "sleep=nightly"}) {
    let there = #{namespace: namespace.metadata.name};
    for it in kube::list("deployments", there) + kube::list("statefulsets", there) {
        let noted = it.metadata?.annotations?[AWAKE];
        // One write does both, so a run that is cut off forgets no count.
        let patch = #{metadata: #{annotations: #{}}, spec: #{}};
        if input.schedule == "sleep" && it.spec.replicas > 0 {
            patch.metadata.annotations[AWAKE] = `${it.spec.replicas}`;
            patch.spec.replicas = 0;
        } else if input.schedule == "wake" && noted != () {
            patch.metadata.annotations[AWAKE] = ();
            // Whoever scaled it up in the night keeps their count.
            if it.spec.replicas == 0 { patch.spec.replicas = parse_int(noted); }
        } else {
            continue;
        }
        kube::patch(it.kind, it.metadata.name, patch, there);
    }
}
