# More of jq: the idioms that scripts use on kubectl's output.
doc='{"items":[{"metadata":{"name":"a-1","labels":{"a.b/c":"x"},"creationTimestamp":"2024-01-02T03:04:05Z"},"spec":{"n":3,"cpu":"250m"}},{"metadata":{"name":"b"},"spec":{}}]}'
while IFS= read -r filter; do echo "> $filter"; TZ=UTC jq -rc --arg k a.b/c "$filter" <<<"$doc" 2>/dev/null; echo "rc=$?"; done <<'T'
del(.items[].metadata.annotations."x/y", .items[].status.a[0], .items[].metadata.labels[$k])
del(.items[].spec.list[]?), del(.items[5].a), del(.nope[1:]), delpaths([["x","y"]]) | [keys, (.items | length), .items[1]]
del(.nope[])
.items[1] | (.metadata.labels |= with_entries(.)?), (.metadata.labels? // {} | to_entries)
.items[1] | .metadata.annotations += {a: 1} | .spec.l += [1] | .spec.x[$k] = 1
.items[] |= (.spec.n |= (. // 0) + 1) | [.items[].spec.n]
(.items[] | select(.spec.n > 1) | .spec).z = "y" | .items[].spec
.items |= map(select(.spec.n)) | .items | length
.items[1] | (.spec.c[]? |= 1), (.nope[]?.a = 1), (.nope.a? |= 2)
.items[] | "\(.metadata.name)\t\(.spec.n)\t\(.metadata.labels)\t\(.spec.n // "-" | tostring)"
.items[] | [.metadata.name, .spec.n, .metadata.labels[$k]] | @tsv, join(":")
.items[] | select(.metadata.labels[$k]? == "x" and (.metadata.name | test("^a-\\d{1,2}$"))) | .metadata.name
.items[0].metadata.creationTimestamp | fromdate | (. + 86400 * 1.5 | todate), (gmtime | mktime), strftime("%F %T %A %B %y %I%p %z"), (. / 3600 | floor)
"2024-01-02T03:04:05+0100", "2024-01-02T03:04:05.123Z" | try (sub("\\.\\d+"; "") | strptime("%Y-%m-%dT%H:%M:%S%z")[0]) catch "no"
"2024-01-02T03:04:05.123Z" | sub("\\.[0-9]+Z$"; "Z") | fromdateiso8601
"Jan  2 03:04:05 2024 GMT" | strptime("%b %d %H:%M:%S %Y GMT") | mktime
"Jan 12 03:04:05 2024 GMT" | strptime("%b %d %H:%M:%S %Y %Z") | mktime
"20240102" | strptime("%Y%m%d") | strftime("%d.%m.%Y")
.items[0].spec.cpu | if endswith("m") then .[:-1] | tonumber / 1000 elif . == "" then 0 else tonumber end
[.items[].spec.n] | add, max, min, (map(. // 0) | add), any, all, index(null), (. - [null]), tojson
.items | map({(.metadata.name): .spec}) | add | to_entries | sort_by(.key) | reverse | from_entries
[.items[] | {name: .metadata.name, value: .spec.n}] | from_entries
{a: .items[].metadata.name, "b": (1, 2)}, {$k}, ({if: 1, end: 2, label: 3} | .if, .end, .label)
[paths(scalars) | map(tostring) | join(".")] | length, last
1234567890123 * 1000, 1 / 3, 100 * 1.1, -0.5, (3.7 | trunc, fabs, tostring), ([1, 1.0] | unique | length), (8 | log2), (2 | exp10), (infinite | tostring), ([nan] | tojson)
"a" * 0, ("x" * 3), ("abc" | .[1:], .[-1:], .[:10], ascii_upcase, explode, split(""), contains("b"), inside("abcd"), indices("c"), @text)
"a b/é&=~" | @uri, @html, @base64, tojson
"\u0001\u007f\u2028😀" | tojson, length
"a.b.c" | sub("\\."; "-"), gsub("(?<x>[a-z])"; .x | ascii_upcase), [match("[a-c]"; "g").offset], splits("\\."), test("A.B"; "ix"), ltrimstr(1)
"a\nb\n" | test("^b"), sub("\\s+$"; ""), gsub("\n"; ","), rtrimstr("\n")
def f($a; g): [$a, g]; f(1; 2, 3), ([2 | recurse(if . < 9 then . * 2 else empty end)]), ([1 | while(. < 4; . + 1)]), ([limit(3; repeat(1))] | length)
[1,2,3] | .[1.0], .[-5], .[1:][0], .[null:2], has(5), (to_entries? // "no" | length), first(.[] | select(. > 1)), (.[2] = 9), (.[5] = 1), del(.[-1])
{} | .a.b |= empty | type
.items | ascii? // "n", (.[0] | keys_unsorted), (map(.spec | length) | @csv), isempty(.[]), (.[0].spec | map(type), add?)
if .nope then 1 else empty end, (.nope | values), (null | not), ([] | add), ({} | any), (1 as $x | 2 as $y | $x + $y) # note
[.items[] | .spec | has("n")], ({"a":[1]} | contains({a:[]})), ({"a":1} == {"a":1.0}), ([] < {}), (null < false), ("10" < "9")
.items[0] | tostream | select(length == 2) | .[0] | join("/")
T
