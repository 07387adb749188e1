"""Applies deploy/kubernetes to a real API server, and runs a party as the stored manifests describe it."""

import copy
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from api_server import ApiServer, Refused
from parties import PORT
from pod import Pod
from programs import BIN, ENCODER, ROOT, Command, tercet, wait_until
from questions import make_questions
from sandbox import Host, Network, run_isolated

BREAKAGES: dict[str, Callable[[Any], object]] = {
    "unknown field": lambda container: container.update(livenesProbe={}),
    "violates PodSecurity": lambda container: container["securityContext"].update(runAsUser=0),
    "must be equal to nvidia.com/gpu limit": lambda container: container["resources"]["requests"].update(
        {"nvidia.com/gpu": 0}
    ),
}
"""By what the API server must say of each."""


def apply(api: ApiServer, variant: str) -> Any:
    """Returns the pod that the StatefulSet would make, which is what Pod Security judges."""
    api.kubectl("apply", "--validate=strict", f"--kustomize={ROOT}/deploy/kubernetes/{variant}")
    spec = api.get("statefulset/tercet-party")["spec"]
    pod = {"apiVersion": "v1", "kind": "Pod", **spec["template"]}
    pod["metadata"]["name"] = "tercet-party-0"
    for claim in spec["volumeClaimTemplates"]:
        name = claim["metadata"]["name"]
        pod["spec"]["volumes"].append({"name": name, "persistentVolumeClaim": {"claimName": name}})
    api.try_to_create(pod)
    print(f"The API server accepts {variant}, with {pod['spec']['containers'][0]['image']}")
    return pod


def check_breakages(api: ApiServer, pod: Any) -> Iterator[str]:
    for complaint, damage in BREAKAGES.items():
        broken = copy.deepcopy(pod)
        damage(broken["spec"]["containers"][0])
        try:
            api.try_to_create(broken)
            yield f"the API server did not say: {complaint}"
        except Refused as refusal:
            if complaint not in str(refusal):
                raise
            print(f"It refuses a broken pod: {complaint}")


def set_up_operators(folder: Path, hosts: list[Host]) -> list[str]:
    """Writes party0 to party2, of which the first is for the pod. Returns a client's flags."""
    addresses = ["--hosts", ",".join(f"{host.address}:{PORT}" for host in hosts)]
    homes, client = [folder / f"party{n}" for n in range(3)], folder / "client"
    for n, home in enumerate(homes):
        tercet(
            "operator", "init", home, "--party", n, *addresses, "--data", "data" if n else "/var/lib/tercet"
        )
    tercet("client", "init", client, "--name", "ada")
    certificates = [str(home / "party.crt") for home in homes] + [str(client / "client.crt")]
    prints = [tercet("certificate", file, "--fingerprint").output.strip() for file in certificates]
    for n, home in enumerate(homes):
        for other in {0, 1, 2} - {n}:
            tercet(
                "operator", "pin", home, certificates[other], "--party", other, "--fingerprint", prints[other]
            )
        tercet(
            "operator", "admit", home, certificates[3], "--roles", "client,owner", "--fingerprint", prints[3]
        )
    pins = ["--certificates", ",".join(certificates[:3]), "--fingerprints", ",".join(prints[:3])]
    tercet("client", "join", client, *addresses, *pins)
    return ["--cluster", str(client / "client.toml")]


def check_services(api: ApiServer, manifest: Any, pod: Pod) -> Iterator[str]:
    for name in "tercet-party", "tercet-monitoring":
        service = api.get(f"service/{name}")["spec"]
        pod.port(service["ports"][0]["targetPort"])
        if not service["selector"].items() <= manifest["metadata"]["labels"].items():
            yield f"the service {name} does not select the pod"
        if not service.get("publishNotReadyAddresses"):
            yield f"the service {name} hides a party that is waiting for its peers"


def check_party(api: ApiServer, manifest: Any, network: Network, folder: Path) -> Iterator[str]:
    hosts = [network.add_host() for _ in range(3)]
    cluster = set_up_operators(folder, hosts)
    api.kubectl("create", "secret", "generic", "tercet-party", f"--from-file={folder}/party0")
    pod = Pod(api, manifest["spec"], hosts[0], folder / "pod")
    yield from check_services(api, manifest, pod)

    wait_until(lambda: pod.passes("startupProbe"), "the startup probe")
    if pod.passes("readinessProbe") or not pod.passes("livenessProbe"):
        yield "without its peers, a party must be alive and not ready"
    for n in 1, 2:
        with (folder / f"party{n}.log").open("w") as log:
            party = [str(BIN / "mpc-party"), f"--config={folder}/party{n}/party.toml"]
            subprocess.Popen(hosts[n].launcher + party, stderr=log)
    wait_until(lambda: pod.passes("readinessProbe"), "the readiness probe")
    wait_until(lambda: Command("cluster", "status", *cluster).finish().code == 0, "the trio")

    tercet("model", "share", ENCODER, "--name", "encoder", *cluster)
    question = make_questions("classify", "encoder", ["masked"])[0]
    if not question.is_answered_by(tercet(*question.arguments, *cluster).rows):
        yield "the trio gave a wrong answer"
    if not list((folder / "pod/data").rglob("encoder.shares")):
        yield "the shares are not on the persistent volume"
    if status := pod.terminate():
        yield f"the party exited {status} at SIGTERM"
    print("The pod's party started, passed its probes, served a model and stopped")


def check_manifests(folder: Path) -> list[str]:
    network = Network()
    api = ApiServer(folder / "kubernetes", network.clients.address)
    problems = list(check_breakages(api, apply(api, "gpu")))
    return problems + list(check_party(api, apply(api, "party"), network, folder))


if __name__ == "__main__":
    run_isolated(check_manifests)
