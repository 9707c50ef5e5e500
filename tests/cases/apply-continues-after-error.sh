# One bad document does not stop the later ones, and the exit status is 1.
{ cm first; cm Bad_Name; printf -- '---\napiVersion: nowhere.example.com/v1\nkind: Thing\nmetadata: {name: t}\n'; cm last; } | k apply -f - 2>err
echo "rc=$?"
grep -o 'is invalid' err; grep -o 'no matches for kind "Thing"' err
k get cm first last -o name
