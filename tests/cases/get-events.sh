# Events can be filtered by field and sorted by time; "events" means the core group.
for e in b:Warning:03 a:Warning:09 c:Normal:01; do
  IFS=: read -r n t m <<<"$e"
  echo "{\"apiVersion\":\"v1\",\"kind\":\"Event\",\"metadata\":{\"name\":\"$n\"},\"involvedObject\":{\"kind\":\"Job\",\"name\":\"j\",\"namespace\":\"$NS\"},\"type\":\"$t\",\"reason\":\"R$n\",\"message\":\"text $n\",\"lastTimestamp\":\"2020-01-01T00:$m:00Z\"}"
done | k create -f -
k get events --field-selector type=Warning,involvedObject.name=j --sort-by=.lastTimestamp --no-headers | awk '{$1=""; print}'
k get ev a -o jsonpath='{.apiVersion}{"\n"}'
