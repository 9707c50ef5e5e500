# -o yaml quotes strings that would read as other types, and picks block styles for multi-line text.
k create -f - >/dev/null <<'EOF'
{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c"},"data":{
"a":"yes","b":"0644","c":"1e3","d":"","e":"null","f":"x: y","g":"one\ntwo\n","h":"one\ntwo","i":"end \nspace\n",
"j":"*star","k":"2001-02-03","l":"12:30","m":" lead","n":"it's","o":"~","p":"a #b","q":"1.10","r":"1.2.3","s":"keep\n\n",
"t":"  indented\nblock\n","u":"tab\there","v":"naïve","item10":"x","item2":"x","Upper":"x","8080":"x"}}
EOF
k get cm c -o yaml | grep -Ev '^  (uid|resourceVersion|creationTimestamp):'
