"""Runs a pod's container without a container engine: its arguments, user and volumes, on a read-only root."""

import base64
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

from api_server import ApiServer
from parties import fetch
from programs import BIN
from sandbox import Host


class Pod:
    def __init__(self, api: ApiServer, spec: Any, host: Host, folder: Path) -> None:
        self.spec, self.host = spec, host
        (self.container,) = spec["containers"]
        for volume in spec["volumes"]:
            (folder / volume["name"]).mkdir(parents=True)
            if "secret" in volume:
                for name, content in api.get(f"secret/{volume['secret']['secretName']}")["data"].items():
                    (folder / volume["name"] / name).write_bytes(base64.b64decode(content))
                    (folder / volume["name"] / name).chmod(volume["secret"]["defaultMode"])

        user = spec["securityContext"]
        command = ["bwrap", "--unshare-user", "--uid", user["runAsUser"], "--gid", user["runAsGroup"]]
        command += ["--cap-drop", "ALL", "--clearenv", "--proc", "/proc", "--dev", "/dev"]
        for system in "/usr", "/lib", "/lib64", "/etc/ld.so.cache":
            command += ["--ro-bind-try", system, system]
        for mount in self.container["volumeMounts"]:
            command += [
                "--ro-bind" if mount.get("readOnly") else "--bind",
                folder / mount["name"],
                mount["mountPath"],
            ]
        command += ["--ro-bind", BIN / "mpc-party", "/mpc-party", "--remount-ro", "/"]
        command += ["/mpc-party", *self.container["args"]]
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen([*host.launcher, *map(str, command)], stderr=log)

    def port(self, name: str) -> int:
        return next(int(port["containerPort"]) for port in self.container["ports"] if port["name"] == name)

    def passes(self, probe: str) -> bool:
        request = self.container[probe]["httpGet"]
        try:
            fetch(f"http://{self.host.address}:{self.port(request['port'])}{request['path']}")
        except OSError:
            return False
        return True

    def terminate(self) -> int:
        """Raises an error if the party outlasts the grace period."""
        party = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text()
        os.kill(int(party), signal.SIGTERM)
        return self.process.wait(self.spec["terminationGracePeriodSeconds"])
