# Input may be a List, a typed list or JSON objects back to back in a .yaml file; a bare JSON array is refused.
obj() { printf '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"%s"}}' "$1"; }
echo "{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[$(obj b),$(obj a)]}" | k apply -f -
echo "{\"apiVersion\":\"v1\",\"kind\":\"ConfigMapList\",\"items\":[$(obj c)]}" | k apply -f -
{ obj d; obj e; } > stream.yaml; k apply -f stream.yaml
echo "[$(obj f)]" | k apply -f -; echo "rc=$?"
echo '{"apiVersion":"v1","kind":"List","items":[]}' | k apply -f -; echo "rc=$?"
