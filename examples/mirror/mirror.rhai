// Whatever changed, it works from what is there now, so an event that comes twice does no harm.
const SOURCE = "certs";
const COPY = "kubefn.dev/mirrored-from";

let secrets = kube::list("secrets", #{namespace: SOURCE, labels: "mirror=true"});
let wanted = #{};
for namespace in kube::list("namespaces", #{labels: "mirror=true", fields: "status.phase=Active"}) {
    let there = #{namespace: namespace.metadata.name};
    if there.namespace == SOURCE { continue; }
    for secret in secrets {
        let name = secret.metadata.name;
        // A namespace's own Secret of that name is not ours to replace.
        if !(kube::get("secret", name, there)?.has_label(COPY) ?? true) { continue; }
        let copy = #{apiVersion: "v1", kind: "Secret", metadata: #{name: name}, type: secret.type, data: secret.data};
        copy.set_label(COPY, SOURCE);
        kube::apply(copy, there + #{serverSide: true, forceConflicts: true});
        wanted[`${there.namespace}/${name}`] = true;
    }
}
for copy in kube::list("secrets", #{allNamespaces: true, labels: `${COPY}=${SOURCE}`}) {
    let it = copy.metadata;
    if `${it.namespace}/${it.name}` !in wanted {
        kube::delete("secret", it.name, #{namespace: it.namespace, uid: it.uid});
    }
}
