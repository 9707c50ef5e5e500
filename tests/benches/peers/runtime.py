#!/usr/bin/env python3
"""A Lambda runtime for the two Python peers.

`_HANDLER` is `cdk` for the CDK's provider, and otherwise the handler starts the real kubectl.
"""

import http.client
import importlib
import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = "/2018-06-01/runtime/invocation"
Handler = Callable[[dict[str, Any], None], object]


def with_kubectl(event: dict[str, Any], _context: None) -> dict[str, str]:
    """Runs the event's `shell` or `kubectl`, as a handler written by hand would."""
    Path("kubeconfig").write_text(event["cluster"]["kubeconfig"])
    if "shell" in event:
        command = ["bash", "-ec", event["shell"]]
    else:
        command = ["kubectl", *event["kubectl"].split()]
    environment = {**os.environ, "KUBECONFIG": "kubeconfig"}
    stdin = event.get("stdin", "")
    return {"stdout": subprocess.check_output(command, input=stdin, text=True, env=environment)}


def main() -> None:
    handler: Handler = with_kubectl
    if os.environ["_HANDLER"] == "cdk":
        handler = importlib.import_module("index").handler
    api = http.client.HTTPConnection(os.environ["AWS_LAMBDA_RUNTIME_API"])
    while True:
        api.request("GET", f"{ROOT}/next")
        invocation = api.getresponse()
        request_id = invocation.headers["lambda-runtime-aws-request-id"]
        result = handler(json.load(invocation), None)
        answer = json.dumps(result).encode()
        api.request("POST", f"{ROOT}/{request_id}/response", answer)
        api.getresponse().read()


if __name__ == "__main__":
    main()
