"""Objects of the shape and weight that real clusters have, with seeded sizes."""

from tests.support.builders import container, node, pod
from tests.support.commands import autoscaler, controller

RATIO = 4
_TEKTON_VOLUMES = ("scripts", "bin", "workspace", "home", "results", "steps", "artifacts")


def _sizes(random):
    return f"{random.randrange(100, 1000)}m", f"{random.randrange(256, 2048)}Mi"


def service_pod(random, containers=3, deployment="shop", **fields):
    """A Deployment's pod, whose containers have requests and no limits."""
    template_hash = f"{random.getrandbits(40):010x}"
    manifest = pod(
        *(
            container(
                f"app-{index}",
                *_sizes(random),
                ports=[{"name": f"http-{index}", "containerPort": 8000 + index}],
                env=[{"name": f"SETTING_{n}", "value": f"value-{n}"} for n in range(4)],
                readinessProbe={"httpGet": {"path": "/ready", "port": 8000 + index}},
            )
            for index in range(containers)
        ),
        labels={"app": deployment, "pod-template-hash": template_hash},
        **fields,
    )
    name = f"{deployment}-{template_hash}"
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name}
    manifest["metadata"] |= {
        "generateName": f"{name}-",
        "ownerReferences": [owner | {"controller": True}],
    }
    return manifest


def namespace(name, labels):
    metadata = {"name": name, "labels": {f"podfit.io/{key}": each for key, each in labels.items()}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def autoscaled(deployment):
    """A Deployment, with a horizontal autoscaler on CPU and a vertical one on memory requests."""
    policy = {
        "containerName": "*",
        "controlledResources": ["memory"],
        "controlledValues": "RequestsOnly",
    }
    amounts = {"cpu": "25m", "memory": "262144k"}
    recommendation = dict.fromkeys(("target", "lowerBound", "upperBound"), amounts)
    recommendations = [{"containerName": f"app-{n}"} | recommendation for n in range(3)]
    vertical = {
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": {"name": deployment},
        "spec": {
            "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment},
            "resourcePolicy": {"containerPolicies": [policy]},
        },
        "status": {"recommendation": {"containerRecommendations": recommendations}},
    }
    return controller(pod(container("app")), name=deployment), autoscaler(deployment), vertical


def tekton_pod(random, steps=20):
    """Tekton mounts a volume of every step into every step, which is most of the pod's weight."""
    volumes = [*_TEKTON_VOLUMES, *(f"run-{index}" for index in range(steps))]
    mounts = [
        {"name": f"tekton-internal-{name}", "mountPath": f"/tekton/{name}", "readOnly": True}
        for name in volumes
    ]

    def step(index):
        arguments = (
            f"-wait_file /tekton/run/{index - 1}/out -post_file /tekton/run/{index}/out "
            f"-termination_path /tekton/termination -step_metadata_dir /tekton/run/{index}/status "
            f"-entrypoint /tekton/scripts/script-{index} --"
        )
        credentials = {"name": f"tekton-creds-init-home-{index}", "mountPath": "/tekton/creds"}
        return container(
            f"step-{index}",
            *_sizes(random),
            command=["/tekton/bin/entrypoint"],
            args=arguments.split(),
            volumeMounts=[credentials, *mounts],
        )

    containers = [step(index) for index in range(steps)]
    names = dict.fromkeys(mount["name"] for each in containers for mount in each["volumeMounts"])
    return pod(
        *containers,
        init=[
            container("prepare", "10m/10m", "32Mi/32Mi", args=[c["name"] for c in containers]),
            container("place-scripts", "100m/100m", "32Mi/32Mi", args=["x" * 230 * steps]),
        ],
        labels={"app.kubernetes.io/managed-by": "tekton-pipelines", "tekton.dev/taskRun": "run"},
        volumes=[{"name": name, "emptyDir": {}} for name in names],
        restartPolicy="Never",
    )


def cloud_node(random, index):
    """About 10 kB, most of it the list of images that a kubelet reports."""
    name, cores = f"ip-10-0-{index >> 8}-{index & 255}.internal", random.choice((8, 16, 32, 64))
    zone, kind = f"region-1{random.choice('abc')}", f"general.{cores}x"
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/arch": "amd64",
        "beta.kubernetes.io/arch": "amd64",
        "beta.kubernetes.io/os": "linux",
        "beta.kubernetes.io/instance-type": kind,
        "node.kubernetes.io/instance-type": kind,
        "topology.kubernetes.io/region": "region-1",
        "topology.kubernetes.io/zone": zone,
        **{f"cloud.example.com/property-{n}": f"value-{random.randrange(4)}" for n in range(12)},
    }
    others = {"ephemeral-storage": "95551679124", "hugepages-1Gi": "0", "hugepages-2Mi": "0"}
    # Machines of one type differ by a few pages.
    memory = f"{cores * 3900 * 1024 + 4 * random.randrange(8)}Ki"
    manifest = node(name, f"{cores * 1000 - 90}m", memory, labels, others=others)
    manifest["metadata"]["annotations"] = {"node.alpha.kubernetes.io/ttl": "0"}
    manifest["spec"] |= {"providerID": f"cloud:///{zone}/i-{random.getrandbits(64):x}"}
    manifest["status"] |= {
        "addresses": [{"type": "InternalDNS", "address": name}],
        "conditions": [
            {"type": condition, "status": str(condition == "Ready"), "reason": "KubeletReports"}
            for condition in ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")
        ],
        "images": [
            {
                "names": [
                    f"example.invalid/team/image-{n}@sha256:{random.getrandbits(256):064x}",
                    f"example.invalid/team/image-{n}:v1.{n}.0",
                ],
                "sizeBytes": random.randrange(10**9),
            }
            for n in range(35)
        ],
    }
    return manifest
