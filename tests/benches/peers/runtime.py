#!/usr/bin/env python3
"""A Lambda runtime for the two Python peers: the CDK's provider, and a handler that starts the real kubectl."""

import http.client
import importlib
import json
import os
import resource
import subprocess
from collections.abc import Callable
from pathlib import Path

ROOT = "/2018-06-01/runtime/invocation"
Handler = Callable[[dict[str, str], None], object]


def with_kubectl(event: dict[str, str], _context: None) -> str:
    Path("kubeconfig").write_text(event["kubeconfig"])
    command = ["bash", "-ec", event["shell"]] if "shell" in event else ["kubectl", *event["kubectl"].split()]
    environment = {**os.environ, "KUBECONFIG": "kubeconfig"}
    return subprocess.check_output(command, input=event.get("stdin", ""), text=True, env=environment)


def main() -> None:
    handler: Handler = importlib.import_module("index").handler if os.environ["_HANDLER"] == "cdk" else with_kubectl
    api = http.client.HTTPConnection(os.environ["AWS_LAMBDA_RUNTIME_API"])
    while True:
        api.request("GET", f"{ROOT}/next")
        invocation = api.getresponse()
        result = handler(json.load(invocation), None)
        peak = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        answer = json.dumps({"result": result, "peakKib": peak}).encode()
        api.request("POST", f"{ROOT}/{invocation.headers['lambda-runtime-aws-request-id']}/response", answer)
        api.getresponse().read()


if __name__ == "__main__":
    main()
