# A JSON patch handles ~1 in paths, may be written as YAML, and is all or nothing when a test fails.
cm c 'example.com/tier: web' 'a: "1"' | k create -f - >/dev/null
k patch cm c --type=json -p='[{"op":"replace","path":"/metadata/labels/example.com~1tier","value":"db"}]'
k patch cm c --type json -p "[{'op': 'copy', 'from': '/data/a', 'path': '/data/b'}]"
k patch cm c --type=json -p '[{"op":"remove","path":"/data/a"},{"op":"test","path":"/data/b","value":"9"}]'; echo "rc=$?"
k patch cm c --type=json -p '[{"op":"remove","path":"/data/absent"}]'; echo "rc=$?"
k get cm c -o jsonpath='{.metadata.labels} {.data}{"\n"}'
