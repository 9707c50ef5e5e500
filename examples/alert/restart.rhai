let target = input.labels;
let key = `restarted ${target.namespace}/${target.deployment}`;
let last = store::get(key);

// Of two alerts at once, only one replaces the time that both have read.
if (last != () && age(last) < duration("1h")) || !store::replace(key, last, now()) { return; }
try {
    kube::restart("deployment", target.deployment, #{namespace: target.namespace});
} catch (error) {
    // So that the retry is not taken for a second restart.
    store::set(key, last);
    throw error;
}
