"""Starts MiniStack so that it can run kubefn's template, with the lab's API server as every EKS cluster.

No setting of MiniStack's does any of this, so its private names are replaced, and its version is pinned.
It runs in the lab's directory, which has the kubeconfig and the certificates.
"""

import asyncio
import io
import json
import math
import os
import ssl
import string
import tempfile
import threading
import zipfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

Fields = dict[str, Any]

PORT = int(os.environ["GATEWAY_PORT"])
TLS_PORT = int(os.environ["LAB_TLS_PORT"])
# So that a failing message is a dead letter after seconds, and not after eight minutes.
REDELIVERY_SPEED_UP = 60
DELETED_CLUSTERS: set[str] = set()


def replaces(module_name: str, name: str) -> Callable[[Callable[..., Any]], None]:
    """Puts a function in the place of one of MiniStack's, which it gets as its first argument."""

    def replace(replacement: Callable[..., Any]) -> None:
        module = import_module(f"ministack.{module_name}")
        original = getattr(module, name)
        setattr(module, name, lambda *arguments, **options: replacement(original, *arguments, **options))

    return replace


@replaces("services.cloudformation.helpers", "_resolve_document")
def read_bucket_from_host(original: Callable[..., Any], params: Fields, body: str, url: str, label: str) -> Any:
    """MiniStack reads a template's URL in path style, whatever its host."""
    if url in params:
        parts = urlsplit(params[url][0])
        bucket, is_in_host, _ = parts.netloc.partition(".s3.")
        if is_in_host:
            params = {**params, url: [f"http://s3/{bucket}{parts.path}"]}
    return original(params, body, url, label)


@replaces("services.lambda_svc", "_provided_worker_env")
def unpack_layers(original: Callable[..., dict[str, str]], config: Fields, *rest: Any) -> dict[str, str]:
    """A provided runtime gets no layers. Here a temporary folder stands for /opt."""
    environment = original(config, *rest)
    opt = Path(tempfile.mkdtemp(prefix="opt-"))
    for layer in config.get("Layers", []):
        content = import_module("ministack.services.lambda_svc")._resolve_layer_zip(layer)
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for entry in archive.infolist():
                Path(archive.extract(entry, opt)).chmod(entry.external_attr >> 16 & 0o777 or 0o644)
    if environment.get("KUBEFN_MODULE"):
        environment["KUBEFN_MODULE"] = str(opt / "module")
    environment["PATH"] = f"{opt}/bin:{environment['PATH']}"
    return environment


@replaces("services.eks", "_delete_cluster")
def remember_deletion(original: Callable[[str], Any], name: str) -> Any:
    DELETED_CLUSTERS.add(name)
    return original(name)


@replaces("services.eks", "_describe_cluster")
def describe_the_lab(original: Callable[[str], Any], name: str) -> Any:
    """Every name but a deleted one is a cluster, which has the lab's address. One that nobody has made is in no VPC."""
    eks = import_module("ministack.services.eks")
    if name in DELETED_CLUSTERS and name not in eks._clusters:
        return original(name)
    lab = json.loads(Path("kubeconfig").read_text())["clusters"][0]["cluster"]
    cluster = {
        "name": name,
        "arn": eks._cluster_arn(name),
        "createdAt": Path("kubeconfig").stat().st_mtime,
        "accessConfig": {"authenticationMode": "API"},
        **eks._sanitize(eks._clusters.get(name, {})),
        "status": "ACTIVE",
        "endpoint": lab["server"],
        "certificateAuthority": {"data": lab["certificate-authority-data"]},
    }
    return 200, {"Content-Type": "application/json"}, json.dumps({"cluster": cluster})


@replaces("core.iam_actions", "extract_iam_action")
def authorize_batches(original: Callable[..., str | None], *arguments: Any) -> str | None:
    """IAM has no action of its own for a batch of messages."""
    action = original(*arguments)
    return "sqs:SendMessage" if action == "sqs:SendMessageBatch" else action


@replaces("app", "pin_request_origin")
def count_loopback_as_secure(original: Callable[[str, bool], None], address: str, _is_secure: bool) -> None:
    """The state bucket's policy refuses plain HTTP."""
    original(address, True)


@replaces("services.cloudformation.provisioners", "_lambda_url_attributes")
def give_reachable_url(original: Callable[[Fields], Fields], config: Fields) -> Fields:
    """The API server must be able to call a webhook, and does so only by HTTPS."""
    url_id = urlsplit(config["FunctionUrl"]).netloc.split(".")[0]
    return {**original(config), "FunctionUrl": f"https://127.0.0.1:{TLS_PORT}/_aws/lambda-url/{url_id}/"}


@replaces("services.cloudformation.provisioners", "_sm_secret_string")
def exclude_punctuation(original: Callable[[Fields], str], properties: Fields) -> str:
    """MiniStack ignores that setting, and a webhook's token is part of a URL."""
    generator = properties.get("GenerateSecretString", {})
    if generator.get("ExcludePunctuation"):
        properties = {"GenerateSecretString": {**generator, "ExcludeCharacters": string.punctuation}}
    return original(properties)


@replaces("services.cloudformation.provisioners", "_cfn_nested_stack_deploy")
def export_from_nested_stack(
    original: Callable[..., tuple[str, Fields]], logical_id: str, properties: Fields, *rest: Any, **options: Any
) -> tuple[str, Fields]:
    """MiniStack drops a nested stack's exports, and the CLI finds the CDK's stack by its one export."""
    stack_id, outputs = original(logical_id, properties, *rest, **options)
    if "Outputs.ServiceToken" in outputs:
        name = f"{properties['Parameters']['Name']}-ServiceToken"
        export = {"StackId": stack_id, "Name": name, "Value": outputs["Outputs.ServiceToken"]}
        import_module("ministack.services.cloudformation")._exports[name] = export
    return stack_id, outputs


def add_access_entries() -> None:
    """The type is unknown to MiniStack. The lab's API server lets every EKS token in."""
    handlers = import_module("ministack.services.cloudformation.provisioners")._RESOURCE_HANDLERS
    handlers["AWS::EKS::AccessEntry"] = {
        "create": lambda logical_id, _properties, stack: (f"{stack}-{logical_id}", {}),
        "delete": lambda _physical_id, _properties: None,
    }


def hasten_redelivery() -> None:
    handlers = import_module("ministack.services.sqs")._HANDLERS
    original = handlers["ChangeMessageVisibility"]

    def change_visibility(request: Fields, queue: str) -> Any:
        seconds = math.ceil(int(request["VisibilityTimeout"]) / REDELIVERY_SPEED_UP)
        return original({**request, "VisibilityTimeout": seconds}, queue)

    handlers["ChangeMessageVisibility"] = change_visibility


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while chunk := await reader.read(65536):
            writer.write(chunk)
            await writer.drain()
    finally:
        writer.close()


async def serve_tls() -> None:
    """Passes HTTPS connections on to MiniStack's own port."""

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        plain_reader, plain_writer = await asyncio.open_connection("127.0.0.1", PORT)
        await asyncio.gather(copy(reader, plain_writer), copy(plain_reader, writer), return_exceptions=True)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.crt", "server.key")
    server = await asyncio.start_server(forward, "127.0.0.1", TLS_PORT, ssl=context)
    await server.serve_forever()


if __name__ == "__main__":
    add_access_entries()
    hasten_redelivery()
    threading.Thread(target=asyncio.run, args=[serve_tls()], daemon=True).start()
    import_module("ministack.app").main()
