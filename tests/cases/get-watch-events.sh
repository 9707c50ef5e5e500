# --watch-only and --output-watch-events, in tables and other formats.
{ cm a 'x: a' 'k: z'; cm b 'x: b' 'k: a'; } | k create -f - >/dev/null
say get cm a -w --output-watch-events --request-timeout=1s | steady
say get cm a -w --output-watch-events --request-timeout=1s -o 'jsonpath={.type} {.object.metadata.name}{"\n"}'
say get cm a -w --output-watch-events --request-timeout=1s -o name
say get cm a -w --output-watch-events --request-timeout=1s -o yaml | steady
say get cm a -w --output-watch-events --request-timeout=1s -o custom-columns=N:.metadata.name,T:.type
say get cm a -w --request-timeout=1s -o json | steady
say get cm a --watch-only --request-timeout=1s
say get cm -w --request-timeout=1s -l x --sort-by=.data.k | steady
say get cm nope -w --request-timeout=1s
try get cm,secret -w
try get cm --output-watch-events
