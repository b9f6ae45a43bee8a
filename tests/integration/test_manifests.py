"""The Kubernetes manifests build, alone and with each component. tests/k8s/run runs them."""

import json
import os

import pytest
import yaml

from harness import ROOT, need, run

BASE = ROOT / "deploy/k8s"


def build(folder):
    documents = yaml.safe_load_all(run(need("kustomize"), "build", folder).stdout)
    return {(item["kind"], item["metadata"]["name"]): item for item in documents}


def test_no_secret_is_in_them_and_every_container_is_bounded_and_probed():
    objects = build(BASE)
    assert "Secret" not in {kind for kind, _ in objects}
    pods = [
        item["spec"]["template"] for item in objects.values() if "template" in item.get("spec", {})
    ]
    assert len(pods) == 4
    for pod in pods:
        [container] = pod["spec"]["containers"]
        assert {"readinessProbe", "livenessProbe", "securityContext"} <= container.keys()
        for bounds in ("requests", "limits"):
            assert container["resources"][bounds].keys() == {"cpu", "memory", "ephemeral-storage"}


def test_executors_do_not_get_the_password_of_redis():
    assert "relight-redis" not in json.dumps(build(BASE)["Deployment", "relight-executor"])


@pytest.mark.parametrize("component", sorted(os.listdir(BASE / "components")))
def test_each_component_changes_something(tmp_path, component):
    base = os.path.relpath(BASE, tmp_path)
    overlay = {"resources": [base], "components": [f"{base}/components/{component}"]}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    assert build(tmp_path) != build(BASE)
