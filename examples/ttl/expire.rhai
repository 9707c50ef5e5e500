for kind in input.kinds {
    for it in kube::list(kind, #{allNamespaces: true}) {
        let ttl = it.metadata?.annotations?["kubefn.dev/ttl"];
        if ttl == () { continue; }
        let limit;
        // One team's typo must not stop the rest.
        try { limit = duration(ttl); } catch { print(`${it.kind} ${it.metadata.name}: "${ttl}" is no duration`); }
        if limit != () && it.age() >= limit {
            kube::delete(kind, it.metadata.name, #{namespace: it.metadata.namespace, uid: it.metadata.uid});
        }
    }
}
