"""Hypothesis strategies for awkward pods, namespaces, nodes, rules and settings."""

import copy
import json
from dataclasses import dataclass
from functools import cached_property

from hypothesis import strategies as st

from policies import format_quantity, parse_quantity
from policies.core.apiserver.surroundings import Surroundings
from policies.core.settings.config import BUILTIN_PROFILES
from tests.support.builders import (
    WINDOWS,
    all_containers,
    limit_range,
    node,
    pod,
    priority_class,
    quota,
)
from tests.support.commands import autoscaler
from tests.support.offline import surroundings, verdict
from tests.support.usage import history_of

GPU = "example.com/gpu"
HUGEPAGES = "hugepages-2Mi"
# Each ladder rises, and mixes usual spellings with odd ones.
LADDERS = {
    "cpu": [
        "0",
        "1u",
        "7m",
        "50m",
        ".1",
        "249m",
        "250m",
        "0.5",
        "1",
        "1.0005",
        "2",
        "4030m",
        "1e1",
    ],
    "memory": ["0", "1", "32Mi", "0.1Gi", "128Mi", "300M", "512Mi", "1e9", "1Gi", "1.5Gi", "+6Gi"],
    "ephemeral-storage": ["0", "1Ki", "100M", "1Gi", "2.5Gi", "10G"],
}
CLUSTER_OBJECTS = [
    node("small", "2", "8Gi"),
    node("large", "16", others={"podfit.io/spare-cpu": "0", "podfit.io/spare-memory": "0"}),
    node("windows", "64", labels=WINDOWS),
    priority_class("high", 1000),
    priority_class("podfit-opportunistic", -10, preemptionPolicy="Never"),
]
SETTINGS = {
    "profile": list(BUILTIN_PROFILES),
    "keep-guaranteed": ["false"],
    "keep-autoscaled": ["false"],
    "quota-share": ["1", "1", "0.9"],
    "skip-containers": ["step-0", "step-1,init-0"],
    "defaults.cpu": ["100m", "3", "keep"],
    "defaults.ephemeral-storage": ["1Gi"],
    "limit-ratio.cpu": ["none", "1", "4", "4.03", "50"],
    "limit-ratio.cpu-min-ratio": ["3"],
    "limit-ratio.cpu-max-ratio": ["1", "2"],
    "limit-ratio.cpu-min": ["250m", "5"],
    "limit-ratio.cpu-max": ["20m", "1"],
    "limit-ratio.memory": ["none", "1", "1.5", "8"],
    "limit-ratio.memory-max-ratio": ["1", "1.25"],
    "limit-ratio.memory-min": ["2Gi"],
    "limit-ratio.memory-max": ["200M"],
    "limit-ratio.ephemeral-storage": ["none", "3"],
    "overcommit.cpu": ["1", "25", "100"],
    "overcommit.memory": ["50", "100"],
    "overcommit.cpu-limit-per-gib": ["0.1", "2"],
    "overcommit.raise": ["false"],
    "overcommit.cpu-min": ["300m"],
    "overcommit.memory-max": ["100Mi"],
    "right-size.caution": ["high"],
    "right-size.cpu-min": ["3"],
    "right-size.max-cut": ["30"],
    "right-size.raise": ["false"],
    "right-size.running": ["false"],
    "right-size.stateful": ["true"],
    "windows-minimum.memory": ["1Gi"],
    "step-fold.strategy": ["largest", "spread"],
    "step-fold.ephemeral-storage": ["true"],
    "opportunistic": ["true"],
    "opportunistic.all": ["true"],
    "startup-boost.factor": ["2", "10"],
    "startup-boost.requests": ["true"],
    "startup-boost.guaranteed": ["true"],
}
MATCHES = {
    "namespaces": [["te*"], ["other"]],
    "namespaceSelector": [{"matchLabels": {"podfit.io/pod-overrides": "true"}}],
    "owners": [["Deployment"], ["ReplicaSet/web-*"], ["Task"]],
    "resources": [["example.com/*", "hugepages-*"], ["memory"], ["cpu"], ["podfit.io/*"]],
    "containers": [["step-0"], ["init-*", "beside"], ["step-[12]"]],
    "images": [["*/proxy:*"]],
}
TEAMS = ["a", "b", "c", "d"]
QUOTA_ROOM = {
    "requests.cpu": ["300m", "2", "5", "30"],
    "cpu": ["1", "10"],
    "limits.cpu": ["1", "4", "12", "100"],
    "requests.memory": ["500M", "2Gi", "20Gi"],
    "limits.memory": ["1Gi", "4Gi", "50Gi"],
    "requests.ephemeral-storage": ["0", "3Gi"],
    "limits.ephemeral-storage": ["0", "12Gi"],
    "requests.podfit.io/spare-cpu": ["0", "500"],
    f"requests.{GPU}": ["0", "2"],
    HUGEPAGES: ["2Mi", "1Gi"],
    "pods": ["0", "1", "5"],
}


# Drawing each choice through Hypothesis is slower, and makes half the cases repeats.
RANDOMS = st.randoms(use_true_random=True)


def worlds():
    return RANDOMS.map(_world)


def cases(worlds):
    """The index of a world, and a pod for it."""

    def case(rng):
        index = rng.randrange(len(worlds))
        return index, _pod_for(rng, worlds[index])

    return RANDOMS.map(case)


def chance(rng, percent):
    return rng.random() * 100 < percent


def pick(rng, choices):
    return rng.choice(list(choices))


def several(rng, choices, least, most):
    return list(dict.fromkeys(pick(rng, choices) for _ in range(rng.randint(least, most))))


@dataclass
class World:
    """What stands in one namespace."""

    objects: list
    # A pod whose usage history is among the objects.
    measured_pod: dict | None = None

    @cached_property
    def surroundings(self):
        return surroundings({"pod-overrides": "true"}, *self.objects, *CLUSTER_OBJECTS)

    @cached_property
    def has_conflicting_defaults(self):
        around = self.surroundings
        sides = ("requests", "limits")
        return any(len({*around.defaults(side, r)}) > 1 for side in sides for r in LADDERS)


def _world(rng):
    ranges = [_limit_range(rng, f"range-{i}") for i in range(pick(rng, [0, 1, 1, 1, 2, 3]))]
    quotas = [_quota(rng, f"quota-{i}") for i in range(pick(rng, [0, 0, 1, 1, 2]))]
    objects = ranges + quotas + ([autoscaler()] if chance(rng, 50) else [])
    measured = _pod(rng, World(objects).surroundings, "bounded")
    measured["metadata"]["generateName"] = "measured-"
    uses = {
        each["name"]: (pick(rng, [1, 200, 3000, 40_000]), pick(rng, [1, 300, 9000]))
        for each in all_containers(measured)
    }
    return World([*objects, history_of(measured, uses)], measured)


def rules(rng):
    """Rules for the config file. Each is for one team, so that some pods match none."""
    made = []
    for index in range(16):
        match = {key: pick(rng, MATCHES[key]) for key in several(rng, MATCHES, 0, 2)}
        match["podSelector"] = {"matchLabels": {"team": pick(rng, TEAMS)}}
        whole_pod = ("step-fold", "opportunistic") if {"containers", "images"} & {*match} else ()
        keys = [key for key in SETTINGS if "." in key and not key.startswith(whole_pod)]
        body = {}
        for key in several(rng, keys, 1, 3):
            policy, setting = key.split(".")
            body.setdefault(policy, {})[setting] = pick(rng, SETTINGS[key])
        effect = {"skip": True} if len(match) > 1 and chance(rng, 25) else {"set": body}
        made.append({"name": f"rule-{index}", "match": match, **effect})
    return made


def node_pool(rng, name):
    """One to three idle nodes, all tainted and labelled with `pool=name`."""
    windows = WINDOWS if chance(rng, 15) else {}
    taint = {"key": "pool", "value": name, "effect": "NoSchedule"}
    nodes = []
    for index in range(rng.randint(1, 3)):
        cpu, gib = pick(rng, [1, 2, 4, 16, 64]), pick(rng, [2, 8, 32])
        others = {"ephemeral-storage": pick(rng, ["4Gi", "100Gi"])}
        if chance(rng, 40):
            others |= {GPU: "2", HUGEPAGES: "64Mi"}
        if chance(rng, 60):
            # The controller offers three quarters of an idle node.
            offer = {"podfit.io/spare-cpu": cpu * 750, "podfit.io/spare-memory": gib * 768}
            others |= {resource: str(amount) for resource, amount in offer.items()}
        labels = {"pool": name, **windows}
        nodes.append(node(f"{name}-{index}", str(cpu), f"{gib}Gi", labels, [taint], others))
    return nodes


def pod_on(rng, pool):
    """A pod for these nodes, with settings of its own and no forged record."""
    manifest = _pod_for(rng, World([]))
    manifest["metadata"]["annotations"].pop("podfit.io/changes", None)
    # The scheduler ignores `os`, which only the kubelet would hold against the node.
    manifest["spec"].pop("os", None)
    manifest["spec"] |= {
        "nodeSelector": pool[0]["metadata"]["labels"],
        "tolerations": pool[0]["spec"]["taints"],
    }
    return manifest


def _limit_range(rng, name):
    scope = pick(rng, ["Container", "Container", "Pod"])
    item = {}
    for resource in several(rng, ["cpu", "memory", "cpu", "ephemeral-storage"], 1, 2):
        ladder = LADDERS[resource]
        third = len(ladder) // 3
        middle = sorted((pick(rng, ladder[third:-2]) for _ in range(2)), key=parse_quantity)
        values = {"min": pick(rng, ladder[1 : third + 1]), "max": pick(rng, ladder[-3:])}
        if scope == "Container":
            values |= dict(zip(("defaultRequest", "default"), middle, strict=True))
        values["maxLimitRequestRatio"] = pick(rng, ["1", "2", "4.03", "10"])
        chosen = {key: values[key] for key in several(rng, values, 1, 3)}
        if "min" in chosen and "max" in chosen and "maxLimitRequestRatio" in chosen:
            # The API server refuses a ratio that min and max cannot reach.
            chosen["min"] = ladder[1]
        for key, value in chosen.items():
            item.setdefault(key, {})[resource] = value
    return limit_range(name, scope, **item)


def _quota(rng, name):
    scope = pick(rng, [None, None, None, "BestEffort", "NotBestEffort", "Terminating", "class"])
    keys, spec = QUOTA_ROOM, {}
    if scope == "class":
        operator = pick(rng, ["In", "NotIn", "Exists", "DoesNotExist"])
        expression = {"scopeName": "PriorityClass", "operator": operator}
        if operator.endswith("In"):
            expression["values"] = [pick(rng, ["high", "podfit-opportunistic"])]
        spec = {"scopeSelector": {"matchExpressions": [expression]}}
    elif scope:
        spec = {"scopes": [scope]}
    if scope:
        keys = [key for key in keys if key.endswith((".cpu", ".memory")) or key == "pods"]
    hard, used = {}, {}
    for key in ["pods"] if scope == "BestEffort" else several(rng, keys, 1, 3):
        room = parse_quantity(pick(rng, reversed(QUOTA_ROOM[key])))
        taken = pick(rng, [0, 9]) * (room or 1000)
        hard[key], used[key] = (format_quantity(amount, key) for amount in (room + taken, taken))
    return quota(hard, used, name, **spec)


def _pod_for(rng, world):
    """Mostly pods that the world allows, since only those can be broken."""
    for _ in range(pick(rng, [5, 5, 5, 5, 5, 1])):
        manifest = _pod(rng, world.surroundings if chance(rng, 90) else Surroundings())
        if not verdict(manifest, world.surroundings):
            break
    chosen = _settings(rng)
    if is_measured := world.measured_pod and chance(rng, 10):
        manifest, chosen = copy.deepcopy(world.measured_pod), chosen | {"right-size": "true"}
    manifest["metadata"]["annotations"] = {f"podfit.io/{k}": v for k, v in chosen.items()}
    manifest["metadata"]["labels"] = {"team": pick(rng, TEAMS)} if chance(rng, 40) else {}
    # An owner or Tekton's label would make the measured pod another workload's.
    kinds = ["plain", "named"] + ([] if is_measured else ["web", "tekton", "tekton"])
    _describe(rng, manifest, kinds)
    return manifest


def _pod(rng, around, style=None):
    style = style or pick(rng, ["mixed", "mixed", "mixed", "bounded", "guaranteed", "bare"])
    count = pick(rng, [1, 1, 1, 2, 2, 2, 3, 3, 4, 6, rng.randint(1, 20)])
    apps = [_container(rng, f"step-{i}", style, around) for i in range(count)]
    inits = [_container(rng, f"init-{i}", style, around) for i in range(pick(rng, [0, 0, 1, 2]))]
    for each in inits:
        if chance(rng, 40):
            each["restartPolicy"] = "Always"
    if count > 1 and chance(rng, 30):
        apps[-1]["name"] = "beside"
    manifest = pod(*apps, init=inits, **_placement(rng))
    if chance(rng, 20) and "os" not in manifest["spec"]:
        manifest["spec"]["resources"] = _pod_level(rng)
        # The API server sums these before it rounds them, and can then refuse its own sum.
        for values in (side for each in apps + inits for side in each["resources"].values()):
            if "cpu" in values:
                values["cpu"] = format_quantity(parse_quantity(values["cpu"]), "cpu")
    return manifest


def _settings(rng):
    chosen = {key: pick(rng, SETTINGS[key]) for key in several(rng, SETTINGS, 1, 5)}
    return chosen | ({"profile": pick(rng, BUILTIN_PROFILES)} if chance(rng, 30) else {})


def _container(rng, name, style, around):
    resources = {"requests": {}, "limits": {}}
    for resource, ladder in LADDERS.items():
        if (style == "bare" and chance(rng, 90)) or (resource[0] == "e" and chance(rng, 80)):
            continue
        request, limit = _size(rng, resource, ladder, around)
        if style == "guaranteed":
            request = limit
        for side, value in (("requests", request), ("limits", limit)):
            if style in ("bounded", "guaranteed") or chance(rng, 65):
                resources[side][resource] = value
    if chance(rng, 10):
        extra, amount = pick(rng, [(GPU, "1"), (GPU, "0"), (GPU, "500m"), (HUGEPAGES, "4Mi")])
        resources[pick(rng, ["limits"] * 4 + ["requests"])][extra] = amount
    image = f"example.invalid/{pick(rng, ['app', 'app', 'proxy'])}:1"
    entry = {"name": name, "image": image, "resources": resources}
    if chance(rng, 5):
        reference = {"resource": pick(rng, ["limits.cpu", "requests.cpu", "limits.memory"])}
        entry["env"] = [{"name": "SIZE", "valueFrom": {"resourceFieldRef": reference}}]
    return entry


def _size(rng, resource, ladder, around):
    least, most = around.least_request(resource), around.greatest_limit(resource) or 10**30
    allowed = [value for value in ladder if least <= parse_quantity(value) <= most] or ladder
    limit = pick(rng, allowed)
    lowest = around.least_request(resource, parse_quantity(limit))
    below = [v for v in allowed if lowest <= parse_quantity(v) <= parse_quantity(limit)]
    return pick(rng, below or allowed), limit


def _placement(rng):
    windows = [{"nodeSelector": WINDOWS}, {"os": {"name": "windows"}}]
    spec = pick(rng, [{}] * 6 + windows)
    spec = spec | ({"priorityClassName": "high"} if chance(rng, 10) else {})
    return spec | ({"activeDeadlineSeconds": 60} if chance(rng, 20) else {})


def _pod_level(rng):
    sizes = {"cpu": ["250m", "2", "30"], "memory": ["200Mi", "2Gi", "64Gi"]}
    return {
        side: {resource: pick(rng, sizes[resource]) for resource in several(rng, sizes, 0, 2)}
        for side in several(rng, ["limits", "requests"], 0, 2)
    }


def _describe(rng, manifest, kinds):
    metadata = manifest["metadata"]
    annotations = metadata["annotations"]
    names = [each["name"] for each in manifest["spec"]["containers"]]
    match pick(rng, kinds):
        case "tekton":
            metadata["labels"]["tekton.dev/taskRun"] = "run"
        case "web":
            metadata["labels"]["pod-template-hash"] = "abc"
            owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc", "uid": "1"}
            metadata["ownerReferences"] = [owner | {"controller": True}]
        case "named":
            annotations["podfit.io/steps"] = ",".join(n for n in names if n.startswith("step-"))
    if chance(rng, 10):
        annotations["podfit.io/budget"] = pick(rng, ["cpu=3", "cpu=1m", "cpu=40,memory=1Gi"])
    if chance(rng, 20):
        annotations["podfit.io/tier"] = "opportunistic"
    if chance(rng, 15):
        annotations["podfit.io/changes"] = _forged_record(rng, manifest)


def _forged_record(rng, manifest):
    if chance(rng, 20):
        return pick(rng, ["", "{", "[]", '{"v":2}', '{"v":1,"changes":[{"field":"limits.x"}]}'])
    changes = []
    for _ in range(pick(rng, [1, 2, 4])):
        target = pick(rng, all_containers(manifest))
        side, resource = pick(rng, ["requests", "limits"]), pick(rng, [*LADDERS, GPU, HUGEPAGES])
        changes.append(
            {
                "container": pick(rng, [target["name"]] * 5 + ["", "nobody"]),
                "field": f"{side}.{resource}",
                "from": pick(rng, [None, *LADDERS.get(resource, ["1", "3"])]),
                "to": target["resources"][side].get(resource),
                "policy": "limit-ratio",
            }
        )
    if chance(rng, 20):
        names = {"from": pick(rng, [None, "high", "missing", "system-node-critical"])}
        changes.append({"field": "priorityClassName", "to": pick(rng, ["high", None]), **names})
    return json.dumps({"v": 1, "changes": changes})
