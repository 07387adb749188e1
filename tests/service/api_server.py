"""A real Kubernetes API server and its etcd, on loopback. There is no node, so no pod runs."""

import json
import secrets
import subprocess
from pathlib import Path
from typing import Any

from programs import wait_until


class Refused(Exception):
    pass


class ApiServer:
    def __init__(self, folder: Path, own_address: str) -> None:
        folder.mkdir()
        token = secrets.token_hex()
        (folder / "tokens.csv").write_text(f"{token},operator,1,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", "accounts.key"], cwd=folder, check=True)
        settings = {
            "etcd-servers": "http://127.0.0.1:2379",
            "bind-address": "127.0.0.1",
            "advertise-address": own_address,
            "cert-dir": ".",
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            "allow-privileged": "true",  # So that refusing such a pod is left to Pod Security.
            "service-cluster-ip-range": "10.96.0.0/24",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": "accounts.key",
            "service-account-signing-key-file": "accounts.key",
        }
        server = ["kube-apiserver", *(f"--{key}={value}" for key, value in settings.items())]
        for command in ["etcd", "--data-dir=etcd"], server:
            with (folder / f"{command[0]}.log").open("w") as log:
                subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        self.client = [
            "kubectl",
            "--kubeconfig=/dev/null",
            f"--cache-dir={folder}/cache",
            "--namespace=tercet",
        ]
        self.client += ["--server=https://127.0.0.1:6443", f"--token={token}", "--warnings-as-errors"]
        self.client += [f"--certificate-authority={folder}/apiserver.crt", "--tls-server-name=kubernetes"]
        wait_until(self._is_ready, "the API server", patience=300, pause=2)

    def _is_ready(self) -> bool:
        return subprocess.run([*self.client, "get", "--raw=/readyz"], capture_output=True).returncode == 0

    def kubectl(self, *arguments: str, text: str = "") -> str:
        result = subprocess.run([*self.client, *arguments], input=text, text=True, capture_output=True)
        if result.returncode != 0:
            raise Refused(result.stderr.strip())
        return result.stdout

    def get(self, name: str) -> Any:
        return json.loads(self.kubectl("get", name, "--output=json"))

    def try_to_create(self, manifest: object) -> None:
        self.kubectl(
            "create", "--dry-run=server", "--validate=strict", "--filename=-", text=json.dumps(manifest)
        )
