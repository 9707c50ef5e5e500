# --from-env-file skips comments and blank lines, keeps quotes, and takes a bare name from the environment.
printf '# note\n\nA=1\n  B="two words"\nC=x=y # not a comment\nD=\nFROM_ENV\nE=crlf\r\n' > app.env
FROM_ENV=outer k create configmap c --from-env-file=app.env -o jsonpath='{.data}{"\n"}'
k create secret generic s --from-env-file=app.env --from-literal=x=1; echo "rc=$?"
