# jq's filters give the same values and exit codes, where 1.6 and 1.7 agree.
doc='{"a":{"b":[1,2,{"c":null}],"n":1.5},"s":"Hello, wörld","t":"2024-02-29T01:02:03Z","e":[],"items":[{"k":"b","v":2},{"k":"a","v":10},{"k":"b","v":1}]}'
while IFS= read -r filter; do echo "> $filter"; TZ=UTC X=1 jq -c "$filter" <<<"$doc" 2>/dev/null; echo "rc=$?"; done <<'T'
del(.a.b[0,2], .x.y, .items[] , .s, .t) | del(.a.n)
del(.items[] | select(.k == "b")) | .items
del(.a.b[1:]) | .a.b
del(.x[0], .e[3]) | keys_unsorted
del(.a) | keys_unsorted
del(.. | nulls) | .a.b
[.a | paths], [.a | paths(type == "number")], [path(.a.b[0], .x[1])]
.items[0] | to_entries, with_entries(.key |= ascii_upcase), with_entries(select(.value != 2))
{} | .x.y[2].z = 1, (.q += 1), (.r //= 2), (.l |= . + [1]), setpath(["a",0]; 1)
.items | (.[].v *= 2), (map(.v) | add / length), (.[1:] = []), map_values(.k)
.items | sort_by(.k, -.v), group_by(.k), unique_by(.k), min_by(.v), max_by(.k)
[null, true, false, 1, "a", [], {}, {"a":1}, [0]] | sort, min, max, (map(tostring) | unique)
.t | fromdate, (fromdateiso8601 | todate, gmtime, strftime("%Y/%m/%d %H:%M %a %b %j %Z %e %s"))
.t | strptime("%Y-%m-%dT%H:%M:%SZ") | ., mktime, todate
"2024-02-29" | strptime("%Y-%m-%d") | mktime
1700000000.7 | todate, localtime[0], strflocaltime("%H"), (now > .), (now | type)
"nope" | fromdate
.s | test("hello"; "i"), sub("(?<x>l+)"; "[\(.x)]"), gsub("[^a-z]"; ""), [splits(", *")], split(", "), [scan("l+")], ascii_downcase, capture("(?<a>\\w+),")
"a{b}.c" | test("a{b"), gsub("\\."; "-"), gsub("\\{|\\}"; ""), test("\\/"), test("[[:alpha:]]"), test("\\-")
.s | @base64, (@base64 | @base64d), @uri, @sh, @html, @json, @text, utf8bytelength, .[2:5], explode[8], ltrimstr("He"), index("l")
[1, "a\"b\tc", null, true, 1.5] | @csv, @tsv, @sh, tojson, join("-")
@sh "echo \(.s) \(.e)", @uri "q=\(.s)", @base64 "x\(.s)"
env.X, $ENV.X, env.NOPE
try error("x") catch ., (try (.s | keys) catch "k"), (.s.x?), (.s[]?), (try error({a:1}) catch .a), [.items[] | .k | tonumber?]
try .x[] catch ., try (.s + 1) catch ., try .a[0] catch .
[limit(2; .items[].v)], first(.items[].k), (.e | first, last, add, min, any, all), [first(empty)], nth(1; .items[].v), (1 | until(. > 9; . * 2)), [range(0; 10; 3)]
1e3 + 0, 10 / 4, 10 / 5, 7 % 3, -7 % 3, 5.9 % 2, 0.1 + 0.2, 1e17 + 0, 1e-5 + 0, (2.5 | floor, ceil, round, sqrt), pow(2; 10), (100 | log10), ("1.5" | tonumber), (3 | tostring)
1 / (.e | length)
.x // "d", (false // 1), (.e[0] // empty), (.x | not), (.x | length), (.x | .[0], .y, .[1:]), ([.x] | add), null + 1
{a: 1} * {b: {c: 1}} * {b: {d: 2}}, [1,2,1] - [1], "ab" * 2, "a,b" / ",", {s, "t": 1, (.s): 2, "x\(1)": 3}
. as {a: {b: [$x, $y]}, $s} | [$x, $y, $s, {$x}]
reduce .items[] as $i ({}; .[$i.k] += [$i.v]), [foreach .items[] as $i (0; . + $i.v; [$i.k, .])]
label $out | .items[] | if .v > 5 then break $out else .k end
[.. | numbers], (.a | walk(if type == "number" then . + 1 else . end)), [.a.b | tostream], fromstream(.a.b | tostream)
[[1,2],[3]] | flatten, transpose, [combinations], contains([[1]]), (.[0] | inside([1,2,3])), indices([[3]]), bsearch([3])
.items | INDEX(.k), any(.v > 5), all(.[]; .v > 0), (.[0].k | IN("a", "b")), (.[0] | has("k"), keys), getpath([0, "x", "y"])
.x | keys
.x | to_entries
.x | test("a")
.x | startswith("a")
.x | ascii_downcase
.x | split(",")
.x | join(",")
.x | map(.)
.x | tonumber
.x | ltrimstr("a"), tostring, tojson, values, @base64
"" | split(","), [splits(",")], (split("") | length)
.s, error("stop"), 1
.s | splits
.[
$nope
T
