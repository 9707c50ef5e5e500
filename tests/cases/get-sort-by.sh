# --sort-by orders numbers, text, times and quantities, in every format.
{ cm a 'i: "10"' 'q: 1Gi, t: "2024-03-01T00:00:00Z", s: x10, m: "1"'; cm b 'i: "9"' 'q: 500Mi, t: "2023-03-01T00:00:00Z", s: x9'; cm c 'i: "100"' 'q: 2G, t: "2024-01-01T00:00:00Z", s: X1'; } | k create -f - >/dev/null
for by in .data.q .data.t '{.data.s}' metadata.labels.i .data.m .kind; do say get cm -l i --sort-by="$by" -o name; say get cm -l i --sort-by="$by" | steady; done
say get cm -l i --sort-by=.nope -o name
say get cm -l i --sort-by=.nope | steady
say get cm -l i=9 --sort-by=.nope -o name
say get cm -l i=9 --sort-by=.nope | steady
try get cm -l i --sort-by=.data -o name
say get secret --sort-by=.nope
say get cm -l i --sort-by=.data.q -o 'jsonpath={.items[-1:].metadata.name}'
say get cm -l i --sort-by=.data.q -o custom-columns=N:.metadata.name
say get cm a b c --sort-by=.data.q -o name
k get cm -l i --sort-by=.data.t -o json | jq -c '[.kind, .metadata, .items[].metadata.name]'
for n in 10 2 33; do dep "d$n" 0 | sed "s/^spec:/spec:\n  minReadySeconds: $n/"; done | k create -f - >/dev/null
say get deploy --sort-by=.spec.minReadySeconds -o name
