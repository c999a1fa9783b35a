"""The cluster's nodes, kept ready for searching."""

import threading
import time

from policies.core.nodes import Nodes, read_node
from webhook.cluster.api import Api
from webhook.cluster.mirror import Mirror

# Each new set is searched afresh. This keeps that under 1 % of podfit's time: 5,000 nodes are
# taken up every ten seconds, and a small cluster's at once.
_SECONDS_PER_NODE = 0.002
# Parsing a page holds up reviews, and a Node is ten times the size of the other objects.
_NODES_PER_PAGE = 10


class NodeSet:
    """Has a thread of its own, since sorting thousands of nodes takes as long as ten reviews."""

    def __init__(self, api: Api) -> None:
        self.mirror = Mirror(api, "/api/v1/nodes", read_node, page_size=_NODES_PER_PAGE)
        self._latest: Nodes | None = None

    def start(self) -> None:
        threading.Thread(target=self._run, name="node-set", daemon=True).start()

    def latest(self) -> Nodes:
        """A node that a pod names is always looked up in the mirror."""
        return self._latest or Nodes(self.mirror.values(), self.mirror.get)

    def _run(self) -> None:
        while self.mirror.changed.wait():
            self.mirror.changed.clear()
            nodes = self.mirror.values()
            self._latest = Nodes(nodes, self.mirror.get)
            time.sleep(len(nodes) * _SECONDS_PER_NODE)
