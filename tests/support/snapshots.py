"""Short ways to write what the decision code is given."""

from fractions import Fraction

from policies.core.model.capacity import NOTHING, Capacity
from policies.core.model.quantity import MIB
from webhook.controller.objects import Ref
from webhook.controller.spare.offer import Thresholds
from webhook.controller.spare.snapshot import PlacedPod, SpareNode

DEFAULT_RULES = Thresholds(Fraction("0.75"), Fraction("0.9"), Fraction(1))


def load(cores=0, mebibytes=0):
    return Capacity(round(cores * 1000), round(mebibytes * MIB))


def machine(allocatable, offered=None, *, name="node", selected=True):
    return SpareNode(Ref("Node", "", name, name), selected, allocatable, offered)


def placed(name, held=NOTHING, requests=NOTHING, *, node="node", started_at=0, **fields):
    ref = Ref("Pod", "team", name, name)
    pod = PlacedPod(ref, node, started_at, started_at, requests, held)
    return pod._replace(**fields)
