# Unknown verbs, flags and formats, and flags long removed, fail with status 1 and change nothing.
k create secret generic s >/dev/null
for args in 'frobnicate' 'get' 'get secret --bogus' 'get secret -o xml' 'get secret s --export' 'delete secret s --dryrun' 'delete secret s --dry-run=maybe' 'delete secret s --timeout=5' 'patch secret s' 'apply'; do
  k $args >/dev/null; echo "$args: rc=$?"
done
k get secret -o name
